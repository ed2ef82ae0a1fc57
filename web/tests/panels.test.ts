// Two flame panels on one page: one half of a sandwich, and one whose trees come when we say.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { buildSync } from "esbuild";
import { ROW_HEIGHT } from "../src/flame/layout";
import type { Tree } from "../src/flame/tree";
import { ROOT, expectText, scratchFolder, visit } from "./harness";
import type { PanelsData } from "./panels";
import { SHOP } from "./profiles";

function writePage(): string {
  const folder = scratchFolder();
  const [input, output] = [path.join(folder, "shop.folded"), path.join(folder, "panels.html")];
  const chain = Array.from({ length: 30 }, (_, i) => `outer_${i};`).join("");
  writeFileSync(input, `${SHOP}${chain}hash 5\n`);
  const program = process.env.SMOLDER_BINARY ?? path.join(ROOT, "build/smolder");
  const ask = (...args: string[]): unknown =>
    JSON.parse(execFileSync(program, [...args, "--json", input], { encoding: "utf8" }));
  const data: PanelsData = {
    callers: (ask("sandwich", "--function=hash", "--limit=0") as PanelsData).callers,
    served: [["--limit=2"], ["--path=main", "--limit=0"]].map((it) => ask("tree", ...it) as Tree),
  };
  const bundle = (file: string) =>
    buildSync({ entryPoints: [file], bundle: true, write: false }).outputFiles[0]?.text ?? "";
  writeFileSync(
    output,
    `<!doctype html><meta charset="utf-8"><style>${bundle("src/flame/flame.css")}
    body > div { display: contents }</style><body>
    <script type="application/json" id="data">${JSON.stringify(data)}</script>
    <script>${bundle("tests/panels.tsx")}</script>`,
  );
  return pathToFileURL(output).href;
}

const [CALLERS, SERVED] = ['[aria-label="Callers"]', '[aria-label="Served"]'];

test("panels share a page, open functions, and draw a zoom before its answer", (t) =>
  visit(
    writePage(),
    async (page) => {
      const placeOf = async (panel: string, row: number, across: number) => {
        const { x, y, width, height } =
          (await page.locator(`${panel} canvas`).boundingBox()) ?? assert.fail();
        const distance = (row + 0.5) * ROW_HEIGHT;
        return [
          x + across * width,
          y + (panel === CALLERS ? height - distance : distance),
        ] as const;
      };
      const press = async (...keys: string[]) => {
        for (const key of keys) await page.keyboard.press(key);
      };

      await t.test("callers grow upward, and stop at their floor", async () => {
        await page.mouse.move(...(await placeOf(CALLERS, 1, 0.3)));
        await expectText(page, ".tooltip", /^parse Part of the total of hash.* Through here 20 /);
        await page.mouse.click(...(await placeOf(CALLERS, 1, 0.3)));
        await expectText(page, `${CALLERS} header`, "Callers hash parse Open function");
        await press("Escape");
        await expectText(page, `${CALLERS} header`, "Callers hash");
        await page.mouse.click(...(await placeOf(CALLERS, 0, 0.5)));
        await press("Backspace", "ArrowUp", "ArrowLeft", ...Array<string>(40).fill("ArrowUp"));
        await expectText(page, `${CALLERS} header`, "Callers hash");
        await expectText(page, ".tooltip", /^outer_0 .* No caller 5 /);
        const [cursor, graph] = await Promise.all(
          [".cursor", `${CALLERS} .graph`].map((it) => page.locator(it).boundingBox()),
        );
        assert.ok(cursor && graph && cursor.y >= graph.y, "scrolled into view");
        await press("f");
        await expectText(page, "#opened", "outer_0");
      });

      await t.test("f and the menu act on the frame under the pointer", async () => {
        await page.mouse.move(...(await placeOf(SERVED, 1, 0.5)));
        await expectText(page, ".tooltip", /^main .* F open function/);
        await press("f");
        await expectText(page, "#opened", "main");
        await page.mouse.click(...(await placeOf(SERVED, 2, 0.5)), { button: "right" });
        await expectText(
          page,
          "[role=menuitem]",
          "Zoom in Open function F Search for it Copy name",
        );
        await page.getByRole("menuitem", { name: "Copy name" }).click();
        await page.locator("textarea").press("Control+v");
        assert.equal(await page.locator("textarea").inputValue(), "price");
      });

      await t.test("a zoom is drawn at once, in and out", async () => {
        await page.mouse.click(...(await placeOf(SERVED, 1, 0.5)));
        await expectText(page, `${SERVED} .summary`, /^100 samples/);
        await page.getByText("Answer").click();
        await page.mouse.move(...(await placeOf(SERVED, 2, 0.5)));
        await expectText(page, ".tooltip strong", "sort");
        await page.locator("textarea").press("Escape");
        await page.locator(`${SERVED} .graph`).press("ContextMenu");
        await page.getByRole("menu").press("Escape");
        await expectText(page, `[role=menu], ${SERVED} .breadcrumbs`, "all main");
        await press("Escape");
        await expectText(page, `${SERVED} .summary`, "105 samples");
      });

      await t.test("a long press opens the menu, and / finds the one search box", async () => {
        const [x, y] = await placeOf(SERVED, 2, 0.5);
        const session = await page.context().newCDPSession(page);
        await session.send("Input.dispatchTouchEvent", {
          type: "touchStart",
          touchPoints: [{ x, y }],
        });
        await page.getByRole("menu").waitFor();
        await session.send("Input.dispatchTouchEvent", { type: "touchEnd", touchPoints: [] });
        await page.getByRole("menuitem", { name: "Search for it" }).click();
        await expectText(page, ".matched", "37.5% of this view matched At least 57.1% matched");
        await expectText(page, `${SERVED} .breadcrumbs`, "all");
        await press("/");
        assert.equal(await page.locator("input:focus").inputValue(), '"price"');
      });
    },
    { hasTouch: true },
  ));
