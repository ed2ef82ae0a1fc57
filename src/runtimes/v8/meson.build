sources += files('code.c', 'functions.c', 'heap.c', 'shape.c', 'source_map.c', 'step.c', 'tables.c',
                 'v8.c', 'walker.c')
walkers += 'v8'
