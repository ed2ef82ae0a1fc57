unit_tests += ['store/store']
