#include "analysis/summary.h"

#include <inttypes.h>

/* By stack id. */
struct stack_facts {
    uint32_t depth;
    bool is_truncated;
    bool is_lost;
    bool is_sampled;
    bool leads_to_sample;
};

/* As "0x4f2a10", "libc.so.6+0x2a1c0" and "[libc.so.6]" are. */
static bool is_unnamed(const struct profile *profile, const struct frame *frame)
{
    struct span name = profile_string(profile, frame->name);
    if (frame->kind == FRAME_MARKER)
        return span_is(name, MARKER_UNKNOWN);
    if (frame->module && span_starts_with(name, "[") && span_ends_with(name, "]"))
        return true;
    const char *plus = strrchr(name.data, '+');
    const char *address = plus ? plus + 1 : name.data;
    return strncmp(address, "0x", 2) == 0 && !address[2 + strspn(address + 2, "0123456789abcdef")];
}

static struct stack_facts *describe_stacks(const struct profile *profile)
{
    struct stack_facts *facts = xcalloc(profile->stacks.count + 1, sizeof(*facts));
    for (uint32_t id = 1; id <= profile->stacks.count; id++) {
        struct stack stack = profile_stack(profile, id);
        struct span name = profile_string(profile, profile_frame(profile, stack.frame)->name);
        facts[id] = facts[stack.parent];
        facts[id].depth++;
        facts[id].is_truncated |= span_is(name, MARKER_TRUNCATED);
        facts[id].is_lost |= span_is(name, MARKER_LOST);
    }
    return facts;
}

static void count_stacks(const struct profile *profile, struct stack_facts *facts,
                         struct summary *summary)
{
    CLEANUP(freep) bool *seen = xcalloc(interner_count(&profile->strings), sizeof(*seen));
    for (uint32_t id = (uint32_t)profile->stacks.count; id; id--) {
        if (!facts[id].is_sampled && !facts[id].leads_to_sample)
            continue;
        struct stack stack = profile_stack(profile, id);
        const struct frame *frame = profile_frame(profile, stack.frame);
        facts[stack.parent].leads_to_sample = true;
        summary->stacks += facts[id].is_sampled;
        summary->max_depth = MAX(summary->max_depth, facts[id].depth);
        summary->functions += frame->kind != FRAME_MARKER && !seen[frame->name];
        seen[frame->name] = true;
    }
}

static void add_stacks(const struct profile *profile, size_t column, struct summary *summary)
{
    CLEANUP(freep) struct stack_facts *facts = describe_stacks(profile);
    CLEANUP(freep) struct waited *waits = waits_find(profile);
    double weights = 0;
    double depths = 0;
    for (size_t i = 0; i < profile->samples.count; i++) {
        uint32_t id = profile->samples.items[i].stack;
        int64_t value = profile_values(profile, i)[column];
        uint32_t leaf = waits && waits[id].waiter ? waits[id].waiter : id;
        facts[id].is_sampled |= value != 0;
        weights += (double)value_magnitude(value);
        depths += (double)value_magnitude(value) * facts[id].depth;
        const bool gaps[GAP_COUNT] = {
            [GAP_TRUNCATED] = facts[id].is_truncated,
            [GAP_LOST] = facts[id].is_lost,
            [GAP_UNNAMED] =
                id &&
                is_unnamed(profile, profile_frame(profile, profile_stack(profile, leaf).frame)),
            [GAP_NO_STACK] = !id,
        };
        for (size_t gap = 0; gap < GAP_COUNT; gap++)
            value_add(&summary->gaps[gap], gaps[gap] ? value : 0);
    }
    summary->mean_depth = weights > 0 ? depths / weights : 0;
    count_stacks(profile, facts, summary);
}

static struct label_value describe_label(const struct profile *profile, struct label label,
                                         struct interner *numbers)
{
    struct label_value value = {profile_string(profile, label.key),
                                profile_string(profile, label.text)};
    if (!label.text) {
        struct short_text number;
        snprintf(number.text, sizeof(number.text), "%" PRId64, label.number);
        value.text = interner_get(numbers, interner_add(numbers, span_of(number.text)));
    }
    return value;
}

static int compare_labels(const void *left, const void *right)
{
    const struct label_value *a = left;
    const struct label_value *b = right;
    int order = span_compare(a->key, b->key);
    order = order ? order : COMPARE(value_magnitude(b->total), value_magnitude(a->total));
    return order ? order : span_compare(a->text, b->text);
}

static void add_labels(const struct profile *profile, size_t column, struct summary *summary)
{
    size_t set_count = interner_count(&profile->label_sets);
    CLEANUP(freep) int64_t *totals = xcalloc(set_count, sizeof(*totals));
    for (size_t i = 0; i < profile->samples.count; i++)
        value_add(&totals[profile->samples.items[i].labels], profile_values(profile, i)[column]);
    CLEANUP(interner_deinit) struct interner distinct = {0};
    for (uint32_t set = 0; set < set_count; set++) {
        struct label_list labels = profile_labels(profile, set);
        uint32_t previous = 0;
        for (size_t i = 0; i < labels.count && totals[set]; i++) {
            const struct label *label = &labels.items[i];
            uint32_t id =
                interner_add(&distinct, (struct span){(const char *)label, sizeof(*label)});
            if (id > summary->labels.count)
                vector_push(&summary->labels, describe_label(profile, *label, &summary->numbers));
            if (id != previous)
                value_add(&summary->labels.items[id - 1].total, totals[set]);
            previous = id;
        }
    }
    vector_sort(&summary->labels, compare_labels);
}

static int64_t count_samples(const struct profile *profile)
{
    for (size_t i = 0; i < profile->types.count; i++) {
        struct measure measure = measure_of(profile, i);
        if (span_is(measure.type, "samples") && span_is(measure.unit, "count") &&
            !measure.in_millionths)
            return profile_total(profile, i);
    }
    return (int64_t)profile->samples.count;
}

void summary_build(const struct profile *profile, size_t column, struct summary *summary)
{
    top_build(profile, column, TOP_BY_MODULE, &summary->modules);
    size_t kept = 0;
    vector_for_each(row, &summary->modules.rows) {
        const struct frame *frame = profile_frame(profile, row->frame);
        if (frame->module && frame->kind != FRAME_MARKER)
            summary->modules.rows.items[kept++] = *row;
    }
    summary->modules.rows.count = kept;
    summary->samples = count_samples(profile);
    summary->pauses = pauses_of(profile, column);
    add_stacks(profile, column, summary);
    add_labels(profile, column, summary);
}

void summary_deinit(struct summary *summary)
{
    top_deinit(&summary->modules);
    vector_deinit(&summary->labels);
    interner_deinit(&summary->numbers);
}
