unit_tests += 'cli/options'
