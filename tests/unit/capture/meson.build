unit_tests += ['capture/host']
