sources += files(
  'agent.c',
  'backlog.c',
  'cgroup.c',
  'environment.c',
)
