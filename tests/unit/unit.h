/* What every unit test includes. Tests run in the root of the checkout. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/error.h"

#define TEST(name) static void name(void **state UNUSED)

/* The call must succeed. */
#define assert_ok(call)                      \
    do {                                     \
        struct error *error_ = (call);       \
        if (error_)                          \
            fail_msg("%s", error_->message); \
    } while (0)

/* The call must fail with that kind, and a message that contains `part`. */
#define assert_fails(call, expected_kind, part)                                                \
    do {                                                                                       \
        struct error *error_ = (call);                                                         \
        if (!error_)                                                                           \
            fail_msg("no error; expected \"%s\"", part);                                       \
        else if (error_->kind != (expected_kind) || !strstr(error_->message, part))            \
            fail_msg("error %d \"%s\"; expected \"%s\"", error_->kind, error_->message, part); \
        error_destroy(error_);                                                                 \
    } while (0)

/* Seeded random numbers for property tests. */
static inline uint64_t random_next(uint64_t *seed)
{
    uint64_t value = *seed += 0x9e3779b97f4a7c15;
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
    value = (value ^ value >> 27) * 0x94d049bb133111eb;
    return value ^ value >> 31;
}

static inline uint64_t random_below(uint64_t *seed, uint64_t limit)
{
    return random_next(seed) % limit;
}
