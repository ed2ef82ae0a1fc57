unit_tests += ['recorder/cohorts', 'recorder/replay']
