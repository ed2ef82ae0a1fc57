/* The host of capture/context_reader.h in BPF: copies the current thread's context to the ring. */
#pragma once

#include "capture/bpf/stacks.bpf.h"

/* Keeps the compiler from reasoning away a bound that the verifier needs to see. */
#define STACK_OPAQUE(variable) __asm__ volatile("" : "+r"(variable))
#define context_request(reading) ((struct stack_request *)0)

#include "capture/context_reader.h"

__noinline __u64 find_context(const struct context_place *place, __u64 thread_pointer,
                              const struct wire_sample *sample)
{
    if (!place || !place->model || !sample)
        return 0;
    return context_find(0, place, thread_pointer, sample->registers[ARCH_GOROUTINE_REGISTER],
                        sample->registers[ARCH_SP]);
}

/* For the current task, whose setup is not empty. Returns how many chunks it added. */
__noinline int copy_context(const struct context_setup *setup, struct wire_sample *sample)
{
    _Static_assert(CONTEXT_PLACES == 2, "each is tried below");
    if (!setup || !sample || !(sample->flags & WIRE_HAS_USER))
        return 0;
    __u64 thread_pointer = arch_thread_pointer(bpf_get_current_task_btf());
    const struct context_place *place = setup->places;
    __u64 address = find_context(place, thread_pointer, sample);
    if (!address)
        address = find_context(++place, thread_pointer, sample);
    struct wire_chunk *chunk;
    struct context_reading *reading;
    if (address) {
        chunk = bpf_ringbuf_reserve(&ring, sizeof(*chunk) + sizeof(*reading), 0);
        if (!chunk)
            return 0;
        reading = (void *)chunk->data;
        reading->head = (struct context_head){0, context_token(setup), .model = place->model};
        context_copy(reading, address);
        sample->flags |= WIRE_HAS_CONTEXT;
        submit_chunk(chunk, WIRE_CONTEXT, sizeof(reading->head) + reading->head.size);
        return 1;
    }
    chunk = bpf_ringbuf_reserve(&ring, sizeof(*chunk) + sizeof(reading->head), 0);
    if (!chunk)
        return 0;
    reading = (void *)chunk->data;
    reading->head = (struct context_head){0, context_token(setup)};
    submit_chunk(chunk, WIRE_CONTEXT, sizeof(reading->head));
    return 1;
}
