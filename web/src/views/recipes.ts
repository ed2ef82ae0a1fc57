// The commands that send profiles to this server, and that connect an assistant to it.

export interface Recipe {
  id: string;
  name: string;
  summary: string;
  steps: { words: string; code: string }[];
}

function inShell(text: string): string {
  return /^[\w:/.@%+=,-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`;
}

/** `url` has no slash at its end. With `keys`, each recipe reads its key from a variable. */
export function recipesFor(url: string, keys: boolean): Recipe[] {
  const ifKeys = (text: string) => (keys ? text : "");
  const server = `--server ${inShell(url)}`;
  const sudo = `sudo${ifKeys(" --preserve-env=SMOLDER_API_KEY")}`;
  const bearer = '"Authorization: Bearer $SMOLDER_API_KEY"';
  const literal = JSON.stringify(url);
  const mcpServer = {
    command: "smolder",
    args: ["mcp", "--server", url],
    ...(keys && { env: { SMOLDER_API_KEY: "A READ KEY" } }),
  };
  return [
    {
      id: "agent",
      name: "The agent",
      summary: "Profiles programs in any language as they are, with no change to their code.",
      steps: [
        { words: "Every process on a host:", code: `${sudo} smolder agent ${server}` },
        {
          words: "Or one command, and all that it starts:",
          code: `${sudo} smolder agent ${server} \\\n  --service my-service --label version=1.0 -- ./my-service`,
        },
      ],
    },
    {
      id: "curl",
      name: "curl",
      summary:
        "Sends a file that you have: pprof, perf script, JFR, folded stacks, a V8 profile and more. " +
        "You can also drop it on this page.",
      steps: [
        { words: "If you have none, record one:", code: "sudo smolder record -- ./my-program" },
        {
          words: "Send it:",
          code:
            `curl --data-binary @smolder.pb.gz ${ifKeys(`-H ${bearer} `)}\\\n  ` +
            inShell(`${url}/api/v1/profiles?service=my-service&version=1.0`),
        },
      ],
    },
    {
      id: "sdk",
      name: "SDKs",
      summary: "Pyroscope's SDKs send to this server as they would to Pyroscope.",
      steps: [
        {
          words: "Node.js, with @pyroscope/nodejs:",
          code: `const Pyroscope = require("@pyroscope/nodejs");
Pyroscope.init({
  serverAddress: ${literal},
  appName: "my-service",
  tags: { version: "1.0" },
  wall: { collectCpuTime: true },${ifKeys("\n  authToken: process.env.SMOLDER_API_KEY,")}
});
Pyroscope.start();`,
        },
        {
          words: "Go, with github.com/grafana/pyroscope-go:",
          code: `pyroscope.Start(pyroscope.Config{
\tServerAddress:     ${literal},
\tApplicationName:   "my-service",
\tTags:              map[string]string{"version": "1.0"},${ifKeys('\n\tBasicAuthUser:     "smolder",\n\tBasicAuthPassword: os.Getenv("SMOLDER_API_KEY"),')}
})`,
        },
        {
          words: "Python, with pyroscope-io:",
          code: `pyroscope.configure(
    server_address=${literal},
    application_name="my-service",
    tags={"version": "1.0"},${ifKeys('\n    basic_auth_username="smolder",\n    basic_auth_password=os.environ["SMOLDER_API_KEY"],')}
)`,
        },
        {
          words: "An OpenTelemetry Collector's exporter, for its profiles pipeline:",
          code: `exporters:
  otlphttp/smolder:
    endpoint: ${literal}${ifKeys('\n    headers:\n      x-smolder-api-key: "${env:SMOLDER_API_KEY}"')}`,
        },
      ],
    },
    {
      id: "mcp",
      name: "AI assistants",
      summary:
        "An assistant that speaks MCP can explore these profiles, and link to what it finds.",
      steps: [
        {
          words: "Claude Code:",
          code: `claude mcp add --transport http smolder ${inShell(`${url}/mcp`)}${ifKeys(` \\\n  --header ${bearer}`)}`,
        },
        {
          words: "A client that starts its servers from a JSON file:",
          code: JSON.stringify({ mcpServers: { smolder: mcpServer } }, null, 2),
        },
      ],
    },
  ];
}
