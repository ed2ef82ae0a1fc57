#include "store/span_ids.h"

#include "analysis/span_choice.h"

bool is_span_id_key(struct span key)
{
    return span_is(key, SAMPLE_TRACE_ID) || span_is(key, SAMPLE_SPAN_ID) ||
           span_is(key, SAMPLE_PROFILE_ID);
}

bool labels_have_id(const struct profile *profile, uint32_t label_set, const text_vector *ids)
{
    struct label_list labels = profile_labels(profile, label_set);
    for (size_t i = 0; i < labels.count; i++) {
        if (!labels.items[i].text || !is_span_id_key(profile_string(profile, labels.items[i].key)))
            continue;
        vector_for_each(id, ids) {
            if (span_id_equal(profile_string(profile, labels.items[i].text), span_of(*id)))
                return true;
        }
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
