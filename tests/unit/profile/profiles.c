#include "profiles.h"

#include <inttypes.h>

#include "../unit.h"

static uint32_t add_call(struct profile *profile, uint32_t stack, struct span name)
{
    struct frame frame = {.name = profile_add_string(profile, name)};
    return profile_add_stack(profile, stack, profile_add_frame(profile, frame));
}

static void add_value(struct profile *profile, uint32_t stack, int64_t value)
{
    if (!profile->types.count)
        profile_add_type(profile, span_of("samples"), span_of("count"));
    value_add(profile_add_sample(profile, (struct sample){stack}), value);
}

void add_named_stack(struct profile *profile, const char *names, int64_t value)
{
    uint32_t stack = 0;
    for (struct span rest = span_of(names), name; span_split(&rest, ';', &name);)
        stack = add_call(profile, stack, name);
    add_value(profile, stack, value);
}

void add_deep_stack(struct profile *profile, size_t depth)
{
    uint32_t stack = 0;
    for (size_t i = 0; i < depth; i++)
        stack = add_call(profile, stack, (struct span){&"abc"[i % 3], 1});
    add_value(profile, stack, 1);
}

/* The first is empty. */
static uint32_t random_word(struct profile *profile, uint64_t *seed, bool may_be_empty)
{
    static const char *const words[] = {
        "",  "main",       "a b",        "/lib/x.so", "é<T>",
        "f", "\xff\x1b[m", "semi;colon", "[kernel]",  MARKER_TRUNCATED,
    };
    size_t first = !may_be_empty;
    return profile_add_text(profile, words[first + random_below(seed, ARRAY_SIZE(words) - first)]);
}

static uint32_t random_frame(struct profile *profile, uint64_t *seed)
{
    struct frame frame = {.name = random_word(profile, seed, false)};
    frame.inlined = random_below(seed, 3) == 0;
    frame.line = (uint32_t)random_below(seed, 2) * UINT32_MAX;
    if (random_below(seed, 2)) {
        frame.file = random_word(profile, seed, true);
        frame.module = random_word(profile, seed, true);
        frame.build_id = random_word(profile, seed, true);
        frame.start_line = (uint32_t)random_below(seed, 300);
        frame.kind = (uint16_t)random_below(seed, FRAME_KIND_COUNT);
    }
    return profile_add_frame(profile, frame);
}

static uint32_t random_labels(struct profile *profile, uint64_t *seed)
{
    struct label labels[3] = {{0}};
    size_t count = random_below(seed, ARRAY_SIZE(labels) + 1);
    for (size_t i = 0; i < count; i++) {
        labels[i].key = random_word(profile, seed, false);
        labels[i].text = random_word(profile, seed, true);
        if (random_below(seed, 2))
            labels[i] = (struct label){labels[i].key, 0, (int64_t)random_below(seed, 3) - 1,
                                       labels[i].text};
    }
    return profile_add_labels(profile, labels, count);
}

void fill_at_random(struct profile *profile, uint64_t seed)
{
    profile_add_type(profile, span_of("samples"), span_of("count"));
    profile_add_type(profile, span_of("cpu"), span_of("nanoseconds"));
    profile->default_type = profile->types.items[0].name;
    profile->period_type = profile->types.items[1];
    profile->period = (int64_t)random_below(&seed, 1000);
    profile->start = (int64_t)(random_next(&seed) >> 2);
    profile->duration = (int64_t)random_below(&seed, 1000);
    vector_push(&profile->comments, random_word(profile, &seed, true));
    for (uint64_t samples = random_below(&seed, 40); samples--;) {
        struct sample sample = {(uint32_t)random_below(&seed, profile->stacks.count + 1)};
        for (uint64_t more = random_below(&seed, 5); more--;)
            sample.stack = profile_add_stack(profile, sample.stack, random_frame(profile, &seed));
        sample.labels = random_labels(profile, &seed);
        sample.time = random_below(&seed, 3) ? 0 : profile->start + (int64_t)samples;
        int64_t *values = profile_add_sample(profile, sample);
        values[0] += 1 + (int64_t)random_below(&seed, 100);
        values[1] += (int64_t)random_below(&seed, UINT64_C(1) << 50) - (INT64_C(1) << 48);
    }
}

typedef VECTOR(char *) line_vector;

static int compare_lines(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* Takes the lines. */
static void add_sorted(line_vector *lines, struct strbuf *out)
{
    vector_sort(lines, compare_lines);
    vector_for_each(line, lines) {
        strbuf_printf(out, "%s\n", *line);
        free(*line);
    }
    vector_deinit(lines);
}

static char *describe_sample(const struct profile *profile, size_t index)
{
    struct sample sample = profile->samples.items[index];
    struct strbuf text = {0};
    for (uint32_t id = sample.stack; id; id = profile_stack(profile, id).parent) {
        const struct frame *frame = profile_frame(profile, profile_stack(profile, id).frame);
        strbuf_printf(&text, "(%s|%s|%s|%s|%u|%u|%u|%u)", profile_text(profile, frame->name),
                      profile_text(profile, frame->file), profile_text(profile, frame->module),
                      profile_text(profile, frame->build_id), frame->line, frame->start_line,
                      frame->kind, frame->inlined);
    }
    line_vector parts = {0};
    struct label_list labels = profile_labels(profile, sample.labels);
    for (size_t i = 0; i < labels.count; i++) {
        struct label label = labels.items[i];
        vector_push(&parts, xasprintf("%s=%s|%" PRId64 "|%s", profile_text(profile, label.key),
                                      profile_text(profile, label.text), label.number,
                                      profile_text(profile, label.unit)));
    }
    for (size_t i = 0; i < profile->types.count; i++) {
        struct sample_type type = profile->types.items[i];
        vector_push(&parts,
                    xasprintf("%s/%s %" PRId64, profile_text(profile, type.name),
                              profile_text(profile, type.unit), profile_values(profile, index)[i]));
    }
    strbuf_printf(&text, " at %" PRId64 "\n", sample.time);
    add_sorted(&parts, &text);
    return strbuf_detach(&text);
}

static void describe(const struct profile *profile, struct strbuf *out)
{
    strbuf_printf(out, "%zu types, %s, %" PRId64 "+%" PRId64 ", every %" PRId64 " %s/%s\n",
                  profile->types.count, profile_text(profile, profile->default_type),
                  profile->start, profile->duration, profile->period,
                  profile_text(profile, profile->period_type.name),
                  profile_text(profile, profile->period_type.unit));
    line_vector lines = {0};
    vector_for_each(comment, &profile->comments)
        vector_push(&lines, xasprintf("# %s", profile_text(profile, *comment)));
    for (size_t i = 0; i < profile->samples.count; i++)
        vector_push(&lines, describe_sample(profile, i));
    add_sorted(&lines, out);
}

void assert_same_profile(const struct profile *a, const struct profile *b)
{
    CLEANUP(strbuf_deinit) struct strbuf left = {0};
    CLEANUP(strbuf_deinit) struct strbuf right = {0};
    describe(a, &left);
    describe(b, &right);
    assert_string_equal(strbuf_text(&left), strbuf_text(&right));
}
