"""Questions with planted answers, for the MCP tools. See docs/evals.md."""
