sources += files(
  'agent.c',
  'environment.c',
)
