sources += files('assemblies.c', 'code.c', 'dotnet.c', 'events.c', 'extent.c', 'frame_rules.c',
                 'layout.c', 'lines.c', 'metadata.c', 'pe.c', 'ready_to_run.c', 'step.c', 'tiers.c')
