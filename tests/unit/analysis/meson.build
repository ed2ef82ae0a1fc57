unit_tests += 'analysis/selector'
unit_tests += 'analysis/analysis'
