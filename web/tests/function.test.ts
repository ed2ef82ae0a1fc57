// A function's own view, the files of `smolder view`, and names that must stay text.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import { test } from "node:test";
import {
  SMOLDER,
  clickFrame,
  download,
  expectText,
  pointAt,
  scratchFolder,
  serve,
  start,
  upload,
  visit,
} from "./harness";
import { MARKUP, SHOP } from "./profiles";

function write(folder: string, name: string, text: string): string {
  writeFileSync(path.join(folder, name), text);
  return path.join(folder, name);
}

test("any frame leads to its callers, callees and cost over time", async (t) => {
  const server = await serve(t);
  await upload(server, "shop", SHOP);
  await visit(
    `${server.url}/#service=shop`,
    async (page) => {
      await pointAt(page, 3, 0.1);
      await expectText(page, ".tooltip strong", "hash");
      await page.keyboard.press("f");
      await expectText(page, ".subject h2, .costs", "hash Total35.0% 35 Self35.0% 35");
      await expectText(page, ".keys", "Total 35 Self 35");
      await expectText(page, ".lines .notice h2", "No line numbers");

      await page.locator("[aria-label=Callers] .graph").focus();
      await page.keyboard.press("ArrowUp");
      await expectText(page, ".tooltip", /^parse .*20 /);
      await page.keyboard.press("f");
      await expectText(page, ".subject h2, .costs", "parse Total30.0% 30 Self10.0% 10");
      await pointAt(page, 1, 0.5, "[aria-label=Callees]");
      await expectText(page, ".tooltip", /^hash .*20 /);
      const folded = readFileSync(await download(page, "Folded"), "utf8");
      assert.deepEqual(folded.trim().split("\n").sort(), ["main;parse 10", "main;parse;hash 20"]);

      await page.getByRole("link", { name: "Show in the whole graph" }).click();
      await expectText(page, ".matched", "30.0% matched");
      await page.goto(`${server.url}/#view=function&service=shop&function=prise`);
      await expectText(page, ".notice", /^These samples do not have this function .*price/);
    },
    { requestsMayFail: true },
  );
});

test("`view` opens on its file, with hot lines beside their source", async (t) => {
  const folder = scratchFolder();
  write(folder, "shop.c", "int price(void)\n{\n    sort();\n    <b>sum</b>;\n}\n");
  const profile = write(folder, "shop.out", "events: Ir\nfl=shop.c\nfn=price\n3 25\n4 75\n");
  const flags = ["--listen", "127.0.0.1:0", "--source-path", folder];
  const server = await start(t, SMOLDER, ["view", profile, ...flags]);
  await visit(server.url, async (page) => {
    await clickFrame(page, 1, 0.5, "price");
    await page.getByRole("button", { name: "Open function" }).click();
    await expectText(
      page,
      ".lines tbody",
      "1 int price(void) 2 { 25.0% 25.0% 3 sort(); 75.0% 75.0% 4 <b>sum</b>; 5 }",
    );
    await expectText(page, ".hottest .source", "<b>sum</b>;");
  });
});

test("`view` lists several files, and compares them as they are", async (t) => {
  const folder = scratchFolder();
  const files = [
    write(folder, "old.folded", "a 5000\nb 5000\n"),
    write(folder, "new.folded", "a 9000\nb 5000\n"),
  ];
  const server = await start(t, SMOLDER, ["view", ...files, "--listen", "127.0.0.1:0"]);
  await visit(server.url, async (page) => {
    await expectText(
      page,
      ".services tbody",
      "new.folded 14,000 samples old.folded 10,000 samples",
    );
    await page.getByRole("link", { name: "new.folded" }).click();
    await page.getByRole("link", { name: "Compare" }).click();
    await page.getByLabel("BASE file").selectOption("old.folded");
    await expectText(page, ".verdict", "1 regression a ▲ +40.0% In all 10,000 → 14,000 ▲ +40.0%");
  });
});

test("markup, long names and any script stay text in every view", async (t) => {
  const server = await serve(t);
  const service = `<b>"a\\b"</b>&, ${"סל".repeat(100)}`;
  const version = `<img src=x>",\u202e日本語${"v".repeat(300)}`;
  const long = "LongName".repeat(400);
  await upload(server, service, `main;${MARKUP} 1000\nmain;${long} 3000\n`, 600, {
    version: "<b>1",
  });
  await upload(server, service, `main;${MARKUP} 3000\nmain;${long} 1000\n`, 30, {
    version,
    language: "<b>",
  });
  const policy = (await fetch(server.url)).headers.get("Content-Security-Policy") ?? "";
  assert.match(policy, /default-src 'none'/);
  assert.doesNotMatch(policy, /unsafe/);

  await visit(
    server.url,
    async (page) => {
      const expectAlone = async (selector: string, text: string) => {
        await expectText(page, selector, text);
        assert.equal(await page.locator("img, b").count(), 0);
        const overflow = () =>
          [document.body, ...document.querySelectorAll("main")].map(
            (part) => part.scrollWidth - part.clientWidth,
          );
        assert.deepEqual(await page.evaluate(overflow), [0, 0]);
      };
      await expectAlone(".releases .culprits a", MARKUP);
      await page.getByRole("link", { name: "Compare the versions" }).click();
      await expectAlone(".verdict a", MARKUP);
      await page.getByRole("link", { name: long }).click();
      await expectAlone(".subject h2", long);
      await page.goBack();
      await page.locator(".verdict a").click();
      await expectAlone(".subject h2", MARKUP);
      await expectText(page, ".costs", /^Total75.0% 3,000/);
      assert.equal(await page.title(), `${MARKUP} · ${service} · Function · Smolder`);

      await page.getByRole("link", { name: "Explore" }).click();
      await page.getByLabel("Group by").selectOption("version");
      await clickFrame(page, 2, 0.5, MARKUP);
      await page.reload();
      await expectAlone(".breadcrumbs [aria-current]", MARKUP);
      await expectAlone(".keys button", version);
    },
    { requestsMayFail: true },
  );
});
