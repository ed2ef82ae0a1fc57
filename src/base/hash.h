/*
 * Hashes for tables in memory. They are seeded afresh in each process, so that an upload cannot be
 * built to collide: never store one, and never let a table's order reach any output.
 */
#pragma once

#include "base/macros.h"

extern uint64_t hash_seed;

static inline uint64_t hash_fold(uint64_t a, uint64_t b)
{
    unsigned __int128 product = (unsigned __int128)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static inline uint64_t hash_u64(uint64_t value)
{
    return hash_fold(hash_fold(value ^ hash_seed, 0x9e3779b97f4a7c15), 0xd1342543de82ef95);
}

uint64_t hash_bytes(const void *bytes, size_t length);
