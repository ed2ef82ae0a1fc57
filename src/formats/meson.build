sources += files(
  'folded.c',
  'format.c',
  'html.c',
  'jfr.c',
  'jfr_chunk.c',
  'pprof.c',
  'pprof_read.c',
  'pprof_write.c',
  'reader.c',
)
