/* The functions of managed and interpreted languages, and a bounded cache of them. */
#pragma once

#include "base/map.h"
#include "base/strbuf.h"
#include "profile/profile.h"

enum {
    FUNCTION_MAX_TEXT = 4096, /* bytes of a name or a path; a longer one ends in "..." */
};

/* From `position` up to the next entry's. Line 0 is unknown. */
struct line_entry {
    uint32_t position, line;
};

/* A function while it is put together. */
struct function_draft {
    struct strbuf name, file, module;
    uint32_t start_line;
    VECTOR(struct line_entry) lines; /* by position; if there are none, a position is a line */
};

void function_draft_deinit(struct function_draft *draft);
/* Adds an entry, unless it would change nothing. Positions must not decrease. */
void function_draft_add_line(struct function_draft *draft, uint32_t position, uint32_t line);

/* It never changes, so any thread may read it. `users` needs the recorder's lock. */
struct function {
    size_t users;
    enum frame_kind kind;
    bool is_partial; /* some of it could not be read */
    const char *name, *file, *module;
    uint32_t start_line;
    uint32_t line_count;
    struct line_entry lines[];
};

/* With one user. NULL if the draft has no name. */
struct function *function_create(enum frame_kind kind, const struct function_draft *draft);
/* Likewise, of a function that has only a name, such as MARKER_GC. */
struct function *function_create_label(enum frame_kind kind, struct span name);
/* Destroys it with the last user. Accepts NULL. */
void function_release(struct function *function);
uint32_t function_find_line(const struct function *function, uint32_t position);

/* `{0}` is an empty one. What has not been added again for two generations is forgotten. */
struct function_cache {
    struct map recent, older;
    size_t recent_size;
};

void function_cache_deinit(struct function_cache *cache);
/* Takes a user of `function`, and replaces any other of that key. */
void function_cache_add(struct function_cache *cache, uint64_t key, struct function *function);
/* Borrowed until the cache is next added to or aged; or NULL. */
struct function *function_cache_find(const struct function_cache *cache, uint64_t key);
/* Begins a new generation if this one is full, and says whether it did. */
bool function_cache_age(struct function_cache *cache);
