unit_tests += []
unit_tests += 'runtimes/php'
