project(
  'smolder', 'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>= 0.61',
  default_options: ['c_std=gnu17', 'warning_level=2', 'werror=true', 'buildtype=debugoptimized',
                    'b_pie=true'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DSMOLDER_VERSION="@0@"'.format(meson.project_version()),
  '-Wshadow', '-Wvla', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wformat-security',
  '-Wno-missing-field-initializers',
  '-fstack-protector-strong',
  language: 'c',
)
if host_machine.cpu_family() == 'aarch64'
  # The same results as on x86-64: here char would be unsigned, and arithmetic fused.
  add_project_arguments('-fsigned-char', '-ffp-contract=off', language: 'c')
endif
add_project_link_arguments('-Wl,-z,relro,-z,now', '-Wl,--build-id', language: 'c')

includes = include_directories('src')

# Each layer adds its files and its libraries to these.
sources = []
libraries = [dependency('threads'), cc.find_library('m')]

subdir('web')

# A layer may include only those before it; scripts/check-layers holds the sources to this order.
subdir('src/base')
subdir('src/profile')
subdir('src/formats')
reader_sources = sources
subdir('src/analysis')
subdir('src/binary')
subdir('src/capture')
subdir('src/unwind')
subdir('src/runtimes')
subdir('src/recorder')
subdir('src/store')
subdir('src/query')
subdir('src/client')
subdir('src/agent')
subdir('src/mcp')
subdir('src/server')
subdir('src/cli')

archive = static_library('smolder', sources, include_directories: includes, dependencies: libraries)
core = declare_dependency(
  link_with: archive,
  include_directories: includes,
  dependencies: libraries,
)
smolder = executable('smolder', 'src/cli/main.c', dependencies: core, install: true)

subdir('shims')
subdir('examples/checkout')
subdir('tests/unit')

if get_option('fuzz')
  executable('reader_fuzz', 'tests/fuzz/reader_fuzz.c', link_args: '-fsanitize=fuzzer',
             dependencies: libraries, include_directories: includes, sources: reader_sources)
  executable('spool_fuzz', 'tests/fuzz/spool_fuzz.c', 'src/agent/spool_format.c',
             link_args: '-fsanitize=fuzzer', dependencies: libraries,
             include_directories: includes, objects: archive.extract_objects(reader_sources))
  executable('markers_fuzz', 'tests/fuzz/markers_fuzz.c', 'src/capture/shim/marker_reader.c',
             link_args: '-fsanitize=fuzzer', dependencies: libraries,
             include_directories: includes, objects: archive.extract_objects(reader_sources))
  # Only the layers that it needs, since clang 14 crashes on capture's sources under these flags.
  mcp_sources = []
  foreach source : sources
    if '@0@'.format(source).split('/').get(1, '') in ['base', 'profile', 'formats', 'analysis',
                                                      'store', 'query', 'client', 'mcp']
      mcp_sources += source
    endif
  endforeach
  executable('mcp_fuzz', 'tests/fuzz/mcp_fuzz.c', link_args: '-fsanitize=fuzzer',
             dependencies: libraries, include_directories: includes,
             objects: archive.extract_objects(mcp_sources))
endif
