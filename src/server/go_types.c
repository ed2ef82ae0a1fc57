#include "server/go_types.h"

void name_go_types(struct span kind, struct profile *profile)
{
    static const struct {
        const char *kind, *type, *name;
    } names[] = {
        {"mutex", "contentions", "mutex_count"},  {"mutex", "delay", "mutex_duration"},
        {"block", "contentions", "block_count"},  {"block", "delay", "block_duration"},
        {"goroutine", "goroutine", "goroutines"}, {"goroutines", "goroutine", "goroutines"},
    };
    vector_for_each(type, &profile->types) {
        for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
            if (span_is(kind, names[i].kind) &&
                span_is(profile_string(profile, type->name), names[i].type))
                type->name = profile_add_text(profile, names[i].name);
        }
    }
}
