sources += files(
  'analysis.c',
  'filter.c',
  'info.c',
  'lines.c',
  'pattern.c',
  'sandwich.c',
  'selector.c',
  'source_file.c',
  'subject.c',
  'summary.c',
  'table.c',
  'top.c',
  'tree.c',
  'tree_text.c',
)
libraries += dependency('libpcre2-8')
