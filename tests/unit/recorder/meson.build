unit_tests += ['recorder/replay']
