sources += files(
  'analyses.c',
  'arguments.c',
  'budget.c',
  'call.c',
  'comparisons.c',
  'emptiness.c',
  'labels.c',
  'link.c',
  'samples.c',
  'series.c',
  'services.c',
  'tools.c',
)
