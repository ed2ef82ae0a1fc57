sources += files(
  'binary.c',
  'debug_file.c',
  'debuginfod.c',
  'go_table.c',
  'inflate.c',
)
libraries += [
  dependency('libdeflate'),
  dependency('liblzma'),
  dependency('libzstd'),
  # Only its header: the library is loaded when it is first needed.
  dependency('libdebuginfod').partial_dependency(compile_args: true, includes: true),
  cc.find_library('dl'),
]
