sources += files(
  'channel.c',
  'door.c',
  'marker_reader.c',
  'search.c',
)
