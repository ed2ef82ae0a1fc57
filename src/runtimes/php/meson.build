sources += files('jit.c', 'names.c', 'php.c', 'place.c', 'walker.c')
walkers += 'php'
