#include "store/sqlite/entries.h"

#include "store/sqlite/database.h"

static uint64_t common_divisor(uint64_t a, uint64_t b)
{
    while (b) {
        uint64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

int64_t entries_reduce(entry_vector *entries)
{
    uint64_t divisor = 0;
    for (size_t i = 0; i < entries->count && divisor != 1; i++) {
        int64_t value = entries->items[i].value;
        divisor = common_divisor(value < 0 ? -(uint64_t)value : (uint64_t)value, divisor);
    }
    if (divisor <= 1 || divisor > INT64_MAX)
        return 1;
    vector_for_each(entry, entries)
        entry->value /= (int64_t)divisor;
    return (int64_t)divisor;
}

void entries_encode(const entry_vector *entries, struct strbuf *out)
{
    const struct entry *items = entries->items;
    pb_add_varint(out, entries->count);
    uint32_t previous_labels = 0;
    for (size_t i = 0, end = 0; i < entries->count;) {
        uint32_t labels = entry_key_labels(items[i].key);
        while (end < entries->count && entry_key_labels(items[end].key) == labels)
            end++;
        pb_add_varint(out, labels - previous_labels);
        pb_add_varint(out, end - i);
        previous_labels = labels;
        for (uint32_t previous_stack = 0; i < end; i++) {
            pb_add_varint(out, entry_key_stack(items[i].key) - previous_stack);
            previous_stack = entry_key_stack(items[i].key);
        }
    }
    vector_for_each(entry, entries)
        blob_add_signed(out, entry->value);
}

struct error *entries_decode(struct span bytes, entry_vector *entries)
{
    struct cursor cursor = cursor_of(bytes);
    uint64_t count = cursor_uleb(&cursor);
    if (count > cursor_left(&cursor))
        cursor_fail(&cursor);
    entries->count = 0;
    uint32_t labels = 0;
    while (entries->count < count && !cursor.failed) {
        labels += (uint32_t)cursor_uleb(&cursor);
        uint64_t run = cursor_uleb(&cursor);
        if (run > count - entries->count)
            cursor_fail(&cursor);
        for (uint32_t stack = 0; run && !cursor.failed; run--) {
            stack += (uint32_t)cursor_uleb(&cursor);
            vector_push(entries, (struct entry){entry_key(labels, stack), 0});
        }
    }
    vector_for_each(entry, entries)
        entry->value = blob_read_signed(&cursor);
    return cursor.failed || cursor_left(&cursor) ? error_damaged("a vector is malformed") : NULL;
}
