# Built only by `make test`, so a plain build needs no test library.
cmocka = dependency('cmocka', required: false)
if not cmocka.found()
  subdir_done()
endif

# Each folder adds 'FOLDER/NAME' for its NAME_test.c. It may add shared code and libraries too.
unit_tests = []
unit_support = files()
unit_libraries = [core, cmocka]
foreach layer : ['base', 'profile', 'formats', 'analysis', 'binary', 'capture', 'unwind',
                 'runtimes', 'recorder', 'store', 'agent', 'mcp', 'server', 'cli', 'shims']
  subdir(layer)
endforeach

if unit_support.length() > 0
  unit_libraries += declare_dependency(
    link_with: static_library('unit_support', unit_support, dependencies: unit_libraries,
                              build_by_default: false))
endif

foreach name : unit_tests
  test(name,
       executable(name.underscorify() + '_test', name + '_test.c', dependencies: unit_libraries,
                  build_by_default: false),
       workdir: meson.project_source_root(), timeout: 120)
endforeach
