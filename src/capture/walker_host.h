/* What capture/walker.h needs in user space. Include that, not this. */
#pragma once

#include "base/strbuf.h"
#include "capture/target_memory.h"

#define WALKER_INLINE static inline
#define WALKER_FUNCTION UNUSED static
#define WALKER_LOOP
#define WALKER_OPAQUE(variable) (void)(variable)

enum {
    WALKER_HOST_PID,
    WALKER_HOST_REPORT,
};

static inline bool walker_read(struct walker *walker, void *to, __u32 size, __u64 address)
{
    return target_read((uint32_t)walker->host[WALKER_HOST_PID], address, to, size);
}

static inline __u64 walker_word_at(const __u8 *bytes)
{
    __u64 word;
    memcpy(&word, bytes, sizeof(word));
    return word;
}

static inline __u64 walker_thread(const struct walker *walker)
{
    return walker->host[WALKER_HOST_PID];
}

static inline bool walker_is_known(__u64 code UNUSED)
{
    return false;
}

static inline void walker_flush(struct walker *walker)
{
    strbuf_add((struct strbuf *)(uintptr_t)walker->host[WALKER_HOST_REPORT], walker->buffer,
               walker->used);
    walker->sent += walker->used;
    walker->used = 0;
}
