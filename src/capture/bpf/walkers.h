/* Loads walkers into the kernel as they are needed, and keeps the tables that they read. */
#pragma once

#include "base/error.h"
#include "base/interner.h"
#include "capture/bpf/wire.h"
#include "capture/walker_type.h"

struct bpf_object;

struct walkers {
    /* Set these two, and leave the rest zero. */
    struct bpf_object *sampler; /* borrowed */
    bool for_waits_too;
    const struct walker_type *types[WIRE_PROGRAMS];
    struct bpf_object *objects[WIRE_PROGRAMS]; /* NULL if the kernel refused it */
    struct bpf_object *wait_objects[WIRE_PROGRAMS];
    struct interner layouts;
    struct wire_walker_tables *tables;
    int tables_map;
    size_t bytes; /* of `objects`; see footprint_of */
};

void walkers_deinit(struct walkers *walkers);
/* Sets the walker's fields of `target`. */
MUST_USE struct error *walkers_prepare(struct walkers *walkers, const struct walker_setup *setup,
                                       struct wire_target *target);
/* The reverse. Its type is NULL if the target has no walker. */
struct walker_setup walkers_recall(const struct walkers *walkers, const struct wire_target *target);
/* See `set_known` of struct sampler_type. */
void walkers_set_known(struct walkers *walkers, uint64_t code);
