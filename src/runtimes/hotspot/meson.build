sources += files('chunk_layout.c', 'chunks.c', 'code.c', 'encoding.c', 'events.c', 'follow.c',
                 'hotspot.c', 'jvm.c', 'layout.c', 'method.c', 'scopes.c', 'spot.c', 'walker.c')
walkers += 'hotspot'
