/* The code that V8 has generated for JavaScript functions. */
#pragma once

#include "runtimes/v8/functions.h"
#include "runtimes/v8/shape.h"
#include "runtimes/v8/tables.h"

enum {
    V8_FINGERPRINT_SIZE = 64,
};

/* It holds from `offset` in the instructions, up to the next one's. */
struct v8_code_entry {
    uint32_t offset;
    uint32_t line;    /* in Sparkplug's code, an offset in the bytecode */
    int32_t inlining; /* or -1 */
};

struct v8_inlining {
    const struct v8_function *function; /* NULL if it could not be read */
    uint32_t call_line;
    int32_t caller; /* an earlier inlining; or -1 */
};

/* It is valid until other code is next looked for. */
struct v8_code {
    uint64_t start, end;
    uint64_t object;
    enum code_tier tier; /* TIER_NONE if it is no function's */
    /* Sparkplug's code does not say, so for that it is the first that was seen to run it. */
    const struct v8_function *function;
    uint64_t bytecode; /* if it is Sparkplug's */
    VECTOR(struct v8_code_entry) entries;
    VECTOR(struct v8_inlining) inlinings;
    v8_exit_vector exits;
    struct map shapes; /* by offset */

    char fingerprint[V8_FINGERPRINT_SIZE]; /* its header, and its first instructions */
    uint64_t epoch;                        /* one in which it is known to be there; or 0 */
};

static inline bool v8_code_is_optimized(const struct v8_code *code)
{
    return code && (code->tier == TIER_MAGLEV || code->tier == TIER_TURBOFAN);
}

/*
 * The code at `address`; or NULL. `function` is the one that the frame was running, if that is
 * known. Code that was read earlier is used only if it is still there, or was that function's.
 */
struct v8_code *v8_find_code(const struct v8_reader *reader, uint64_t address,
                             const struct v8_function *function);
/* NULL if the address comes before the first entry. */
const struct v8_code_entry *v8_code_entry_at(const struct v8_code *code, uint64_t address);
/* Where a return to `address` went before the deoptimizer diverted it, if it did. */
uint64_t v8_code_undivert(const struct v8_code *code, uint64_t address);
/* `code` may be NULL. */
struct v8_shape v8_code_shape(const struct v8_reader *reader, struct v8_code *code, uint64_t pc);

void v8_forget_codes(struct v8_process *known);
