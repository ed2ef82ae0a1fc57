sources += files(
  'agent.c',
  'backlog.c',
  'environment.c',
)
