// The page, against a real server.

import assert from "node:assert/strict";
import { test } from "node:test";
import { clickFrame, expectText, pointAt, scratchFolder, serve, upload, visit } from "./harness";
import { MARKUP, SHOP, deep, wide } from "./profiles";

test("a service and a range are chosen, and a link brings them back", async (t) => {
  const server = await serve(t);
  await upload(server, "mail", "main;deliver 7\n");
  await upload(server, "shop", SHOP);
  await upload(server, "shop", "main;yesterday 100\n", 20 * 3600);

  await visit(server.url, async (page) => {
    await page.getByLabel("Service").selectOption("mail");
    await expectText(page, ".summary", "7 samples");
    await page.getByLabel("Service").selectOption("shop");
    await expectText(page, ".summary", "100 samples");
    await expectText(page, ".top tbody", /^sort 40.0% 40.0% hash 35.0% 35.0% /);

    await page.getByRole("button", { name: "hash" }).click();
    await expectText(page, ".matched", "35.0% matched");
    await clickFrame(page, 2, 0.5, "price");
    await page.getByLabel("Time").selectOption("Last 24 hours");
    await expectText(page, ".summary", "60 samples, 30.0% of 200");

    await page.reload();
    await expectText(page, ".breadcrumbs", "all main price");
    await expectText(page, ".summary", "60 samples, 30.0% of 200");
    await expectText(page, ".matched", "25.0% of this view matched");
    await page.goBack();
    await expectText(page, ".summary", "60 samples, 60.0% of 100");
    await page.getByRole("button", { name: "all", exact: true }).click();
    await expectText(page, ".summary", "100 samples");
  });
});

test("an empty page waits for data, then refreshes without losing zoom or tooltip", async (t) => {
  const server = await serve(t);
  await visit(server.url, async (page) => {
    await expectText(page, ".notice", /^No profiles in this range This page keeps checking/);
    await upload(server, "shop", SHOP);
    await clickFrame(page, 2, 0.5, "price");
    await pointAt(page, 1, 0.5);
    await expectText(page, ".tooltip", /^sort Total 40 /);

    await upload(server, "shop", SHOP, 20);
    await expectText(page, ".tooltip", /^sort Total 80 /);
    await expectText(page, ".breadcrumbs", "all main price");
  });
});

test("zooming asks again for what was pruned", async (t) => {
  const server = await serve(t);
  await upload(server, "wide", wide());
  await visit(`${server.url}/#search=needle`, async (page) => {
    await expectText(page, ".matched", "No match in the loaded frames");
    await clickFrame(page, 3, 0.97, "Smaller frames");
    await expectText(page, ".breadcrumbs", "all main wide");
    await expectText(page, ".matched", "0.2% of this view matched");
  });
});

test("a zoom works where its path cannot be sent: too long, or not UTF-8", async (t) => {
  const server = await serve(t);
  await upload(server, "deep", deep(3000));
  await upload(server, "latin1", Buffer.from("main;caf\xe9;leaf 1\nmain 1\n", "latin1"));
  await visit(`${server.url}/#service=deep`, async (page) => {
    await expectText(page, ".summary", "4 samples");
    await page.locator(".graph").evaluate((graph) => graph.scrollTo(0, graph.scrollHeight));
    await clickFrame(page, 3001, 0.5, "right");
    await page.reload();
    await expectText(page, ".summary", "3 samples, 75.0% of 4");

    await page.getByLabel("Service").selectOption("latin1");
    await clickFrame(page, 2, 0.25, "caf\ufffd");
    await page.reload();
    await expectText(page, ".summary", "1 samples, 50.0% of 2");
  });
});

test("markup in the names of services and functions stays text", async (t) => {
  const server = await serve(t);
  const service = `<b>"a\\b"</b>&`;
  await upload(server, service, `main;${MARKUP} 1\n`);
  const policy = (await fetch(server.url)).headers.get("Content-Security-Policy") ?? "";
  assert.match(policy, /default-src 'none'/);
  assert.doesNotMatch(policy, /unsafe/);

  await visit(server.url, async (page) => {
    await clickFrame(page, 2, 0.5, MARKUP);
    await page.reload();
    await expectText(page, ".summary", "1 samples, 100% of 1");
    await expectText(page, ".breadcrumbs [aria-current]", MARKUP);
    await expectText(page, ".top tbody tr:first-child button", MARKUP);
    assert.equal(await page.title(), `${service} · Smolder`);
    assert.equal(await page.locator("img, b").count(), 0);
  });
});

test("a bad time, a stale link and a lost server are each explained", async (t) => {
  const data = scratchFolder();
  const server = await serve(t, data);
  await upload(server, "shop", SHOP);
  await visit(
    `${server.url}/#service=shop&path=main;gone`,
    async (page) => {
      await expectText(page, ".flame .notice h2", "No samples have this call path");
      await page.getByRole("button", { name: "Show the whole graph" }).click();
      await expectText(page, ".summary", "100 samples");

      await page.getByLabel("Time").selectOption("Custom");
      await page.getByLabel("From").fill("teatime");
      await page.getByRole("button", { name: "Apply" }).click();
      await expectText(page, "[role=alert]", /^Could not load the services .*teatime/);
      await page.goBack();
      await expectText(page, ".summary", "100 samples");
      await expectText(page, ".top tbody", /^sort/);

      await server.stop();
      await expectText(page, "[role=alert]", /out of date.* cannot be reached/);
      await expectText(page, ".live", "");
      await expectText(page, ".summary", "100 samples");
      await serve(t, data, new URL(server.url).host);
      await expectText(page, "[role=alert]", "");
      await expectText(page, ".live", "Live");
    },
    { requestsMayFail: true },
  );
});
