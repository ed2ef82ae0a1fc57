#include "recorder/native_names.h"

void native_names_unload(struct native_names *names)
{
    symbolizer_destroy(MOVE(names->symbolizer));
    binary_forget_dwarf(names->binary);
    binary_release_pages(names->binary);
}

void native_names_deinit(struct native_names *names)
{
    native_names_unload(names);
    map_deinit(&names->frames);
    map_deinit(&names->symbols);
    arena_deinit(&names->memory);
    interner_deinit(&names->strings);
}

static struct symbolizer *load(struct native_names *names)
{
    if (!names->symbolizer) {
        names->symbolizer = symbolizer_create(names->binary);
        if (names->symbols_only)
            symbolizer_skip_dwarf(names->symbolizer);
    }
    names->lookups++;
    return names->symbolizer;
}

static const char *keep(struct native_names *names, const char *text)
{
    return text ? interner_get(&names->strings, interner_add(&names->strings, span_of(text))).data
                : NULL;
}

const struct source_frame_list *native_names_frames(struct native_names *names,
                                                    const struct site *site)
{
    struct source_frame_list *list = map_get(&names->frames, site->address);
    if (list)
        return list;
    CLEANUP(vector_deinit) source_frame_vector found = {0};
    symbolizer_lookup(load(names), site->address, site->function_start, &found);
    list = arena_alloc(&names->memory, sizeof(*list) + found.count * sizeof(*list->items));
    list->count = 0;
    vector_for_each(frame, &found)
        list->items[list->count++] = (struct source_frame){
            keep(names, frame->function), keep(names, frame->file), frame->line, frame->start_line};
    return map_put(&names->frames, site->address)->pointer = list;
}

const char *native_names_symbol(struct native_names *names, const struct site *site)
{
    const struct map_entry *known = map_find(&names->symbols, site->address);
    if (known)
        return known->pointer;
    const char *symbol =
        keep(names, symbolizer_symbol(load(names), site->address, site->function_start));
    map_put(&names->symbols, site->address)->pointer = (void *)symbol;
    return symbol;
}
