unit_tests += ['agent/environment']
