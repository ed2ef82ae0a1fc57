#include "recorder/contexts.h"

#include "base/cursor.h"
#include "base/remarks.h"
#include "base/text.h"
#include "binary/go_labels.h"
#include "binary/tls.h"
#include "capture/arch.h"
#include "capture/procfs.h"
#include "capture/target_memory.h"
#include "profile/recorded.h"
#include "recorder/labels.h"
#include "recorder/processes.h"

#define VARIABLE "otel_thread_ctx_v1"
/* Most processes are gone by then, and are never looked at unless they have the variable. */
#define FIRST_LOOK (200 * MILLISECOND)
#define LEAST_INTERVAL (10 * MILLISECOND)
#define UPDATE_INTERVAL SECOND
#define LONGEST_INTERVAL (300 * SECOND)
#define USUAL_ALLOWANCE MiB(512)

enum {
    MAX_ANCESTORS = 4,
    MAX_VAIN_LOOKS = 8,
    /* What a set of labels takes beside its text: its task, its sample, and their indexes. */
    SET_OVERHEAD = 160,
};

void contexts_recognise(struct module *module)
{
    static const enum context_model models[] = {
        [TLS_LOCAL_EXEC] = CONTEXT_LOCAL_EXEC,
        [TLS_INITIAL_EXEC] = CONTEXT_INITIAL_EXEC,
        [TLS_DESCRIPTOR] = CONTEXT_DESCRIPTOR,
        [TLS_GENERAL_DYNAMIC] = CONTEXT_GENERAL_DYNAMIC,
        [TLS_LOCAL_DYNAMIC] = CONTEXT_LOCAL_DYNAMIC,
    };
    struct binary *binary = module->binary;
    if (!binary || binary_machine(binary) != module->arch->machine)
        return;
    struct module_context *context = &module->context;
    context->is_musl = binary_is_musl(binary);
    struct tls_variable variable = binary_find_tls(binary, VARIABLE);
    if (variable.offset == (int32_t)variable.offset) {
        context->variable = (struct context_place){variable.slot, (int32_t)variable.offset,
                                                   models[variable.access]};
        context->is_imported = variable.is_imported;
    }
    struct go_labels labels =
        module->go ? go_find_labels(binary, module->go) : (struct go_labels){0};
    int64_t slot = module->goroutine_slot ? module->goroutine_slot : ARCH_USUAL_GOROUTINE_SLOT;
    if (labels.offset)
        context->labels =
            (struct context_place){(uint64_t)slot, (int32_t)labels.offset,
                                   labels.is_slice ? CONTEXT_GO_SLICE : CONTEXT_GO_MAP};
}

void contexts_notice(struct context_state *state, const struct module *module)
{
    state->may_have_setup |=
        module && (module->context.variable.model || module->context.labels.model);
}

static bool has_setup(const struct context_state *state)
{
    return state->setup.places[0].model;
}

static void tell_sampler(struct process_table *table, struct process *process)
{
    if (table->sampler)
        table->sampler->type->set_context(table->sampler, process->pid, &process->context.setup);
    process->context.told_at = clock_monotonic();
}

static void set_setup(struct process_table *table, struct process *process,
                      const struct context_setup *setup)
{
    struct context_state *state = &process->context;
    if (memcmp(setup, &state->setup, sizeof(*setup)) == 0)
        return;
    state->setup = *setup;
    /* An SDK that has just been loaded is about to publish. */
    state->watched_since = state->looked_at ? clock_monotonic() : 0;
    state->next_look = 0;
    state->vain_looks = 0;
    tell_sampler(table, process);
}

/* False if there is no room. */
static bool add_place(struct context_setup *setup, struct context_place place)
{
    for (size_t i = 0; place.model && i < CONTEXT_PLACES; i++) {
        if (!setup->places[i].model)
            setup->places[i] = place;
        if (memcmp(&setup->places[i], &place, sizeof(place)) == 0)
            return true;
    }
    return !place.model;
}

static struct context_place place_variable(const struct mapping *mapping, bool is_musl)
{
    struct context_place place = mapping->module->context.variable;
    if (place.model > CONTEXT_LOCAL_EXEC) {
        place.slot += mapping->bias;
        place.is_musl = is_musl;
    }
    return place;
}

void contexts_locate(struct process_table *table, struct process *process)
{
    if (LIKELY(!process->context.may_have_setup))
        return;
    bool is_musl = false;
    bool has_owner = false;
    vector_for_each(mapping, &process->space.mappings) {
        const struct module_context *context = mapping->module ? &mapping->module->context : NULL;
        is_musl |= context && context->is_musl;
        has_owner |= context && context->variable.model && !context->is_imported;
    }
    struct context_setup setup = {0};
    const struct module *left_out = NULL;
    vector_for_each(mapping, &process->space.mappings) {
        const struct module *module = mapping->module;
        if (!module)
            continue;
        add_place(&setup, module->context.labels);
        /* A user of the variable leads to it only if its owner does not. */
        if (module->context.is_imported != has_owner &&
            !add_place(&setup, place_variable(mapping, is_musl)) && has_owner)
            left_out = module;
    }
    if (left_out && memcmp(&setup, &process->context.setup, sizeof(setup)) != 0)
        remark("%s: its trace context is not read, since a process's limit is %d sources of that",
               left_out->path, CONTEXT_PLACES);
    set_setup(table, process, &setup);
}

void contexts_inherit(struct process_table *table, const struct process *parent,
                      struct process *child)
{
    child->context.may_have_setup = parent->context.may_have_setup;
    set_setup(table, child, &parent->context.setup);
    process_context_copy(&parent->context.published, &child->context.published);
    child->context.has_news = parent->context.has_news;
}

void contexts_forget(struct process_table *table, struct process *process)
{
    set_setup(table, process, &(struct context_setup){0});
    process_context_deinit(&process->context.published);
    process->context = (struct context_state){0};
}

static uint64_t hash_facts(const struct context_state *state)
{
    return hash_bytes(strbuf_text(&state->published.facts), state->published.facts.length);
}

static int64_t find_birth(const struct process_table *table, const struct process *process)
{
    if (process->presence.from)
        return process->presence.from;
    return clock_monotonic() - (clock_wall() - procfs_start_time(table->proc, process->pid));
}

/* False if it has none of its own. */
static bool read_own(struct process_table *table, struct process *process, uint64_t image)
{
    struct context_state *state = &process->context;
    uint64_t known = hash_facts(state);
    int64_t now = clock_monotonic();
    enum process_context_outcome outcome =
        process_context_read(table->proc, process->pid, image, &state->published);
    if (outcome == PROCESS_CONTEXT_DAMAGED)
        remark("%s: its OpenTelemetry process context is damaged, or is larger than 64 KiB",
               process->name ? process->name : "a process");
    state->has_news |= hash_facts(state) != known;
    if (outcome != PROCESS_CONTEXT_BUSY)
        state->looked_at = now;
    if (!state->watched_since)
        state->watched_since = find_birth(table, process);
    int64_t longest = outcome == PROCESS_CONTEXT_ABSENT ? LONGEST_INTERVAL : UPDATE_INTERVAL;
    state->next_look = now + MIN(MAX(now - state->watched_since, LEAST_INTERVAL), longest);
    return outcome != PROCESS_CONTEXT_ABSENT;
}

static struct process *find_twin_parent(struct process_table *table, const struct process *process,
                                        uint64_t image)
{
    struct process *parent = image ? process_table_find(table, process->parent) : NULL;
    if (!parent || parent == process)
        return NULL;
    return image == (parent->image ? parent->image : procfs_image(table->proc, parent->pid))
               ? parent
               : NULL;
}

/*
 * A fork does not pass the mapping on. Yet until the child publishes its own it is the same
 * service, and its threads' records go by the same keys.
 */
static void look(struct process_table *table, struct process *process, bool is_urgent)
{
    if (read_own(table, process, process->image))
        return;
    struct process *parent = process;
    for (int i = 0; i < MAX_ANCESTORS && (parent = find_twin_parent(table, parent, process->image));
         i++) {
        if (is_urgent || clock_monotonic() >= parent->context.next_look)
            read_own(table, parent, process->image);
        if (!parent->context.published.address)
            continue;
        process->context.has_news |= hash_facts(&process->context) != hash_facts(&parent->context);
        process_context_copy(&parent->context.published, &process->context.published);
        return;
    }
}

void contexts_follow(struct process_table *table, struct process *process, int64_t time)
{
    const struct context_state *state = &process->context;
    if (UNLIKELY(time >= state->next_look) &&
        (state->looked_at || has_setup(state) || time - process->presence.from >= FIRST_LOOK))
        look(table, process, false);
}

struct context_labeller context_labeller_of(size_t max_memory)
{
    return (struct context_labeller){max_memory ? max_memory / 8 : USUAL_ALLOWANCE};
}

void context_labeller_deinit(struct context_labeller *labeller)
{
    context_labels_deinit(&labeller->labels);
    strbuf_deinit(&labeller->dropped);
}

void context_labeller_drop(struct context_labeller *labeller, struct span patterns)
{
    for (struct span pattern; span_split(&patterns, ',', &pattern);) {
        strbuf_add_span(&labeller->dropped, text_trim(pattern));
        strbuf_add_char(&labeller->dropped, '\0');
    }
}

static void decode(struct context_labels *labels, struct process_table *table,
                   struct process *process, const struct context_head *head, struct span bytes,
                   int64_t time)
{
    struct context_state *state = &process->context;
    context_labels_decode(labels, head, bytes, strbuf_span(&state->published.keys));
    /* Keys are added as they are needed. A program that never names its own is left to the clock.
     */
    if (!labels->lacks_key || time < state->looked_at ||
        (!state->published.address && state->vain_looks >= MAX_VAIN_LOOKS))
        return;
    look(table, process, true);
    context_labels_decode(labels, head, bytes, strbuf_span(&state->published.keys));
    state->vain_looks += labels->lacks_key;
}

/* 0 if it is new, and would take the spending beyond `limit`. */
static uint32_t add_set(struct context_labeller *labeller, struct tally *tally, struct span set,
                        size_t limit)
{
    uint32_t id;
    if (interner_find(&tally->names, set, &id))
        return id;
    if (limit && labeller->spent + set.length + SET_OVERHEAD > limit)
        return 0;
    labeller->spent += set.length + SET_OVERHEAD;
    return interner_add(&tally->names, set);
}

static uint32_t add_labels(struct context_labeller *labeller, struct tally *tally)
{
    struct context_labels *labels = &labeller->labels;
    if (!labels->list.length)
        return 0;
    size_t allowance = labeller->allowance;
    uint32_t id = add_set(labeller, tally, strbuf_span(&labels->list), allowance - allowance / 8);
    if (id)
        return id;
    struct span plain = {labels->list.data, labels->plain_length};
    id = plain.length ? add_set(labeller, tally, plain, allowance) : 0;
    labels->is_cut |= !id || plain.length < labels->list.length;
    return id;
}

/* The marker library tells of a region through the record, even where there is no span. */
static bool is_only_region(const struct context_head *head, struct span list)
{
    struct span key;
    struct span value;
    return head->model < CONTEXT_GO_MAP && labels_next(&list, &key, &value) &&
           span_is(key, SAMPLE_REGION) && !list.length;
}

uint32_t context_labeller_run(struct context_labeller *labeller, struct process_table *table,
                              struct process *process, const struct snapshot *snapshot,
                              struct tally *tally, struct recorder_counts *counts)
{
    struct context_state *state = &process->context;
    if (LIKELY(!has_setup(state)) || !snapshot->has_user || snapshot->in_exec)
        return 0;
    struct cursor cursor = cursor_of(snapshot->context);
    struct context_head head;
    cursor_read(&cursor, &head, sizeof(head));
    bool is_read = !cursor.failed && head.token == context_token(&state->setup);
    /* Our setting can cross with an exec, or a fork, in the kernel. */
    if (!is_read && snapshot->time > state->told_at)
        tell_sampler(table, process);
    state->unseen += !is_read;
    state->has_shown |= is_read && head.model;
    if (state->has_shown) {
        counts->contexts_missed += state->unseen;
        state->unseen = 0;
    }
    if (!is_read || !head.model)
        return 0;
    char byte;
    if (head.fault)
        target_read(process->pid, head.fault, &byte, 1);
    decode(&labeller->labels, table, process, &head, cursor_bytes(&cursor, head.size),
           snapshot->time);
    context_labels_drop(&labeller->labels, strbuf_span(&labeller->dropped));
    uint32_t id = add_labels(labeller, tally);
    counts->with_context += id && !is_only_region(&head, strbuf_span(&labeller->labels.list));
    counts->contexts_invalid += labeller->labels.is_invalid;
    counts->contexts_cut += labeller->labels.is_cut;
    return id;
}
