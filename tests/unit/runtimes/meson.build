unit_tests += ['runtimes/python', 'runtimes/walker']
unit_tests += 'runtimes/php'
unit_tests += 'runtimes/ruby'
