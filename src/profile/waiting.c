#include "profile/waiting.h"

#include "profile/plumbing.h"
#include "profile/recorded.h"

#define REASON_PREFIX "[wait: "
/* A thread's loop, and the function that takes from its queue. */
#define MOST_FRAMES_OF_A_LOOP 2

bool type_has_waits(struct span type)
{
    return span_is(type, TYPE_OFFCPU) || span_is(type, TYPE_WALL);
}

bool wait_reason_parse(struct span name, enum wait_reason *reason)
{
    if (!span_starts_with(name, REASON_PREFIX))
        return false;
    for (*reason = 0; *reason < WAIT_REASON_COUNT; ++*reason) {
        if (span_is(name, wait_reason_frame(*reason)))
            return true;
    }
    return false;
}

struct span wait_reason_name(enum wait_reason reason)
{
    const char *name = wait_reason_frame(reason) + strlen(REASON_PREFIX);
    return (struct span){name, strlen(name) - 1};
}

bool is_collector_name(struct span name)
{
    return span_is(name, MARKER_GC) || span_is(name, "(garbage collector)") ||
           span_is(name, "(garbage collection)");
}

static bool has_waits(const struct profile *profile)
{
    vector_for_each(frame, &profile->frames) {
        if (frame->kind <= FRAME_MARKER && frame->kind != FRAME_NATIVE &&
            wait_reason_parse(profile_string(profile, frame->name), &(enum wait_reason){0}))
            return true;
    }
    return false;
}

/* What is known of a stack, were a wait to end it. */
struct approach {
    uint32_t waiter;
    uint8_t standing;   /* the waiter's */
    uint8_t own_frames; /* stops counting at one too many for a loop */
    uint8_t idleness;   /* the most that the waiter, or a frame beneath it, shows */
    bool is_cut;        /* there may be more frames than it has */
};

static struct approach extend(struct approach approach, uint32_t stack, struct frame_role role)
{
    /* The native frames that start a runtime are not the program's. */
    if (role.is_managed && approach.standing < STANDING_MANAGED_LIBRARY)
        approach.own_frames = 0;
    /* In a thread with no code of the program's, the function that idles says the most. */
    bool is_named = approach.idleness == IDLE_ALWAYS && !standing_is_own(role.standing);
    if (role.standing > approach.standing || (role.standing == approach.standing && !is_named)) {
        approach.waiter = stack;
        approach.standing = role.standing;
    }
    if (standing_is_own(role.standing) && approach.waiter == stack) {
        approach.own_frames =
            (uint8_t)MIN(approach.own_frames + !role.is_block, MOST_FRAMES_OF_A_LOOP + 1);
        approach.idleness = IDLE_NOT;
    }
    /* A runtime builds its locks, and even its sleeps, from what C programs build queues from. */
    if (role.is_managed || approach.standing < STANDING_MANAGED_LIBRARY ||
        role.idleness == IDLE_ALWAYS)
        approach.idleness = MAX(approach.idleness, role.idleness);
    approach.is_cut |= role.is_gap;
    return approach;
}

static bool seems_idle(struct approach approach, enum wait_reason reason)
{
    if (reason == WAIT_RUN_QUEUE || reason == WAIT_STOPPED || reason == WAIT_DISK ||
        reason == WAIT_GIL || reason == WAIT_GVL)
        return false;
    if (approach.idleness == IDLE_ALWAYS)
        return true;
    return approach.idleness == IDLE_IN_A_LOOP && !approach.is_cut &&
           approach.own_frames <= MOST_FRAMES_OF_A_LOOP;
}

struct waited *waits_find(const struct profile *profile)
{
    if (!has_waits(profile))
        return NULL;
    CLEANUP(freep) struct frame_role *roles = xcalloc(profile->frames.count + 1, sizeof(*roles));
    for (uint32_t id = 1; id <= profile->frames.count; id++)
        roles[id] = frame_role_of(profile, profile_frame(profile, id));
    struct waited *waits = xcalloc(profile->stacks.count + 1, sizeof(*waits));
    CLEANUP(freep)
    struct approach *approaches = xcalloc(profile->stacks.count + 1, sizeof(*approaches));
    for (uint32_t id = 1; id <= profile->stacks.count; id++) {
        struct stack stack = profile_stack(profile, id);
        struct approach above = approaches[stack.parent];
        struct span name = profile_string(profile, profile_frame(profile, stack.frame)->name);
        enum wait_reason reason;
        if (wait_reason_parse(name, &reason))
            waits[id] = (struct waited){above.waiter ? above.waiter : id, (uint8_t)reason,
                                        seems_idle(above, reason)};
        approaches[id] = extend(above, id, roles[stack.frame]);
    }
    return waits;
}

bool wait_is_idle(const struct waited *waits, const struct profile *profile, struct sample sample)
{
    if (!waits[sample.stack].seems_idle)
        return false;
    struct label_list labels = profile_labels(profile, sample.labels);
    for (size_t i = 0; i < labels.count; i++) {
        /* Not by ids, which a store leaves out of most answers. */
        struct span key = profile_string(profile, labels.items[i].key);
        if (span_is(key, SAMPLE_SPAN_NAME) || span_is(key, SAMPLE_REGION))
            return false;
    }
    return true;
}

size_t wait_totals_rank(const struct wait_totals *totals, enum wait_reason order[WAIT_REASON_COUNT])
{
    size_t count = 0;
    for (enum wait_reason reason = 0; reason < WAIT_REASON_COUNT; reason++) {
        uint64_t size = value_magnitude(totals->of[reason]);
        if (!size)
            continue;
        size_t at = count++;
        for (; at && value_magnitude(totals->of[order[at - 1]]) < size; at--)
            order[at] = order[at - 1];
        order[at] = reason;
    }
    return count;
}

void wait_totals_add_json(const struct wait_totals *totals, const struct measure *measure,
                          struct json_writer *json)
{
    enum wait_reason order[WAIT_REASON_COUNT];
    size_t count = wait_totals_rank(totals, order);
    if (!count)
        return;
    json_begin_object(json_key(json, "waits"));
    for (size_t i = 0; i < count; i++)
        json_add_raw(json_key_span(json, wait_reason_name(order[i])),
                     span_of(measure_format_exact(measure, totals->of[order[i]]).text));
    json_end_object(json);
}

void wait_totals_add_text(const struct wait_totals *totals, const struct measure *measure,
                          size_t most, struct strbuf *out)
{
    enum wait_reason order[WAIT_REASON_COUNT];
    size_t count = wait_totals_rank(totals, order);
    for (size_t i = 0; i < MIN(count, most); i++) {
        strbuf_add_text(out, i ? ", " : "");
        strbuf_add_span(out, wait_reason_name(order[i]));
        strbuf_printf(out, " %s", measure_format(measure, totals->of[order[i]]).text);
    }
    if (count > most)
        strbuf_printf(out, " and %zu more", count - most);
}

/* By stack id, whether a collector is in it; or NULL if none is in any. */
static bool *find_collections(const struct profile *profile)
{
    CLEANUP(freep) bool *frames = xcalloc(profile->frames.count + 1, sizeof(*frames));
    bool has_any = false;
    for (uint32_t id = 1; id <= profile->frames.count; id++) {
        frames[id] = is_collector_name(profile_string(profile, profile_frame(profile, id)->name));
        has_any |= frames[id];
    }
    if (!has_any)
        return NULL;
    bool *stacks = xcalloc(profile->stacks.count + 1, sizeof(*stacks));
    for (uint32_t id = 1; id <= profile->stacks.count; id++)
        stacks[id] =
            stacks[profile_stack(profile, id).parent] || frames[profile_stack(profile, id).frame];
    return stacks;
}

struct pauses pauses_of(const struct profile *profile, size_t column)
{
    struct pauses pauses = {0};
    CLEANUP(freep) struct waited *waits = waits_find(profile);
    CLEANUP(freep) bool *collections = find_collections(profile);
    for (size_t i = 0; i < profile->samples.count && (waits || collections); i++) {
        uint32_t stack = profile->samples.items[i].stack;
        int64_t value = profile_values(profile, i)[column];
        struct waited wait = waits ? waits[stack] : (struct waited){0};
        if (wait.waiter)
            value_add(&pauses.waits.of[wait.reason], value);
        if (waits && wait_is_idle(waits, profile, profile->samples.items[i]))
            value_add(&pauses.idle, value);
        else if (collections && collections[stack])
            value_add(&pauses.collecting, value);
    }
    return pauses;
}

void pauses_add_json(const struct pauses *pauses, const struct measure *measure,
                     struct json_writer *json)
{
    wait_totals_add_json(&pauses->waits, measure, json);
    if (pauses->idle)
        measure_add_json(measure, "idle", pauses->idle, json);
    if (pauses->collecting)
        measure_add_json(measure, "gc", pauses->collecting, json);
}
