#include "runtimes/function.h"

#include "base/search.h"

/* Of one generation. */
#define CACHE_SIZE MiB(12)

void function_draft_deinit(struct function_draft *draft)
{
    strbuf_deinit(&draft->name);
    strbuf_deinit(&draft->file);
    strbuf_deinit(&draft->module);
    vector_deinit(&draft->lines);
}

void function_draft_add_line(struct function_draft *draft, uint32_t position, uint32_t line)
{
    struct line_entry *last = draft->lines.count ? &vector_last(&draft->lines) : NULL;
    if (last && position == last->position)
        last->line = line;
    else if (!last || (line != last->line && position > last->position))
        vector_push(&draft->lines, (struct line_entry){position, line});
}

static size_t kept_size(const struct strbuf *text)
{
    return MIN(text->length, FUNCTION_MAX_TEXT) + 1;
}

static const char *keep_text(char *room, const struct strbuf *text)
{
    size_t length = kept_size(text) - 1;
    memcpy(room, strbuf_text(text), length);
    if (length < text->length) {
        for (length -= 3; length && (room[length] & 0xc0) == 0x80;)
            length--;
        memset(room + length, '.', 3);
        length += 3;
    }
    /* A name may hold any byte, and must not pass for its own beginning. */
    for (size_t i = 0; i < length; i++)
        room[i] = (char)(room[i] ? room[i] : '?');
    room[length] = '\0';
    return room;
}

struct function *function_create(enum frame_kind kind, const struct function_draft *draft)
{
    if (!draft->name.length)
        return NULL;
    size_t lines = draft->lines.count * sizeof(struct line_entry);
    struct function *function = xmalloc(sizeof(*function) + lines + kept_size(&draft->name) +
                                        kept_size(&draft->file) + kept_size(&draft->module));
    char *texts = (char *)function->lines + lines;
    *function = (struct function){.users = 1,
                                  .kind = kind,
                                  .start_line = draft->start_line,
                                  .line_count = (uint32_t)draft->lines.count};
    if (lines)
        memcpy(function->lines, draft->lines.items, lines);
    function->name = keep_text(texts, &draft->name);
    texts += kept_size(&draft->name);
    function->module = keep_text(texts, &draft->module);
    function->file = keep_text(texts + kept_size(&draft->module), &draft->file);
    return function;
}

struct function *function_create_label(enum frame_kind kind, struct span name)
{
    CLEANUP(function_draft_deinit) struct function_draft draft = {0};
    strbuf_add_span(&draft.name, name);
    return function_create(kind, &draft);
}

void function_release(struct function *function)
{
    if (function && !--function->users)
        free(function);
}

uint32_t function_find_line(const struct function *function, uint32_t position)
{
    if (!function->line_count)
        return position;
    size_t after = COUNT_LEADING(i, function->line_count, function->lines[i].position <= position);
    return after ? function->lines[after - 1].line : 0;
}

static void forget(struct map *functions)
{
    map_for_each(entry, functions)
        function_release(entry->pointer);
    map_deinit(functions);
}

void function_cache_deinit(struct function_cache *cache)
{
    forget(&cache->recent);
    forget(&cache->older);
    cache->recent_size = 0;
}

static size_t size_of(const struct function *function)
{
    return (size_t)(function->file - (const char *)function) + strlen(function->file) +
           4 * sizeof(struct map_entry);
}

void function_cache_add(struct function_cache *cache, uint64_t key, struct function *function)
{
    struct map_entry *entry = map_put(&cache->recent, key);
    cache->recent_size += size_of(function) - (entry->pointer ? size_of(entry->pointer) : 0);
    function_release(entry->pointer);
    entry->pointer = function;
}

struct function *function_cache_find(const struct function_cache *cache, uint64_t key)
{
    struct function *function = map_get(&cache->recent, key);
    return function ? function : map_get(&cache->older, key);
}

bool function_cache_age(struct function_cache *cache)
{
    if (cache->recent_size < CACHE_SIZE)
        return false;
    forget(&cache->older);
    *cache = (struct function_cache){.older = cache->recent};
    return true;
}
