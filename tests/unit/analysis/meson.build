unit_tests += 'analysis/selector'
unit_tests += 'analysis/analysis'
unit_tests += 'analysis/running_top'
