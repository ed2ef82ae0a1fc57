unit_support += files('profiles.c')
unit_tests += 'profile/merge'
unit_tests += 'profile/call_tree'
unit_tests += 'profile/short_name'
unit_tests += 'profile/timeline'
unit_tests += 'profile/waiting'
