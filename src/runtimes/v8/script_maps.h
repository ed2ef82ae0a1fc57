/* The source maps of one process's scripts. Its threads each load a script, but share its map. */
#pragma once

#include "base/map.h"
#include "runtimes/runtime.h"
#include "runtimes/v8/source_map.h"

/* `{0}` is an empty one. */
struct script_maps {
    struct map maps; /* or NULL, by path and fingerprint */
    size_t size;
    bool has_warned;
};

/* Leaves it empty and usable. */
void script_maps_clear(struct script_maps *maps);

/* Adds a character. Only ASCII counts, so that a file and a string agree without decoding. */
static inline uint64_t script_fingerprint(uint64_t fingerprint, unsigned character)
{
    return character < 0x80 ? (fingerprint + character + 1) * 0x100000001b3 : fingerprint;
}

/*
 * The map of the script at `path`, if that file is still the one that was loaded; else NULL. Valid
 * until the maps are cleared.
 */
const struct source_map *script_maps_find(struct script_maps *maps,
                                          const struct runtime_process *process, const char *path,
                                          uint64_t fingerprint);
