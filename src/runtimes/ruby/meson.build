sources += files('accessors.c', 'describe.c', 'jit.c', 'place.c', 'ruby.c', 'waits.c', 'walker.c')
walkers += 'ruby'
