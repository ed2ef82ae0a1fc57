sources += files(
  'collector.c',
  'dump.c',
  'jit_names.c',
  'modules.c',
  'namer.c',
  'processes.c',
  'recorder.c',
  'tally.c',
)
