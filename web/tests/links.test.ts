// The links in an assistant's answers open the view that was answered.

import assert from "node:assert/strict";
import { test } from "node:test";
import { expectText, sendCpu, serve, visit } from "./harness";

test("an answer's link shows the same numbers in the page", async (t) => {
  const server = await serve(t);
  const long = `shop::${"Long".repeat(40)}::sort`;
  await sendCpu(server, "shop{version=1}", `main;parse 3000\nmain;price;${long} 2000`, 1800);
  await sendCpu(server, "shop{version=2}", `main;parse 3000\nmain;price;${long} 4000`);
  const linkOf = async (name: string, question: object, figure: string) => {
    const response = await fetch(`${server.url}/mcp`, {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({
        jsonrpc: "2.0",
        id: 1,
        method: "tools/call",
        params: { name, arguments: question },
      }),
    });
    const { result } = (await response.json()) as { result: { content: [{ text: string }] } };
    const { text } = result.content[0];
    assert.ok(text.includes(figure), text);
    return /^page: (\S+)$/m.exec(text)?.[1] ?? assert.fail(text);
  };

  const query = "service=shop,version=2";
  await visit(await linkOf("find_regressions", {}, "+40.0%"), async (page) => {
    await expectText(page, ".culprits", `${long} ▲ +40.0%`);
    await page.goto(
      await linkOf("query_profile_flamegraph", { query, path: "main;price" }, "57.1%"),
    );
    await expectText(page, ".summary", "4.00 s cpu, 57.1% of 7.00 s");
    await page.goto(await linkOf("sandwich", { query: "service=shop", function: "sort" }, "50.0%"));
    await expectText(page, ".subject h2, .costs", `${long} Total50.0% 6.00 s Self50.0% 6.00 s`);
    await page.goto(await linkOf("series", { group_by: "version" }, "7.00 s"));
    await expectText(page, ".keys", "1 5.00 s 2 7.00 s");
  });
});
