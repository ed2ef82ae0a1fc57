/* Finds the channels of a running process, through /proc. */
#pragma once

#include "base/vector.h"

enum {
    SHIM_MAX_CHANNELS = 8, /* of one process */
};

struct found_channel {
    uint64_t inode;
    uint64_t start, end; /* of its mapping */
};

/* Returns how many it has mapped, up to SHIM_MAX_CHANNELS. */
size_t shim_search(int proc, uint32_t pid, struct found_channel *found);
/* An O_PATH descriptor; or -1, as when we are not root and the process has closed its own. */
int shim_search_open(int proc, uint32_t pid, const struct found_channel *found);
