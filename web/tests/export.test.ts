// The self-contained file, and through it the flame graph that the page shares.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { ROW_HEIGHT } from "../src/flame/layout";
import {
  clickFrame,
  colorAt,
  eventually,
  expectText,
  pointAt,
  scratchFolder,
  smolder,
  visit,
} from "./harness";
import { MARKUP, SHOP, deep, wide } from "./profiles";

function exported(folded: string): string {
  const folder = scratchFolder();
  const [input, output] = [path.join(folder, "in.folded"), path.join(folder, "out.html")];
  writeFileSync(input, folded);
  smolder("export", input, "-o", output);
  return pathToFileURL(output).href;
}

test("an export zooms, goes back, and searches", () =>
  visit(exported(SHOP), async (page) => {
    await pointAt(page, 2, 0.5);
    await expectText(page, ".tooltip", /^price Total 60 60.0% Self 5 5.0% Click zoom in/);
    await pointAt(page, 2, 0.95);
    await expectText(page, ".tooltip", "");

    await page.keyboard.press("/");
    await page.keyboard.type("HASH");
    await expectText(page, ".matched", "35.0% matched");
    assert.equal(await colorAt(page, 2, 0.1), await colorAt(page, 2, 0.5), "the rest is faded");
    assert.notEqual(await colorAt(page, 3, 0.1), await colorAt(page, 2, 0.1));

    await clickFrame(page, 2, 0.5, "price");
    await expectText(page, ".breadcrumbs", "all main price");
    await expectText(page, ".matched", "25.0% of this view matched");
    await expectText(page, ".summary", "60 samples, 60.0% of 100");
    await clickFrame(page, 1, 0.5, "sort");
    await expectText(page, ".breadcrumbs", "all main price sort");

    await page.goBack();
    await expectText(page, ".breadcrumbs", "all main price");
    await clickFrame(page, 0, 0.5, "price");
    await expectText(page, ".breadcrumbs", "all main");
    await page.keyboard.press("Escape");
    await expectText(page, ".breadcrumbs", "all");
  }));

test("an export is not pruned, and Enter reaches a match that is too narrow to draw", () =>
  visit(`${exported(wide())}#search=needle`, async (page) => {
    await expectText(page, ".matched", "<0.1% matched");
    await page.getByRole("searchbox").press("Enter");
    await expectText(page, ".tooltip", /^needle Too narrow to draw/);
    await page.keyboard.press("ArrowDown");
    await page.keyboard.press("Enter");
    await expectText(page, ".breadcrumbs", "all main wide needle");
  }));

test("markup in an export's names stays text, and its policy refuses other scripts", () =>
  visit(exported(`main;${MARKUP};leaf 1\n`), async (page) => {
    await clickFrame(page, 2, 0.5, MARKUP);
    await page.reload();
    await expectText(page, ".breadcrumbs [aria-current]", MARKUP);
    assert.equal(await page.locator("img").count(), 0);
    const policy = await page.locator("meta[http-equiv]").getAttribute("content");
    assert.match(
      policy ?? "",
      /^default-src 'none'; script-src 'sha256-[^']+'; style-src 'sha256-/,
    );
  }));

test("a stack 5,000 deep scrolls under a canvas the size of the view, sharp on a dense screen", () =>
  visit(
    exported(deep(5000)),
    async (page) => {
      await page.locator(".graph").evaluate((graph) => graph.scrollTo(0, graph.scrollHeight));
      await pointAt(page, 5001, 0.1);
      await expectText(page, ".tooltip strong", "left");
      const pixels = await page
        .locator("canvas")
        .evaluate((it: HTMLCanvasElement) => [it.width, it.height]);
      const view = await page.locator(".graph").evaluate((it) => [it.clientWidth, it.clientHeight]);
      assert.deepEqual(
        pixels,
        view.map((length) => 2 * length),
      );
      assert.notEqual(await colorAt(page, 10, 0.5), "0,0,0,0");

      await clickFrame(page, 5001, 0.5, "right");
      await expectText(
        page,
        ".breadcrumbs",
        "all 4,997 more level_4998 level_4999 level_5000 right",
      );
    },
    { deviceScaleFactor: 2 },
  ));

test("a marker is explained and stands out, in whichever theme the system has", () =>
  visit(exported("[truncated];work 1\nmain;work 1\n"), async (page) => {
    await pointAt(page, 1, 0.25);
    await expectText(page, ".tooltip", /^\[truncated\] Not a function/);
    const green = async (row: number, across: number) =>
      Number((await colorAt(page, row, across)).split(",")[1]);
    for (const colorScheme of ["light", "dark"] as const) {
      await page.emulateMedia({ colorScheme });
      await eventually(async () =>
        assert.equal((await green(0, 0.5)) < 128, colorScheme === "dark"),
      );
      assert.ok((await green(1, 0.25)) < (await green(1, 0.75)) - 60, "darker than a function");
    }
  }));

test("the keyboard walks the graph, zooms, and goes from match to match", () =>
  visit(exported(`${SHOP}${deep(60).replaceAll(/^l/gm, "main;x;l")}`), async (page) => {
    const press = async (keys: string[], name: string) => {
      for (const key of keys) await page.keyboard.press(key);
      await expectText(page, ".tooltip strong", name);
    };
    await page.locator(".graph").waitFor();
    await press(["/", "ArrowDown"], "all");
    await press(["ArrowDown", "ArrowDown"], "price");
    await expectText(page, ".flame [aria-live]", "price. Total 60, 57.7%. Self 5, 4.8%");
    await press(["ArrowDown", "ArrowLeft", "ArrowLeft", "ArrowUp"], "parse");
    await press(["ArrowRight", "Enter", "ArrowDown", "Enter"], "sort");
    await expectText(page, ".breadcrumbs", "all main price sort");
    await press(["Backspace"], "sort");
    await expectText(page, ".breadcrumbs", "all main price");
    await page.keyboard.press("Escape");
    await expectText(page, ".breadcrumbs", "all");

    await page.keyboard.press("/");
    await page.keyboard.type("hash");
    for (const total of [20, 15, 20]) {
      await page.keyboard.press("Enter");
      await expectText(page, ".tooltip", new RegExp(`^hash Total ${total} `));
    }
    await page.getByRole("searchbox").fill("right");
    await press(["Enter"], "right");
    const [cursor, graph] = await Promise.all(
      [".cursor", ".graph"].map((it) => page.locator(it).boundingBox()),
    );
    assert.ok(cursor && graph && cursor.y + cursor.height <= graph.y + graph.height, "in view");
    assert.ok(await page.locator(".graph").evaluate((it) => it.scrollTop > 0));
  }));

test("names in any script stay inside their frames, and cannot reorder the page", () => {
  const names = [
    "関数".repeat(200),
    "دالة_".repeat(99),
    "👩‍👩‍👧".repeat(99),
    `x${"\u0336\u0308\u0323".repeat(60)}`,
    "a\u202eb",
    "W".repeat(100_000),
  ];
  // Each frame is followed by a gap as wide as itself, and has an empty row beneath.
  const folded = names.map((name, i) => `f${i};${name} 1\nf${i} 1\n`).join("");
  return visit(exported(folded), async (page) => {
    await pointAt(page, 2, 4.25 / 6);
    await expectText(page, ".tooltip strong", "a\\u202eb");
    await pointAt(page, 2, 5.25 / 6);
    await expectText(page, ".tooltip", /^W{199}…W{199} The middle of this long name is left out/);
    const frames = await page.locator("canvas").evaluate((canvas: HTMLCanvasElement, row) => {
      const width = canvas.width / 12;
      const colours = (x: number, y: number, across: number, down: number) => {
        const pixels = canvas.getContext("2d")?.getImageData(x, y, across, down).data ?? [];
        return new Set(new Uint32Array(Uint8Array.from(pixels).buffer)).size;
      };
      return [0, 2, 4, 6, 8, 10].map((i) => [
        colours(i * width + 3, 2 * row + 3, width - 8, row - 7) > 1,
        colours((i + 1) * width + 1, 2 * row, width - 2, row),
        colours(i * width, 3 * row - 1, width, row),
      ]);
    }, ROW_HEIGHT);
    assert.deepEqual(
      frames,
      names.map(() => [true, 1, 1]),
    );
  });
});

test("colours go by language or by module, and a zoom changes none", () => {
  const stack = (...frames: string[]) =>
    `shop 1 1.0: 1 cpu-clock:\n${frames.map((frame) => `\t1000 ${frame}\n`).join("")}\n`;
  const main = "main (/srv/shop)";
  const text =
    stack("deflate (/lib/libz.so.1)", main).repeat(2) +
    stack("read ([kernel.kallsyms])", "fread (/lib/libc.so.6)", main) +
    stack("[garbage collection] (/srv/shop)", main);
  return visit(exported(text), async (page) => {
    await expectText(page, ".legend", "Program Library Kernel Garbage collection");
    await pointAt(page, 2, 0.1);
    await expectText(page, ".tooltip", /^\[garbage collection\] The runtime at work/);
    await page.getByLabel("Colour by").selectOption("module");
    await expectText(page, ".legend", /^shop libz.so.1 .*libc.so.6/);
    assert.match(page.url(), /color=module/);
    const before = await colorAt(page, 3, 0.9);
    await clickFrame(page, 2, 0.9, "fread");
    await expectText(page, ".breadcrumbs", "all main fread");
    assert.equal(await colorAt(page, 1, 0.5), before);
  });
});

test("negative values get a message, not a misleading graph", () =>
  visit(exported("main;grew 5\nmain;shrank -3\n"), (page) =>
    expectText(page, ".notice h2", "A flame graph cannot show negative values"),
  ));
