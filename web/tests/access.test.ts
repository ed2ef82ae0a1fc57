// Getting in and getting data in: signing in, the set-up commands, and uploads.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import path from "node:path";
import { test } from "node:test";
import type { Page } from "playwright-core";
import {
  ROOT,
  SMOLDER,
  canSample,
  download,
  eventually,
  expectText,
  scratchFolder,
  sendCpu,
  serve,
  smolder,
  upload,
  visit,
} from "./harness";
import { SHOP } from "./profiles";

function createKey(data: string, role: string): string {
  return smolder("keys", "create", "--data", data, "--role", role, "--name", role).trim();
}

async function signIn(page: Page, key: string) {
  await page.getByLabel("Key", { exact: true }).fill(key);
  await page.keyboard.press("Enter");
}

async function drop(page: Page, name: string, text: string) {
  const dataTransfer = await page.evaluateHandle(
    ([fileName = "", contents = ""]) => {
      const transfer = new DataTransfer();
      transfer.items.add(new File([contents], fileName));
      return transfer;
    },
    [name, text],
  );
  await page.dispatchEvent("main", "dragover", { dataTransfer });
  await expectText(page, ".drop-zone", "Drop a profile to upload it");
  await page.dispatchEvent("main", "drop", { dataTransfer });
}

test("a shared link leads through sign-in to its view, until the key is revoked", async (t) => {
  const data = scratchFolder();
  const server = await serve(t, "--data", data);
  await upload(server, "shop", SHOP);
  const [read, ingest] = [createKey(data, "read"), createKey(data, "ingest")];
  await visit(
    `${server.url}/#service=shop&path=main;price`,
    async (page) => {
      await signIn(page, "guess");
      await expectText(page, "[role=alert]", "The key is unknown or was revoked.");
      await signIn(page, ingest);
      await expectText(page, "[role=alert]", /^The key has the role ingest/);
      await signIn(page, read);
      await page.locator(".summary").waitFor();
      await page.reload();
      await expectText(page, ".summary", "60 samples, 60.0% of 100");
      assert.ok(!page.url().includes(read));
      assert.equal(await page.evaluate(() => localStorage.length), 0);
      assert.match(smolder("top", await download(page, "pprof")), /^samples: 60 /);

      await drop(page, "more.folded", SHOP);
      await page.getByRole("dialog").getByRole("button", { name: "Upload" }).click();
      await expectText(page, "dialog [role=alert]", /role read, but this needs ingest/);
      await page.keyboard.press("Escape");

      await page.getByRole("button", { name: "Sign out" }).click();
      await page.reload();
      await page.getByLabel("Stay signed in").check();
      await signIn(page, read);
      await expectText(page, ".summary", "60 samples, 60.0% of 100");
      assert.equal(await page.evaluate(() => localStorage.length), 1);
      smolder("keys", "revoke", "read", "--data", data);
      await expectText(page, ".sign-in [role=alert]", "The key is unknown or was revoked.");
    },
    { requestsMayFail: true },
  );
});

test("a dropped file is uploaded and shown; a bad one is explained", async (t) => {
  const server = await serve(t, "--max-upload-size", "1KiB");
  await visit(
    server.url,
    async (page) => {
      const send = () => page.getByRole("dialog").getByRole("button", { name: "Upload" }).click();
      await expectText(page, ".setup h2", "Send your first profile");
      await drop(page, "notes.txt", "Dear diary,\n");
      await send();
      await expectText(page, "[role=alert]", /^Could not upload notes.txt: /);
      await page.getByRole("button", { name: "Cancel" }).click();
      await drop(page, "big.folded", SHOP.repeat(20));
      await send();
      await expectText(page, "[role=alert]", /limit of 1.00 KiB/);
      await page.getByRole("button", { name: "Cancel" }).click();

      await sendCpu(server, "shop{version=2.0}", "main 5");
      await drop(page, "shop.folded", SHOP);
      await page.getByLabel("Version").fill("2.0");
      await send();
      await expectText(page, ".summary", "100 samples");
      assert.equal(await page.title(), "shop · Explore · Smolder");
      assert.equal(await page.getByLabel("Labels").inputValue(), 'version="2.0"');
    },
    { requestsMayFail: true },
  );
});

test(
  "the set-up commands work as they are shown",
  { skip: !canSample && "sampling needs root" },
  async (t) => {
    const [data, folder] = [scratchFolder(), scratchFolder()];
    const key = createKey(data, "admin");
    const server = await serve(t, "--data", data);
    const script = (name: string, text: string) =>
      writeFileSync(path.join(folder, name), `#!/bin/sh\n${text}\n`, { mode: 0o755 });
    script("sudo", 'case $1 in --*) shift ;; esac\nexec "$@"');
    script("my-service", "head -c 100000000 /dev/zero | sha1sum");
    script("my-program", "exec ./my-service");
    const env = {
      ...process.env,
      PATH: [folder, path.dirname(SMOLDER), process.env.PATH].join(":"),
      NODE_PATH: path.join(ROOT, "tests/clients/node_modules"),
      SMOLDER_DATA: data,
      SMOLDER_SPOOL: scratchFolder(),
    };

    await visit(
      `${server.url}/#view=setup`,
      async (page) => {
        await signIn(page, key);
        const snippets = async (topic: string) => {
          await page.getByRole("button", { name: topic }).click();
          await page.getByRole("region", { name: topic }).waitFor();
          return page.locator(".snippet pre").allInnerTexts();
        };
        const run = (...lines: (string | undefined)[]) =>
          execFileSync("sh", ["-ec", lines.join("\n")], { cwd: folder, env, stdio: "pipe" });
        let uploads = 0;
        const expectMore = async () => {
          const answer = await fetch(
            `${server.url}/api/v1/volume?key=version&type=cpu&query={service="my-service"}`,
            {
              headers: { "X-Smolder-API-Key": key },
            },
          );
          const { values } = (await answer.json()) as {
            values: { name: string; profiles: number }[];
          };
          assert.equal(values[0]?.name, "1.0");
          assert.ok(values[0].profiles > uploads);
          uploads = values[0].profiles;
        };

        // The second would profile the whole machine.
        const [makeKey, , oneCommand] = await snippets("The agent");
        run(makeKey, oneCommand);
        await expectMore();
        run(...(await snippets("curl")));
        await expectMore();
        const [, node] = await snippets("SDKs");
        const work = "for (const end = Date.now() + 300; Date.now() < end; );\nPyroscope.stop();";
        writeFileSync(path.join(folder, "sdk.cjs"), `${node}\n${work}\n`);
        run(makeKey, "node sdk.cjs");
        await eventually(expectMore);

        await page.getByRole("link", { name: "Overview" }).click();
        await expectText(page, ".services a", "my-service");
      },
      { requestsMayFail: true },
    );
  },
);

test("a chosen theme outlasts a reload", async (t) => {
  const server = await serve(t);
  await visit(server.url, async (page) => {
    const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    assert.equal(await background(), "rgb(246, 245, 243)");
    await page.getByRole("button", { name: "Use the dark theme" }).click();
    await page.reload();
    assert.equal(await background(), "rgb(19, 18, 17)");
  });
});
