/*
 * Turns a Firefox profile's stack indexes into our stacks, through its tables of stacks, frames,
 * functions and strings. Each thread has its own tables, or in later versions shares some or all.
 * Only what a sample refers to is added to the profile: most strings belong to markers.
 */
#pragma once

#include "formats/firefox_frames.h"
#include "formats/firefox_table.h"
#include "formats/reader.h"

/* Where the tables are, in a thread or in `shared`; 0 for those that it lacks. */
struct firefox_tables {
    size_t strings, stacks, frames, functions, resources, sources, source_locations, libraries;
};

/* Passes over the object. */
void firefox_tables_locate(struct json_reader *json, struct firefox_tables *tables);

struct firefox_stacks;

/*
 * Reads the tables. `shared`, which may be NULL, lends its strings and sources if these tables
 * have none, and `libraries` serves likewise; both must outlive the result. Faults go to the
 * source's JSON reader.
 */
struct firefox_stacks *firefox_stacks_create(struct reader *reader, struct firefox_source *source,
                                             const struct firefox_tables *tables, int64_t version,
                                             struct firefox_stacks *shared,
                                             const firefox_libraries *libraries);
/* Accepts NULL. */
void firefox_stacks_destroy(struct firefox_stacks *stacks);
DEFINE_POINTER_CLEANUP(struct firefox_stacks, firefox_stacks_destroy)

/* FIREFOX_NONE gives the empty stack. */
MUST_USE struct error *firefox_stacks_resolve(struct firefox_stacks *stacks, size_t index,
                                              uint32_t *stack);
/* How many of the frames that were resolved have an address but no name. */
size_t firefox_stacks_count_unnamed(const struct firefox_stacks *stacks);
