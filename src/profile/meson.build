sources += files(
  'call_tree.c',
  'call_tree_json.c',
  'function_name.c',
  'comparison.c',
  'diff_tree.c',
  'java_name.c',
  'matching.c',
  'measure.c',
  'merge.c',
  'noise.c',
  'profile.c',
  'short_name.c',
)
