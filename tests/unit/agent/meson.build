unit_tests += ['agent/environment']
unit_tests += ['agent/cgroup', 'agent/container', 'agent/place', 'agent/pods', 'agent/rules',
               'agent/script']
unit_tests += ['agent/notices', 'agent/outbox', 'agent/pacing', 'agent/spool', 'agent/spool_faults',
               'agent/spool_format']
unit_tests += ['agent/budget', 'agent/privileges']
