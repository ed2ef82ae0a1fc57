sources += files(
  'cohorts.c',
  'collector.c',
  'dump.c',
  'jit_names.c',
  'labels.c',
  'modules.c',
  'name_cache.c',
  'namer.c',
  'native_names.c',
  'processes.c',
  'recorder.c',
  'tally.c',
)
