/* What capture/stack_choice.h goes by. For BPF and user space alike. */
#pragma once

#include <linux/types.h>

#include "capture/arch.h"

enum {
    STACK_MAX_COPY = 768 << 10, /* from one stack */
    STACK_MAX_LINKS = 4096,     /* frame pointers followed beyond a copy */
};

/* What the kernel knows of where a thread's stacks are. */
struct stack_facts {
    __u64 thread_pointer;
    __u64 main_top, main_pages;       /* of the process's first stack, in ARCH_PAGE_SIZE */
    __u64 signal_bottom, signal_size; /* of the thread's alternate stack */
    __u64 is_main_thread;
};

/* What a walker saw of the stack; see struct walker. */
struct stack_hint {
    __u64 top, resume;
};

struct stack_request {
    __u64 sp, fp;
    __u64 goroutine; /* what ARCH_GOROUTINE_REGISTER holds, if there is one */
    __s64 goroutine_slot;
    struct stack_hint hint;
    struct stack_facts facts;
    __u64 resume_pc, resume_sp, resume_link; /* outputs */
};
