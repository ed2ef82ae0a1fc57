#include "recorder/labels.h"

#include "base/vector.h"

void labels_add(struct strbuf *list, const char *key, struct span value)
{
    strbuf_printf(list, "%s=%.*s", key, (int)value.length, value.data);
    strbuf_add_char(list, '\0');
}

bool labels_next(struct span *rest, struct span *key, struct span *value)
{
    while (span_split(rest, '\0', value)) {
        if (span_split(value, '=', key))
            return true;
    }
    return false;
}

struct span labels_find(struct span list, const char *key)
{
    for (struct span found, value; labels_next(&list, &found, &value);) {
        if (span_is(found, key))
            return value;
    }
    return (struct span){0};
}

struct entry {
    struct span key, value;
};

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left;
    const struct entry *b = right;
    int order = span_compare(a->key, b->key);
    return order ? order : COMPARE(a->key.data, b->key.data);
}

void labels_normalise(struct strbuf *list)
{
    CLEANUP(strbuf_deinit) struct strbuf given = *list;
    *list = (struct strbuf){0};
    CLEANUP(vector_deinit) VECTOR(struct entry) entries = {0};
    struct span rest = strbuf_span(&given);
    for (struct entry entry; labels_next(&rest, &entry.key, &entry.value);)
        vector_push(&entries, entry);
    vector_sort(&entries, compare_entries);
    for (size_t i = 0; i < entries.count; i++) {
        const struct entry *entry = &entries.items[i];
        if (i && span_equal(entry->key, entry[-1].key))
            continue;
        strbuf_add_span(list, entry->key);
        labels_add(list, "", entry->value);
    }
}
