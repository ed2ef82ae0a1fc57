sources += files(
  'chart.c',
  'fleet.c',
  'id_search.c',
  'listing_text.c',
  'listings.c',
  'overview.c',
  'question.c',
  'scope.c',
  'series_run.c',
  'version_checks.c',
  'versions.c',
  'volume.c',
)
