unit_tests += ['mcp/protocol']
