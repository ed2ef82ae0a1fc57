sources += files(
  'call_tree.c',
  'call_tree_json.c',
  'function_name.c',
  'measure.c',
  'merge.c',
  'profile.c',
)
