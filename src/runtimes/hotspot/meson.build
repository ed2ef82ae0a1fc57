sources += files('code.c', 'encoding.c', 'follow.c', 'hotspot.c', 'jvm.c', 'layout.c', 'method.c',
                 'scopes.c', 'spot.c')
