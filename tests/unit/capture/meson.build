unit_tests += ['capture/host']
unit_tests += ['capture/pace']
unit_tests += ['capture/account']
