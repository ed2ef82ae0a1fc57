/* What capture/walker.h needs in BPF. Include that, not this. */
#pragma once

#include "capture/bpf/tick.bpf.h"

#define WALKER_INLINE __attribute__((unused)) static __always_inline
#define WALKER_FUNCTION __noinline
#define WALKER_LOOP _Pragma("nounroll")
/* Keeps the compiler from reasoning away a bound that the verifier needs to see. */
#define WALKER_OPAQUE(variable) __asm__ volatile("" : "+r"(variable))

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(struct wire_walker_tables));
} tables SEC(".maps");

WALKER_INLINE bool walker_read(struct walker *walker __attribute__((unused)), void *to, __u32 size,
                               __u64 address)
{
    /* A read that faults costs a microsecond, and null pointers are common. */
    return address > 0xffff && !bpf_probe_read_user(to, size, (void *)address);
}

WALKER_INLINE __u64 walker_word_at(const __u8 *bytes)
{
    return *(const __u64 *)bytes;
}

WALKER_INLINE __u64 walker_thread(const struct walker *walker __attribute__((unused)))
{
    return bpf_get_current_pid_tgid();
}

WALKER_INLINE bool walker_is_known(__u64 code)
{
    const struct wire_walker_tables *shared = value_of(&tables);
    __u32 slot = wire_known_slot(code);
    return shared && (shared->known[slot] == code || shared->known[slot + 1] == code);
}

WALKER_INLINE void walker_flush(struct walker *walker)
{
    __u64 size = walker->used;
    WALKER_OPAQUE(size);
    struct wire_chunk *chunk = (void *)walker->envelope;
    chunk->header = (struct wire_header){WIRE_REPORT, bpf_get_smp_processor_id(), size};
    chunk->address = walker->sent;
    if (size > sizeof(walker->buffer) ||
        bpf_ringbuf_output(&ring, chunk, sizeof(*chunk) + size, BPF_RB_NO_WAKEUP))
        walker->dropped = true;
    walker->sent += size;
    walker->used = 0;
}
