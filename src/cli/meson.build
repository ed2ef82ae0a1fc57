sources += files(
  'ask.c',
  'export.c',
  'options.c',
  'sources.c',
  'top.c',
  'tree.c',
)
