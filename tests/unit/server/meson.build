unit_tests += ['server/guards']
