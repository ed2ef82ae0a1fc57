unit_tests += ['runtimes/python', 'runtimes/walker']
unit_tests += 'runtimes/php'
