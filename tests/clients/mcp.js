// Lists and calls tools with the official MCP clients, and prints what they saw as JSON.
// Arguments, in JSON: a server as assistants' settings have it, which is {command, args, env} or
// {url, headers}; and a list of [tool, arguments].
import * as current from "@modelcontextprotocol/client";
import * as currentStdio from "@modelcontextprotocol/client/stdio";
import * as sdk from "@modelcontextprotocol/sdk/client/index.js";
import * as sdkStdio from "@modelcontextprotocol/sdk/client/stdio.js";
import * as sdkHttp from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const [server, calls] = process.argv.slice(2).map((text) => JSON.parse(text));

async function use({ Client, StdioClientTransport, StreamableHTTPClientTransport }, options) {
  const transport = server.url
    ? new StreamableHTTPClientTransport(new URL(server.url), {
        requestInit: { headers: server.headers },
      })
    : new StdioClientTransport(server);
  const client = new Client({ name: "smolder-tests", version: "1" }, options);
  const faults = [];
  client.onerror = (error) => faults.push(String(error));
  try {
    await client.connect(transport);
    const { tools } = await client.listTools();
    const results = await Promise.all(
      calls.map(([name, values]) => client.callTool({ name, arguments: values })),
    );
    return {
      revision: client.getNegotiatedProtocolVersion?.() ?? null,
      name: client.getServerVersion().name,
      instructions: client.getInstructions(),
      tools,
      results,
      faults: [...faults],
    };
  } catch (error) {
    return { failure: String(error) };
  } finally {
    await client.close();
  }
}

const client = { ...current, ...currentStdio };
console.log(
  JSON.stringify({
    sdk: await use({ ...sdk, ...sdkStdio, ...sdkHttp }),
    handshake: await use(client),
    auto: await use(client, { versionNegotiation: { mode: "auto" } }),
    pinned: await use(client, { versionNegotiation: { mode: { pin: "2026-07-28" } } }),
  }),
);
