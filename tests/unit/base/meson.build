unit_tests += []
unit_tests += ['base/safe_open']
