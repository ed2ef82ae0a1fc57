unit_tests += ['runtimes/python', 'runtimes/source_map', 'runtimes/walker']
unit_tests += ['runtimes/dotnet', 'runtimes/dotnet_images']
unit_tests += 'runtimes/php'
unit_tests += 'runtimes/ruby'
unit_tests += 'runtimes/hotspot'
unit_tests += 'runtimes/v8'
unit_tests += 'runtimes/survey'
