unit_tests += ['store/blobs', 'store/store']
unit_tests += ['store/faults']
