sources += files('arm64.c', 'code.c', 'collections.c', 'copies.c', 'functions.c', 'heap.c',
                 'script_maps.c', 'shape.c', 'sites.c', 'source_map.c', 'step.c', 'tables.c',
                 'translations.c', 'v8.c', 'walker.c')
walkers += 'v8'
