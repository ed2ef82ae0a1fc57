#include "store/span_ids.h"

bool is_span_id_key(struct span key)
{
    /* The last is what older Pyroscope clients call a span's id. */
    static const char *const keys[] = {"trace_id", "span_id", "profile_id"};
    for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
        if (span_equal(key, span_of(keys[i])))
            return true;
    }
    return false;
}

uint32_t labels_without_ids(struct profile *into, const struct profile *from, uint32_t label_set)
{
    CLEANUP(vector_deinit) VECTOR(struct label) kept = {0};
    struct label_list labels = profile_labels(from, label_set);
    for (size_t i = 0; i < labels.count; i++) {
        struct label label = labels.items[i];
        if (is_span_id_key(profile_string(from, label.key)))
            continue;
        label.key = profile_add_string(into, profile_string(from, label.key));
        label.text = profile_add_string(into, profile_string(from, label.text));
        label.unit = profile_add_string(into, profile_string(from, label.unit));
        vector_push(&kept, label);
    }
    return profile_add_labels(into, kept.items, kept.count);
}
