sources += files(
  'client.c',
  'transfer.c',
)
# Only the headers: transfer.c loads the library when it is first needed.
libraries += [dependency('libcurl').partial_dependency(compile_args: true, includes: true),
              cc.find_library('dl', required: false)]
