// What we write, given to speedscope's own schema and importer.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import Ajv from "ajv";
import { ROOT, scratchFolder, smolder, visit } from "./harness";

const RELEASE = path.resolve("node_modules/speedscope/dist/release");
const folder = scratchFolder();

function readJson(file: string): object {
  return JSON.parse(readFileSync(file, "utf8")) as object;
}

function convert(fixture: string, ...flags: string[]): string {
  const file = path.join(folder, "written.speedscope.json");
  smolder("export", path.join(ROOT, "tests/fixtures", fixture), ...flags, "-o", file);
  return file;
}

test("speedscope's schema accepts what we write", () => {
  const validate = new Ajv().compile(readJson(path.join(RELEASE, "file-format-schema.json")));
  const accepts = (file: string) =>
    assert.equal(validate(readJson(file)), true, JSON.stringify(validate.errors));
  accepts(convert("speedscope/sampled.speedscope.json"));
  accepts(convert("speedscope/evented.speedscope.json", "--type", "space"));
  accepts(convert("firefox/gecko.json"));
  accepts(convert("stackprof/raw.json", "--ignore", "."));
  assert.equal(validate({ profiles: [] }), false);
});

test("speedscope shows the functions and times that we wrote", async () => {
  // A visit may load only what is under its first address, so it begins at the folder.
  const home = `${pathToFileURL(RELEASE).href}/`;
  await visit(home, async (page) => {
    await page.goto(`${home}index.html`);
    await page.setInputFiles("#file", convert("speedscope/sampled.speedscope.json"));
    await page.getByText("Sandwich").click();
    const row = page.locator("tr", { hasText: "serve" });
    assert.match(await row.innerText(), /376\.00ms.*250\.00ms.*serve/s);
  });
});
