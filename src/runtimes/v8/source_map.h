/* Source maps (ECMA-426), which lead from a generated script back to what its author wrote. */
#pragma once

#include "base/error.h"
#include "base/span.h"

struct source_map;

/* Lines and columns count from 0, and columns in UTF-16 units. */
struct source_position {
    const char *file; /* absolute, where the map allows */
    const char *name; /* the identifier that was there; or NULL */
    uint32_t line, column;
};

/*
 * The map that a script names in its last comment, inline or as a file; else SCRIPT.map. `script`
 * is a path or a file: URL, beneath the folder `root`. Sets `map` to NULL if there is none.
 */
MUST_USE struct error *source_map_open(int root, const char *script, struct source_map **map);
/* `path` is the map's own, from which its sources are found. */
MUST_USE struct error *source_map_parse(struct span json, const char *path,
                                        struct source_map **map);
/* Accepts NULL. */
void source_map_destroy(struct source_map *map);
DEFINE_POINTER_CLEANUP(struct source_map, source_map_destroy)
/* The memory that it takes. */
size_t source_map_size(const struct source_map *map);

/* False if that place maps to nothing. The strings are valid as long as the map. */
bool source_map_find(const struct source_map *map, uint32_t line, uint32_t column,
                     struct source_position *position);
