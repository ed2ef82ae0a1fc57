sources += files(
  'agent.c',
  'service.c',
)
