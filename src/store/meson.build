sources += files(
  'columns.c',
  'sqlite/blob.c',
  'sqlite/database.c',
  'sqlite/dictionary.c',
  'sqlite/dictionary_cache.c',
  'sqlite/entries.c',
  'sqlite/parts.c',
  'sqlite/reader.c',
  'sqlite/rollup.c',
  'sqlite/schema.c',
  'sqlite/sqlite_store.c',
  'sqlite/writer.c',
  'store.c',
  'totals.c',
)
libraries += [dependency('sqlite3'), dependency('libzstd')]
