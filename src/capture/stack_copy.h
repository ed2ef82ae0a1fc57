/* Copies the live stack of a thread that is not running, from user space. */
#pragma once

#include "base/strbuf.h"
#include "base/vector.h"
#include "capture/snapshot.h"
#include "capture/stack_request.h"

/* `{0}` is an empty one. It may hold secrets: see capture/snapshot.h. */
struct stack_copy {
    struct strbuf bytes;
    VECTOR(struct memory_copy) pieces;
};

void stack_copy_deinit(struct stack_copy *copy);
/*
 * `snapshot` has the thread's id and registers, which `request` need not. This sets its copies,
 * which last until the next call, and where its goroutine resumes.
 */
void stack_copy_take(struct stack_copy *copy, struct stack_request request,
                     struct snapshot *snapshot);
