/* Copies the live stack of a thread that is not running, from user space. */
#pragma once

#include "base/strbuf.h"
#include "base/vector.h"
#include "capture/context.h"
#include "capture/snapshot.h"
#include "capture/stack_request.h"

/* `{0}` is an empty one. It may hold secrets: see capture/snapshot.h. */
struct stack_copy {
    struct strbuf bytes;
    VECTOR(struct memory_copy) pieces;
    struct context_reading context;
    struct stack_request *request; /* while that is being read */
};

void stack_copy_deinit(struct stack_copy *copy);
/*
 * `snapshot` has the thread's id and registers, which `request` need not. This sets its copies,
 * which last until the next call, and where its goroutine resumes.
 */
void stack_copy_take(struct stack_copy *copy, struct stack_request request,
                     struct snapshot *snapshot);
/* Likewise sets its `context`, if the setup has a place. */
void stack_copy_take_context(struct stack_copy *copy, const struct context_setup *setup,
                             uint64_t thread_pointer, struct snapshot *snapshot);
