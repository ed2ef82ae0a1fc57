/*
 * The names of one module's sites. Each is looked up once and remembered, so that the tables which
 * gave it, which are far larger, can be let go. For one thread at a time.
 */
#pragma once

#include "binary/symbolizer.h"
#include "unwind/module.h"

/* Set `binary`, which is borrowed, and leave the rest zero. */
struct native_names {
    struct binary *binary;
    bool symbols_only;             /* set it to have no more DWARF read */
    struct symbolizer *symbolizer; /* NULL while no tables are loaded */
    uint64_t lookups;              /* that needed the tables */

    struct map frames, symbols; /* by address */
    struct arena memory;
    struct interner strings;
};

struct source_frame_list {
    size_t count;
    struct source_frame items[];
};

/* Forgets the names too. Leaves it usable. */
void native_names_deinit(struct native_names *names);
/* Frees the tables, and what was inflated for them. They are loaded again if need be. */
void native_names_unload(struct native_names *names);

/* As symbolizer_lookup and symbolizer_symbol. The results last until the deinit. */
const struct source_frame_list *native_names_frames(struct native_names *names,
                                                    const struct site *site);
const char *native_names_symbol(struct native_names *names, const struct site *site);
