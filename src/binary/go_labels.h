/* Where a Go program's goroutines keep their pprof labels. It needs no symbols. */
#pragma once

#include "binary/go_table.h"

struct go_labels {
    uint32_t offset; /* of the pointer in `runtime.g`; 0 if the program can set none */
    bool is_slice;   /* from Go 1.24 on; before that they are a map */
};

struct go_labels go_find_labels(struct binary *binary, const struct go_table *table);
