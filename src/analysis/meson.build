sources += files(
  'analysis.c',
  'filter.c',
  'pattern.c',
  'selector.c',
  'table.c',
  'top.c',
  'tree.c',
)
libraries += dependency('libpcre2-8')
