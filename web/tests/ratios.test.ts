// Instructions per cycle and miss rates, in the table of functions.

import { writeFileSync } from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { SMOLDER, expectText, scratchFolder, start, visit } from "./harness";

const EVENTS = ["cycles", "instructions", "branches", "branch-misses"];
const COUNTS = { chase: [6000, 1500, 400, 100], multiply: [4000, 12000, 1000, 2] };

function sample(name: string, period: number, event: string): string {
  const frames = [name, "main"].map((each) => `\t          401000 ${each}+0x1 (/bin/shop)\n`);
  return `shop 7 [000] 1.000000: ${period} ${event}: \n${frames.join("")}\n`;
}

test("several perf events give the table columns of ratios", async (t) => {
  const file = path.join(scratchFolder(), "perf.txt");
  const samples = Object.entries(COUNTS).flatMap(([name, counts]) =>
    EVENTS.map((event, i) => sample(name, counts[i] ?? 0, event)),
  );
  writeFileSync(file, samples.join(""));
  const viewer = await start(t, SMOLDER, ["view", "--listen", "127.0.0.1:0", file]);
  await visit(viewer.url, async (page) => {
    await expectText(page, ".top thead", "Function Self Total IPC branch%");
    await expectText(
      page,
      ".top tbody",
      "chase 60.0% 60.0% 0.25 25.0% multiply 40.0% 40.0% 3.00 0.20% main 0% 100% – –",
    );
    await page.getByRole("button", { name: "Total" }).click();
    await expectText(page, ".top tbody tr:first-child", "main 0% 100% 1.35 7.29%");
  });
});
