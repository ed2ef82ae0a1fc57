/* The machine code that was compiled into an image ahead of time. Addresses count from its base. */
#pragma once

#include "runtimes/dotnet/lines.h"

/* A method's main body, or one of the funclets after it, which hold its exception handlers. */
struct runtime_function {
    uint32_t begin, end, unwind_info;
};

struct ready_to_run {
    struct extent functions, handlers, debug_info;
    struct extent image;
    uint16_t version;
};

/* False if the header is damaged. */
bool ready_to_run_read(struct extent image, uint64_t header, struct ready_to_run *code);

enum ready_to_run_find {
    READY_TO_RUN_METHOD,
    READY_TO_RUN_THUNK, /* between the methods */
    READY_TO_RUN_DAMAGED,
};

/* The runtime functions of the method that holds `address`. */
enum ready_to_run_find ready_to_run_find_method(const struct ready_to_run *code, uint32_t address,
                                                uint32_t *first, uint32_t *count);
/* Its bytes are empty if the method whose first function that is has none. */
struct bounds ready_to_run_find_bounds(const struct ready_to_run *code, uint32_t function);
