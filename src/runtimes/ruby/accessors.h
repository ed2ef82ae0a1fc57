/*
 * A stripped CRuby has no symbols for the variables that the walker starts from. But it exports
 * small functions that read them, so they are found by following those functions' machine code.
 * Addresses are the binary's own.
 */
#pragma once

#include "binary/binary.h"
#include "runtimes/ruby/layout.h"

struct accessor {
    struct region code; /* the segment that holds it */
    uint64_t start, size;
    bool is_arm64; /* else it is for x86-64 */
};

/* From `rb_current_receiver`. It leaves `stride` alone. */
bool ruby_find_context(struct accessor function, struct ruby_tls *context);
/* From `rb_during_gc`. */
bool ruby_find_gc_flag(struct accessor function, struct ruby_gc_flag *flag);
/* From `rb_id2str`: the address of `ruby_global_symbols.ids`; or 0. */
uint64_t ruby_find_symbol_names(struct accessor function);
/* From `rb_thread_wakeup_alive`: the offset of a thread's `unblock.func`; or 0. */
uint32_t ruby_find_unblock(struct accessor function);
/* From `rb_iseq_eval`: the function that it calls last, which is `rb_vm_exec`; or 0. */
uint64_t ruby_find_last_callee(struct accessor function);
