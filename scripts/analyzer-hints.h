/*
 * scripts/lint includes this before each file of src/. Clang's analyzer ignores returns_nonnull, so
 * without it every `return error_create(...)` looks like a success that left its outputs unset.
 */
#pragma once

#include "base/error.h"

static inline struct error *analyzer_nonnull(struct error *error)
{
    if (!error)
        __builtin_unreachable();
    return error;
}

#define error_create(...) analyzer_nonnull(error_create(__VA_ARGS__))
#define error_from_errno(...) analyzer_nonnull(error_from_errno(__VA_ARGS__))
#define error_wrap(cause, ...)                                             \
    ({                                                                     \
        struct error *cause_ = (cause);                                    \
        cause_ ? analyzer_nonnull(error_wrap(cause_, __VA_ARGS__)) : NULL; \
    })
