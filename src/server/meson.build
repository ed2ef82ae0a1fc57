sources += files(
  'http.c',
  'ingest.c',
  'listings.c',
  'loopback.c',
  'page.c',
  'query.c',
  'rate_limit.c',
  'routes.c',
  'server.c',
)
libraries += [dependency('libmicrohttpd')]
