sources += files(
  'overview.c',
  'series_run.c',
  'version_checks.c',
  'versions.c',
)
