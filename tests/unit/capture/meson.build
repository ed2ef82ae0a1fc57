unit_tests += ['capture/host']
unit_tests += ['capture/pace', 'capture/ring']
unit_tests += ['capture/account', 'capture/wait_account']
unit_tests += ['capture/door']
