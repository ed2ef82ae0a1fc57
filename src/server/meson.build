sources += files(
  'guard.c',
  'http.c',
  'ingest.c',
  'keys_file.c',
  'listings.c',
  'loopback.c',
  'metrics.c',
  'page.c',
  'query.c',
  'rate_limit.c',
  'routes.c',
  'server.c',
  'tls.c',
)
libraries += [dependency('libmicrohttpd')]
