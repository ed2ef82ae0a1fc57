#!/usr/bin/env python3
"""Calls Smolder's MCP tools, and logs each call beside this file.

    ask tools [QUESTION]            the server's instructions, and its tools
    ask call QUESTION TOOL 'JSON'   such as: ask call q1 top '{"limit": 5}'
"""

# This file is copied out of the repository, so it needs nothing but the standard library.

import http.client
import json
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

REVISION = "2025-11-25"
TIMEOUT = 60
HELLO = {"protocolVersion": REVISION, "capabilities": {},
         "clientInfo": {"name": "ask", "version": "1"}}


class Connection:
    """To a server's URL, or to a command that speaks MCP on its standard input and output."""

    def __init__(self, url=None, command=None, folder=None):
        self.url, self.command, self.folder = url, command, folder

    def post(self, message):
        connection = http.client.HTTPConnection(urlsplit(self.url).netloc, timeout=TIMEOUT)
        try:
            connection.request("POST", "/mcp", message.encode(), {
                "Content-Type": "application/json", "MCP-Protocol-Version": REVISION,
                "Accept": "application/json, text/event-stream"})
            return connection.getresponse().read()
        finally:
            connection.close()

    def request(self, method, parameters):
        """Shakes hands afresh, and returns the server's half of that and its reply."""
        messages = [json.dumps({"jsonrpc": "2.0", **message}) for message in (
            {"id": 1, "method": "initialize", "params": HELLO},
            {"method": "notifications/initialized"},
            {"id": 2, "method": method, "params": parameters})]
        if self.url:
            lines = [self.post(message) for message in messages]
        else:
            lines = subprocess.check_output(self.command, input="\n".join([*messages, ""]).encode(),
                                            cwd=self.folder, timeout=TIMEOUT).splitlines()
        hello, reply = (json.loads(line) for line in lines if line)
        return hello["result"], reply

    def manual(self):
        """All that a model is told before its first call."""
        hello, reply = self.request("tools/list", {})
        tools = [json.dumps(tool, ensure_ascii=False) for tool in reply["result"]["tools"]]
        return "\n\n".join([hello["instructions"], *tools])

    def call(self, tool, arguments):
        """Returns {"tool", "arguments", "answer", "failed"}; the arguments as they were sent."""
        _, reply = self.request("tools/call", {"name": tool, "arguments": arguments})
        result = reply.get("result")
        return {"tool": tool, "arguments": json.dumps(arguments),
                "answer": result["content"][0]["text"] if result else reply["error"]["message"],
                "failed": not result or result.get("isError", False)}


def main(action="", question="q1", tool=None, arguments="{}", *rest):
    if rest or (action, tool is None) not in (("tools", True), ("call", False)):
        sys.exit(__doc__)
    folder = Path(__file__).resolve().parent
    setup = json.loads((folder / "setup.json").read_text())
    if question not in setup["files"]:
        sys.exit(f"there is no question {question}; there are {', '.join(setup['files'])}")
    files = setup["files"][question]
    connection = (Connection(command=["./smolder", "mcp", *files], folder=folder / "files")
                  if files else Connection(setup["url"]))
    try:
        if action == "tools":
            return print(connection.manual())
        call = connection.call(tool, json.loads(arguments))
    except json.JSONDecodeError as error:
        sys.exit(f"not JSON: {error}")
    except ConnectionError as error:
        sys.exit(f"{setup['url']}: {error}")
    with open(folder / "calls.jsonl", "a") as log:
        log.write(json.dumps({"question": question, **call}) + "\n")
    print(("error: " if call["failed"] else "") + call["answer"].rstrip("\n"))


if __name__ == "__main__":
    main(*sys.argv[1:])
