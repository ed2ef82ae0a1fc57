/*
 * The one error convention. A function that can fail returns `struct error *`: NULL on success,
 * else an error that the caller must pass on or destroy. Outputs come last and are untouched, or
 * still safe to free, after a failure. Kinds become exit codes in cli/ and statuses in server/.
 *
 * A message is a lower-case phrase without a full stop. It names the thing, the cause and, where
 * there is one, the fix. It may quote foreign bytes: whoever shows it escapes it.
 */
#pragma once

#include "base/macros.h"

enum error_kind {
    ERROR_USAGE,       /* the call was wrong: a flag, a parameter, a selector */
    ERROR_INPUT,       /* the data is damaged or of an unknown kind */
    ERROR_NOT_FOUND,   /* no such file, process or function */
    ERROR_PERMISSION,  /* not allowed */
    ERROR_TOO_LARGE,   /* over a stated limit */
    ERROR_UNSUPPORTED, /* this kernel, build or version cannot do it */
    ERROR_SYSTEM,      /* the machine failed us; a retry may work */
};

struct error {
    enum error_kind kind;
    char *message;
};

#define RETURNS_ERROR __attribute__((returns_nonnull, warn_unused_result))

RETURNS_ERROR PRINTF_LIKE(2, 3) struct error *error_create(enum error_kind kind, const char *format,
                                                           ...);
/* "MESSAGE: strerror(number)", with the kind that fits the number. */
RETURNS_ERROR PRINTF_LIKE(2, 3) struct error *error_from_errno(int number, const char *format, ...);
/* Puts "CONTEXT: " before the message. Takes `error` and returns it; NULL stays NULL. */
MUST_USE PRINTF_LIKE(2, 3) struct error *error_wrap(struct error *error, const char *format, ...);
/* Accepts NULL. */
void error_destroy(struct error *error);
DEFINE_POINTER_CLEANUP(struct error, error_destroy)

/* Returns the call's error from the enclosing function. */
#define TRY(call)                      \
    do {                               \
        struct error *tried_ = (call); \
        if (UNLIKELY(tried_))          \
            return tried_;             \
    } while (0)
