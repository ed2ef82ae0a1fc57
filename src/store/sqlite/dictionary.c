#include "store/sqlite/dictionary.h"

#include "store/sqlite/blob.h"
#include "store/sqlite/database.h"

void dictionary_deinit(struct dictionary *dictionary)
{
    profile_deinit(&dictionary->tables);
    vector_deinit(&dictionary->nodes);
    map_deinit(&dictionary->numbers);
}

size_t dictionary_size(const struct dictionary *dictionary)
{
    return sizeof(*dictionary) + profile_size(&dictionary->tables) +
           dictionary->nodes.capacity * sizeof(uint32_t) +
           dictionary->numbers.capacity * sizeof(struct map_entry);
}

struct dictionary_extent dictionary_extent(const struct dictionary *dictionary)
{
    return (struct dictionary_extent){
        .strings = interner_count(&dictionary->tables.strings) - 1,
        .frames = dictionary->tables.frames.count,
        .nodes = dictionary->tables.stacks.count,
        .stacks = dictionary->nodes.count,
        .label_sets = interner_count(&dictionary->tables.label_sets) - 1,
    };
}

uint32_t dictionary_number_stack(struct dictionary *dictionary, uint32_t node)
{
    if (!node)
        return 0;
    struct map_entry *number = map_put(&dictionary->numbers, node);
    if (!number->value) {
        vector_push(&dictionary->nodes, node);
        number->value = dictionary->nodes.count;
    }
    return (uint32_t)number->value;
}

/* Each table is written as its count of new rows, and then those rows, from id `since + 1` on. */

static void encode_strings(const struct profile *tables, size_t since, struct strbuf *out)
{
    size_t last = interner_count(&tables->strings) - 1;
    pb_add_varint(out, last - since);
    for (uint32_t id = (uint32_t)since + 1; id <= last; id++) {
        pb_add_varint(out, profile_string(tables, id).length);
        strbuf_add_span(out, profile_string(tables, id));
    }
}

static void encode_frames(const struct profile *tables, size_t since, struct strbuf *out)
{
    pb_add_varint(out, tables->frames.count - since);
    int64_t previous_name = 0;
    for (uint32_t id = (uint32_t)since + 1; id <= tables->frames.count; id++) {
        const struct frame *frame = profile_frame(tables, id);
        blob_add_signed(out, frame->name - previous_name);
        previous_name = frame->name;
        pb_add_varint(out, frame->file);
        pb_add_varint(out, frame->module);
        pb_add_varint(out, frame->build_id);
        pb_add_varint(out, frame->line);
        pb_add_varint(out, frame->start_line);
        pb_add_varint(out, (uint64_t)frame->kind << 1 | (frame->inlined != 0));
    }
}

/* A new stack's nodes form a chain, so the distances are mostly 1 and compress to nothing. */
static void encode_nodes(const struct profile *tables, size_t since, struct strbuf *out)
{
    pb_add_varint(out, tables->stacks.count - since);
    for (uint32_t id = (uint32_t)since + 1; id <= tables->stacks.count; id++)
        pb_add_varint(out, id - profile_stack(tables, id).parent);
    for (uint32_t id = (uint32_t)since + 1; id <= tables->stacks.count; id++)
        pb_add_varint(out, profile_stack(tables, id).frame);
}

static void encode_stacks(const struct dictionary *dictionary, size_t since, struct strbuf *out)
{
    pb_add_varint(out, dictionary->nodes.count - since);
    for (uint32_t number = (uint32_t)since + 1; number <= dictionary->nodes.count; number++)
        blob_add_signed(out, (int64_t)dictionary_stack_node(dictionary, number) -
                                 dictionary_stack_node(dictionary, number - 1));
}

static void encode_label_sets(const struct profile *tables, size_t since, struct strbuf *out)
{
    size_t last = interner_count(&tables->label_sets) - 1;
    pb_add_varint(out, last - since);
    for (uint32_t id = (uint32_t)since + 1; id <= last; id++) {
        struct label_list labels = profile_labels(tables, id);
        pb_add_varint(out, labels.count);
        for (size_t i = 0; i < labels.count; i++) {
            pb_add_varint(out, labels.items[i].key);
            pb_add_varint(out, labels.items[i].text);
            blob_add_signed(out, labels.items[i].number);
            pb_add_varint(out, labels.items[i].unit);
        }
    }
}

void dictionary_encode(const struct dictionary *dictionary, struct dictionary_extent since,
                       struct strbuf *block)
{
    struct dictionary_extent now = dictionary_extent(dictionary);
    if (memcmp(&now, &since, sizeof(now)) == 0)
        return;
    encode_strings(&dictionary->tables, since.strings, block);
    encode_frames(&dictionary->tables, since.frames, block);
    encode_nodes(&dictionary->tables, since.nodes, block);
    encode_stacks(dictionary, since.stacks, block);
    encode_label_sets(&dictionary->tables, since.label_sets, block);
}

/* Fails the cursor unless `least <= number <= most`. */
static uint32_t within(struct cursor *cursor, uint64_t number, uint64_t least, uint64_t most)
{
    if (number >= least && number <= most)
        return (uint32_t)number;
    cursor_fail(cursor);
    return 0;
}

/* Each row takes at least a byte. */
static uint32_t read_count(struct cursor *cursor)
{
    uint64_t count = cursor_uleb(cursor);
    return within(cursor, count, 0, cursor_left(cursor));
}

static uint32_t read_string(struct cursor *cursor, const struct profile *tables)
{
    return within(cursor, cursor_uleb(cursor), 0, interner_count(&tables->strings) - 1);
}

/* A row that was there already would shift the id of every later one. */
static void expect_id(struct cursor *cursor, uint32_t id, size_t expected)
{
    if (id != expected)
        cursor_fail(cursor);
}

static void decode_strings(struct profile *tables, struct cursor *cursor)
{
    for (uint32_t left = read_count(cursor); left && !cursor->failed; left--) {
        size_t next = interner_count(&tables->strings);
        struct span text = cursor_bytes(cursor, cursor_uleb(cursor));
        expect_id(cursor, profile_add_string(tables, text), next);
    }
}

static void decode_frames(struct profile *tables, struct cursor *cursor)
{
    struct frame frame = {0};
    for (uint32_t left = read_count(cursor); left && !cursor->failed; left--) {
        uint64_t name = frame.name + (uint64_t)blob_read_signed(cursor);
        frame.name = within(cursor, name, 0, interner_count(&tables->strings) - 1);
        frame.file = read_string(cursor, tables);
        frame.module = read_string(cursor, tables);
        frame.build_id = read_string(cursor, tables);
        frame.line = within(cursor, cursor_uleb(cursor), 0, UINT32_MAX);
        frame.start_line = within(cursor, cursor_uleb(cursor), 0, UINT32_MAX);
        uint32_t flags = within(cursor, cursor_uleb(cursor), 0, FRAME_KIND_COUNT * 2 - 1);
        frame.kind = (uint16_t)(flags >> 1);
        frame.inlined = flags & 1;
        size_t next = tables->frames.count + 1;
        expect_id(cursor, profile_add_frame(tables, frame), next);
    }
}

static void decode_nodes(struct profile *tables, struct cursor *cursor)
{
    uint32_t count = read_count(cursor);
    struct cursor distances = *cursor;
    for (uint32_t i = 0; i < count; i++)
        cursor_uleb(cursor);
    for (uint32_t i = 0; i < count && !cursor->failed; i++) {
        uint32_t id = (uint32_t)tables->stacks.count + 1;
        uint32_t distance = within(cursor, cursor_uleb(&distances), 1, id);
        uint32_t frame = within(cursor, cursor_uleb(cursor), 1, tables->frames.count);
        if (!cursor->failed)
            expect_id(cursor, profile_add_stack(tables, id - distance, frame), id);
    }
}

static void decode_stacks(struct dictionary *dictionary, struct cursor *cursor)
{
    for (uint32_t left = read_count(cursor); left && !cursor->failed; left--) {
        uint32_t last = (uint32_t)dictionary->nodes.count;
        uint64_t sum = dictionary_stack_node(dictionary, last) + (uint64_t)blob_read_signed(cursor);
        uint32_t node = within(cursor, sum, 1, dictionary->tables.stacks.count);
        expect_id(cursor, dictionary_number_stack(dictionary, node), last + 1);
    }
}

static void decode_label_sets(struct profile *tables, struct cursor *cursor)
{
    CLEANUP(vector_deinit) VECTOR(struct label) labels = {0};
    for (uint32_t left = read_count(cursor); left && !cursor->failed; left--) {
        labels.count = 0;
        for (uint32_t count = read_count(cursor); count && !cursor->failed; count--) {
            struct label label = {0};
            label.key = read_string(cursor, tables);
            label.text = read_string(cursor, tables);
            label.number = blob_read_signed(cursor);
            label.unit = read_string(cursor, tables);
            vector_push(&labels, label);
        }
        size_t next = interner_count(&tables->label_sets);
        expect_id(cursor, profile_add_labels(tables, labels.items, labels.count), next);
    }
}

struct error *dictionary_decode(struct dictionary *dictionary, struct span block)
{
    struct cursor cursor = cursor_of(block);
    decode_strings(&dictionary->tables, &cursor);
    decode_frames(&dictionary->tables, &cursor);
    decode_nodes(&dictionary->tables, &cursor);
    decode_stacks(dictionary, &cursor);
    decode_label_sets(&dictionary->tables, &cursor);
    if (cursor.failed || cursor_left(&cursor))
        return error_damaged("a dictionary's block is malformed");
    return NULL;
}
