sources += files(
  'agent.c',
  'cgroup.c',
  'environment.c',
  'notices.c',
  'outbox.c',
  'outbox_targets.c',
  'pacing.c',
  'spool.c',
  'spool_folder.c',
  'spool_format.c',
)
