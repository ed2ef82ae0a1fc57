#include "formats/trace_names.h"

#include "formats/reader.h"

void trace_threads_deinit(struct trace_threads *threads)
{
    vector_deinit(&threads->keys);
    map_deinit(&threads->thread_of_key);
    map_deinit(&threads->thread_names);
    map_deinit(&threads->process_names);
    map_deinit(&threads->process_labels);
}

uint32_t trace_threads_add(struct trace_threads *threads, uint32_t pid, uint32_t tid)
{
    uint64_t key = (uint64_t)pid << 32 | tid;
    struct map_entry *entry = map_put(&threads->thread_of_key, key);
    if (!entry->value) {
        vector_push(&threads->keys, key);
        entry->value = threads->keys.count;
    }
    return (uint32_t)entry->value - 1;
}

static bool parse_integer(struct span text, int64_t *number)
{
    bool is_negative = span_starts_with(text, "-");
    struct span digits = {text.data + is_negative, text.length - is_negative};
    uint64_t size;
    if (!parse_digits(digits, 10, &size) || size > (uint64_t)INT64_MAX + is_negative)
        return false;
    *number = (int64_t)(is_negative ? -size : size);
    return true;
}

static uint32_t string_in(const struct map *map, uint32_t key)
{
    const struct map_entry *entry = map_find(map, key);
    return entry ? (uint32_t)entry->value : 0;
}

struct label_builder {
    struct profile *profile;
    struct label items[5];
    size_t count;
};

static void add_text_label(struct label_builder *labels, const char *key, uint32_t text)
{
    if (text)
        labels->items[labels->count++] =
            (struct label){profile_add_text(labels->profile, key), text};
}

/* An id that is not a number, such as "stream 7", serves as the name. */
static void add_identity(struct label_builder *labels, const char *id_key, uint32_t id,
                         const char *name_key, uint32_t name)
{
    int64_t number;
    if (parse_integer(profile_string(labels->profile, id), &number))
        labels->items[labels->count++] =
            (struct label){profile_add_text(labels->profile, id_key), .number = number};
    else if (!name)
        name = id;
    add_text_label(labels, name_key, name);
}

uint32_t *trace_threads_labels(const struct trace_threads *threads, struct profile *profile)
{
    uint32_t *sets = xcalloc(threads->keys.count + 1, sizeof(*sets));
    for (uint32_t thread = 0; thread < threads->keys.count; thread++) {
        uint32_t pid = (uint32_t)(threads->keys.items[thread] >> 32);
        uint32_t tid = (uint32_t)threads->keys.items[thread];
        struct label_builder labels = {profile};
        add_identity(&labels, "pid", pid, "process", string_in(&threads->process_names, pid));
        add_identity(&labels, "tid", tid, "thread", string_in(&threads->thread_names, thread));
        add_text_label(&labels, "process_labels", string_in(&threads->process_labels, pid));
        sets[thread] = profile_add_labels(profile, labels.items, labels.count);
    }
    return sets;
}

uint32_t trace_parse_line(struct span text)
{
    uint64_t line;
    return parse_digits(text, 10, &line) ? line_number(line) : 0;
}

/* Cuts `text` short at the first `separator`, and gives what followed that. */
static bool cut_at_first(struct span *text, const char *separator, struct span *tail)
{
    const char *found = memmem(text->data, text->length, separator, strlen(separator));
    if (!found)
        return false;
    size_t kept = (size_t)(found - text->data);
    *tail = (struct span){found + strlen(separator), text->length - kept - strlen(separator)};
    text->length = kept;
    return true;
}

/* Cuts `separator` and a number off the end of `text`. 0 if they are not there. */
static uint32_t cut_number(struct span *text, char separator)
{
    const char *found = memrchr(text->data, separator, text->length);
    if (!found)
        return 0;
    size_t kept = (size_t)(found - text->data);
    struct span digits = {found + 1, text->length - kept - 1};
    text->length = kept;
    return trace_parse_line(digits);
}

/* Splits "NAME(PLACE)", where `opening` ends in the bracket. */
static bool cut_place(struct span *name, const char *opening, struct span *place)
{
    if (!span_ends_with(*name, ")") || !cut_at_first(name, opening, place))
        return false;
    place->length--;
    return true;
}

void trace_locate_python(struct profile *profile, struct frame *frame)
{
    struct span name = profile_string(profile, frame->name);
    struct span file = name;
    struct span function;
    if (span_starts_with(name, "$")) { /* XLA: "$model.py:12 forward" */
        file = (struct span){name.data + 1, name.length - 1};
        if (cut_at_first(&file, " ", &function))
            frame->start_line = cut_number(&file, ':');
    } else if (cut_at_first(&file, "): ", &function)) { /* PyTorch: "model.py(12): forward" */
        frame->start_line = cut_number(&file, '(');
    } else if (cut_place(&name, " (", &file)) { /* VizTracer: "forward (model.py:12)" */
        frame->start_line = cut_number(&file, ':');
    }
    if (frame->start_line)
        frame->file = profile_add_string(profile, file);
}

void trace_locate_hermes(struct profile *profile, struct frame *frame)
{
    struct span name = profile_string(profile, frame->name);
    struct span file;
    if (!frame->line || !cut_place(&name, "(", &file) || !cut_number(&file, ':') ||
        cut_number(&file, ':') != frame->line)
        return;
    frame->file = profile_add_string(profile, file);
}
