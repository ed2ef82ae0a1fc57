unit_tests += ['store/blobs', 'store/store']
