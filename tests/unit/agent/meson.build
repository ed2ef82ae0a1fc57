unit_tests += ['agent/backlog', 'agent/environment']
