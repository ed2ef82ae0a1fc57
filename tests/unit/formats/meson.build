unit_tests += 'formats/pprof'
unit_tests += 'formats/folded'
unit_tests += 'formats/every_format'
