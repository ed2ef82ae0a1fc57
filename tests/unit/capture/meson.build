unit_tests += ['capture/host']
unit_tests += ['capture/pace', 'capture/ring']
unit_tests += ['capture/account']
unit_tests += ['capture/door']
