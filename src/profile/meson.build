sources += files(
  'call_tree.c',
  'measure.c',
  'merge.c',
  'profile.c',
)
