unit_tests += ['unwind/address_space', 'unwind/infer']
