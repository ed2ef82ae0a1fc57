/* The memory that the kernel holds for BPF. */
#pragma once

#include "base/macros.h"

struct bpf_object;

/*
 * The bytes of a loaded object's programs and maps, as the kernel counts them. Maps that we map are
 * left out, since they are in our resident memory.
 */
size_t footprint_of(const struct bpf_object *object);
