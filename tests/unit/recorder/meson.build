unit_tests += ['recorder/cohorts', 'recorder/replay']
unit_tests += ['recorder/haste']
unit_tests += ['recorder/context']
