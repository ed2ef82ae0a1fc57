sources += files('hosts.c', 'layout.c', 'machinery.c', 'names.c', 'python.c', 'walker.c')
walkers += 'python'
