sources += files(
  'cohorts.c',
  'collector.c',
  'dump.c',
  'jit_names.c',
  'labels.c',
  'modules.c',
  'namer.c',
  'processes.c',
  'recorder.c',
  'tally.c',
)
