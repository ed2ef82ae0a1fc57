#include "recorder/builds.h"

struct build_id build_id_of(struct span bytes)
{
    struct build_id id = {0};
    for (size_t i = 0; i < MIN(bytes.length, sizeof(id.hex) / 2); i++)
        snprintf(id.hex + 2 * i, 3, "%02x", (unsigned char)bytes.data[i]);
    return id;
}

static size_t find_build(const struct builds *builds, const char *hex)
{
    size_t i = 0;
    while (i < builds->count && strcmp(builds->items[i].id.hex, hex) != 0)
        i++;
    return i;
}

static size_t count_programs(const struct builds *builds)
{
    size_t count = 0;
    for (size_t i = 0; i < builds->count; i++) {
        size_t first = 0;
        while (builds->items[first].program != builds->items[i].program)
            first++;
        count += first == i;
    }
    return count;
}

void builds_prove(struct builds *builds, const struct proven_build *build)
{
    size_t at = find_build(builds, build->id.hex);
    bool is_new = at == builds->count;
    if (!at && !is_new)
        return;
    builds->count += is_new && builds->count < MAX_BUILDS;
    memmove(builds->items + 1, builds->items, MIN(at, MAX_BUILDS - 1U) * sizeof(*build));
    builds->items[0] = *build;
    if (is_new)
        builds->is_collection |= count_programs(builds) > MAX_PROGRAMS;
}

void builds_merge(struct builds *into, const struct builds *from)
{
    for (size_t i = from->count; i--;)
        builds_prove(into, &from->items[i]);
    into->is_collection |= from->is_collection;
}

const char *builds_choose(const struct builds *builds, const char *hex)
{
    if (builds->is_collection || !builds->count)
        return "";
    size_t at = find_build(builds, hex);
    return builds->items[at < builds->count ? at : 0].id.hex;
}
