sources += files(
  'folded.c',
  'format.c',
  'html.c',
  'pprof.c',
  'pprof_read.c',
  'pprof_write.c',
  'reader.c',
)
