/* What capture/walker.h needs in user space. Include that, not this. */
#pragma once

#include "capture/walker_type.h"

#define WALKER_INLINE static inline
#define WALKER_FUNCTION UNUSED static
#define WALKER_LOOP
#define WALKER_OPAQUE(variable) (void)(variable)

struct walker_host {
    struct target_view view; /* which may have no cache */
    const struct known_code *known;
    struct strbuf *report;
};

static inline struct walker_host *walker_host(const struct walker *walker)
{
    return (struct walker_host *)(uintptr_t)walker->host[0]; /* NOLINT(*-no-int-to-ptr) */
}

static inline bool walker_read(struct walker *walker, void *to, __u32 size, __u64 address)
{
    struct target_view *view = &walker_host(walker)->view;
    return view->cache ? view_read(view, address, to, size)
                       : target_read(view->pid, address, to, size);
}

static inline __u64 walker_word_at(const __u8 *bytes)
{
    __u64 word;
    memcpy(&word, bytes, sizeof(word));
    return word;
}

static inline __u64 walker_thread(const struct walker *walker)
{
    return walker_host(walker)->view.pid;
}

#define walker_is_known(code) \
    (walker_host(walker)->known && known_code_has(walker_host(walker)->known, code))

static inline void walker_flush(struct walker *walker)
{
    strbuf_add(walker_host(walker)->report, walker->buffer, walker->used);
    walker->sent += walker->used;
    walker->used = 0;
}
