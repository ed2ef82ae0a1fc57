#include "capture/target_memory.h"

#include <sys/uio.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/hash.h"

enum {
    LINE_SIZE = 1024, /* divides a page, so a line can be read whole or not at all */
    LINES = 1024,
};

struct cached_line {
    uint64_t address;
    int64_t time; /* from before it was read */
    uint32_t pid;
    bool readable;
    char bytes[LINE_SIZE];
};

bool target_read(uint32_t pid, uint64_t address, void *to, size_t size)
{
    struct iovec ours = {to, size};
    struct iovec theirs = {(void *)(uintptr_t)address, size}; /* NOLINT(*-no-int-to-ptr) */
    return !size || process_vm_readv((pid_t)pid, &ours, 1, &theirs, 1, 0) == (ssize_t)size;
}

size_t target_gather(uint32_t pid, const uint64_t *addresses, size_t count, void *to, size_t size)
{
    struct iovec theirs[TARGET_MAX_GATHERED];
    count = MIN(count, ARRAY_SIZE(theirs));
    for (size_t i = 0; i < count; i++)
        theirs[i] = (struct iovec){(void *)(uintptr_t)addresses[i], size}; /* NOLINT(*-to-ptr) */
    struct iovec ours = {to, count * size};
    ssize_t read = process_vm_readv((pid_t)pid, &ours, 1, theirs, count, 0);
    return read > 0 ? (size_t)read / size : 0;
}

void target_cache_deinit(struct target_cache *cache)
{
    free(MOVE(cache->lines));
}

static const struct cached_line *find_line(struct target_view *view, uint64_t address)
{
    if (!view->cache->lines)
        view->cache->lines = xcalloc(LINES, sizeof(struct cached_line));
    struct cached_line *line = &view->cache->lines[hash_u64(address + view->pid) % LINES];
    if (line->address != address || line->pid != view->pid || line->time < view->since) {
        line->address = address;
        line->pid = view->pid;
        line->time = clock_monotonic();
        line->readable = target_read(view->pid, address, line->bytes, LINE_SIZE);
    }
    return line->readable ? line : NULL;
}

static bool read_lines(struct target_view *view, uint64_t address, char *to, size_t size)
{
    while (size) {
        size_t offset = address % LINE_SIZE;
        size_t part = MIN(size, LINE_SIZE - offset);
        const struct cached_line *line = find_line(view, address - offset);
        if (!line)
            return false;
        memcpy(to, line->bytes + offset, part);
        to += part;
        address += part;
        size -= part;
    }
    return true;
}

bool view_read(struct target_view *view, uint64_t address, void *to, size_t size)
{
    if (size > LINE_SIZE ? target_read(view->pid, address, to, size)
                         : read_lines(view, address, to, size))
        return true;
    memset(to, 0, size);
    view->failed = true;
    return false;
}

uint64_t view_uint(struct target_view *view, uint64_t address, size_t size)
{
    uint64_t value = 0;
    view_read(view, address, &value, MIN(size, sizeof(value)));
    return value;
}

bool view_add(struct target_view *view, uint64_t address, size_t size, struct strbuf *out)
{
    bool read = view_read(view, address, strbuf_reserve(out, size), size);
    strbuf_set_length(out, out->length + (read ? size : 0));
    return read;
}

bool view_add_string(struct target_view *view, uint64_t address, size_t limit, struct strbuf *out)
{
    size_t start = out->length;
    while (out->length - start <= limit) {
        size_t from = out->length;
        size_t part = LINE_SIZE - address % LINE_SIZE;
        if (!view_add(view, address, part, out))
            break;
        size_t end = from + strnlen(out->data + from, part);
        if (end < out->length && end - start <= limit) {
            strbuf_set_length(out, end);
            return true;
        }
        address += part;
    }
    strbuf_set_length(out, start);
    view->failed = true;
    return false;
}
