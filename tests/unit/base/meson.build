unit_tests += []
unit_tests += ['base/safe_open']
unit_libraries += dependency('jansson', required: false) # the oracle for our JSON
unit_tests += 'base/containers'
unit_tests += 'base/text'
unit_tests += 'base/units'
unit_tests += 'base/file'
unit_tests += 'base/wire'
