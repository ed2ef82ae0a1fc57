#include "cli/sampling.h"

#include "base/units.h"
#include "profile/merge.h"

enum {
    MAX_FREQUENCY = 50000,
};

#define FIELD(name) offsetof(struct sampling_settings, name)

const struct option_spec sampling_options[] = {
    {"type", 0, OPTION_TEXT, FIELD(types), "TYPE,...", NULL,
     "What to measure: cpu, offcpu or wall (default: cpu)"},
    {"event", 0, OPTION_LIST, FIELD(events), "NAME,...", NULL,
     "Also sample on perf events, such as page-faults or cycles/period=1000000/"},
    {"label", 0, OPTION_LIST, FIELD(labels), "KEY=VALUE", NULL, "Attach a label; may be repeated"},
    {"drop-label", 0, OPTION_LIST, FIELD(dropped_labels), "KEY,...", NULL,
     "Leave out these labels of programs' trace contexts; '*' keeps only the ids"},
    {"sampler", 0, OPTION_TEXT, FIELD(sampler), "auto|bpf|ptrace", "auto",
     "How to take samples; ptrace needs no root"},
    INTERPRETER_FRAMES_FLAG(FIELD(interpreter_frames)),
    {0},
};

void label_set_deinit(struct label_set *set)
{
    vector_deinit(&set->labels);
    arena_deinit(&set->keys);
}

static uint32_t extend_labels(const struct label_set *set, struct profile *profile, uint32_t id)
{
    CLEANUP(vector_deinit) VECTOR(struct label) labels = {0};
    struct label_list own = profile_labels(profile, id);
    for (size_t i = 0; i < own.count; i++) {
        const char *key = profile_text(profile, own.items[i].key);
        if (!*series_label_value(set->labels.items, set->labels.count, key))
            vector_push(&labels, own.items[i]);
    }
    vector_for_each(given, &set->labels) {
        struct label label = {profile_add_text(profile, given->key)};
        label.text = profile_add_text(profile, given->value);
        if (label.text)
            vector_push(&labels, label);
    }
    return profile_add_labels(profile, labels.items, labels.count);
}

void label_set_attach(const struct label_set *set, struct profile *profile)
{
    struct profile labelled = {0};
    struct profile_copier copier = profile_copier_init(&labelled, profile);
    profile_copy_header(&copier);
    for (size_t i = 0; i < profile->samples.count; i++) {
        struct sample sample = profile_copy_sample(&copier, profile->samples.items[i]);
        sample.labels = extend_labels(set, &labelled, sample.labels);
        int64_t *values = profile_add_sample(&labelled, sample);
        for (size_t column = 0; column < labelled.types.count; column++)
            value_add(&values[column], profile_values(profile, i)[column]);
    }
    profile_copier_deinit(&copier);
    profile_deinit(profile);
    *profile = labelled;
}

static struct error *add_label(struct label_set *set, const char *text)
{
    size_t length = strcspn(text, "=");
    if (!length || !text[length])
        return error_create(ERROR_USAGE, "--label: \"%s\" is not KEY=VALUE", text);
    struct series_label label = {arena_copy(&set->keys, text, length), text + length + 1};
    vector_for_each(earlier, &set->labels) {
        if (strcmp(earlier->key, label.key) == 0) {
            *earlier = label;
            return NULL;
        }
    }
    vector_push(&set->labels, label);
    return NULL;
}

struct error *sampling_prepare(const struct sampling_settings *settings, int64_t frequency,
                               struct recorder_options *options, struct label_set *labels)
{
    if (frequency < 1 || frequency > MAX_FREQUENCY)
        return error_create(ERROR_USAGE, "--frequency must be from 1 to %d", MAX_FREQUENCY);
    vector_for_each(list, &settings->events)
        TRY(event_specs_parse(span_of(*list), PMU_FOLDER, &options->gauges.events));
    TRY(gauges_parse_types(settings->types, &options->gauges));
    vector_for_each(text, &settings->labels)
        TRY(add_label(labels, *text));
    options->dropped_labels = settings->dropped_labels;
    options->sampler = settings->sampler;
    options->interpreter_frames = settings->interpreter_frames;
    options->frequency = frequency;
    return NULL;
}

static void add_count(struct strbuf *out, uint64_t count, const char *what)
{
    strbuf_printf(out, ", %s %s", format_count((int64_t)count).text, what);
}

void describe_counts(const struct recorder_counts *counts, struct strbuf *out)
{
    strbuf_printf(out, "%s sample%s: ", format_count((int64_t)counts->samples).text,
                  counts->samples == 1 ? "" : "s");
    strbuf_printf(out, "%s lost", format_count((int64_t)counts->lost).text);
    add_count(out, counts->truncated, "truncated");
    add_count(out, counts->unnamed, "with a frame that has no symbol");
    if (counts->native_only)
        add_count(out, counts->native_only, "without their interpreter's frames");
    if (counts->untimed)
        add_count(out, counts->untimed, "without their time (the timeline was full)");
    if (counts->unlabelled)
        add_count(out, counts->unlabelled, "without their labels (too many sets at once)");
    if (counts->with_context)
        add_count(out, counts->with_context, "with a trace context");
    if (counts->contexts_cut)
        add_count(out, counts->contexts_cut, "with only part of it");
    if (counts->contexts_invalid)
        add_count(out, counts->contexts_invalid, "with a context that was not valid");
    if (counts->contexts_missed)
        add_count(out, counts->contexts_missed, "before their context was found");
    if (counts->unfollowed)
        add_count(out, counts->unfollowed, "processes not followed (too many at once)");
    if (counts->untracked_waits)
        add_count(out, counts->untracked_waits, "waits not counted (too many threads at once)");
    if (counts->event_losses)
        add_count(out, counts->event_losses, "overflows of process events");
#define SHIM_COUNT(field, metric, words, help) \
    if (counts->shims.field)                   \
        add_count(out, counts->shims.field, words);
#include "recorder/shim_counts.def"
#undef SHIM_COUNT
}
