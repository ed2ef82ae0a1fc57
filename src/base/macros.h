/* Small language helpers that every layer uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/banned.h"

#define MUST_USE __attribute__((warn_unused_result))
#define PRINTF_LIKE(text, first) __attribute__((format(printf, text, first)))
#define UNUSED __attribute__((unused))
#define LIKELY(x) __builtin_expect(!!(x), 1)
#define UNLIKELY(x) __builtin_expect(!!(x), 0)

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
/* These evaluate an argument twice. */
#undef MIN
#undef MAX
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
/* -1, 0 or 1, for qsort. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#define KiB(n) ((uint64_t)(n) << 10)
#define MiB(n) ((uint64_t)(n) << 20)

/* Calls `function(&variable)` when the variable leaves its scope. */
#define CLEANUP(function) __attribute__((cleanup(function)))

/* Defines `function##p`, which lets a pointer made by `create` be declared with CLEANUP. */
#define DEFINE_POINTER_CLEANUP(type, function)     \
    static inline void function##p(type **pointer) \
    {                                              \
        if (*pointer)                              \
            function(*pointer);                    \
    }

/* Takes a pointer out of a CLEANUP variable, which then has nothing to free. */
#define MOVE(pointer)                   \
    ({                                  \
        __auto_type moved_ = (pointer); \
        (pointer) = NULL;               \
        moved_;                         \
    })
