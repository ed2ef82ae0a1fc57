sources += files(
  'ask.c',
  'export.c',
  'options.c',
  'serve.c',
  'serve_options.c',
  'sources.c',
  'top.c',
  'tree.c',
)
