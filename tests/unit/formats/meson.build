unit_tests += 'formats/pprof'
unit_tests += 'formats/folded'
