sources += files('events.c', 'hosts.c', 'layout.c', 'machinery.c', 'names.c', 'python.c', 'walker.c')
walkers += 'python'
