#include "recorder/namer.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/file.h"
#include "binary/symbol_name.h"
#include "profile/recorded.h"
#include "recorder/labels.h"
#include "runtimes/runtime.h"

/* The kernel's modules and BPF programs come and go, and others take their addresses. */
#define KERNEL_NAME_LIFE (60 * SECOND)

static void forget_kernel_names(struct namer *namer)
{
    map_deinit(&namer->kernel);
    interner_deinit(&namer->kernel_names);
    namer->kernel_since = clock_monotonic();
}

void namer_deinit(struct namer *namer)
{
    forget_kernel_names(namer);
    name_cache_deinit(&namer->native);
}

void namer_prepare(struct namer *namer, const struct tally *tally)
{
    name_cache_prepare(&namer->native, tally);
    if (clock_monotonic() - namer->kernel_since > KERNEL_NAME_LIFE)
        forget_kernel_names(namer);
}

/* What a place or a node of the tally became in the profile. */
struct named {
    uint32_t id;    /* a node's stack; or where a place's frames begin in `frames`, plus one */
    uint16_t count; /* of a place's frames */
    bool unnamed;
};

/* The making of one profile. */
struct naming {
    struct namer *namer;
    const struct tally *tally;
    struct profile *profile;
    struct named *places, *nodes;
    u32_vector frames; /* the outermost first */
    u32_vector path;
    source_frame_vector source;
    VECTOR(struct label) labels;
};

static void add_frame(struct naming *naming, struct frame frame, const char *name)
{
    frame.name = profile_add_text(naming->profile, name);
    vector_push(&naming->frames, profile_add_frame(naming->profile, frame));
}

static void add_marker(struct naming *naming, const char *name)
{
    vector_push(&naming->frames, profile_add_marker(naming->profile, name));
}

static uint32_t add_build_id(struct profile *profile, const struct binary *binary)
{
    static const char digits[] = "0123456789abcdef";
    struct span id = binary_build_id(binary);
    char hex[128];
    size_t length = MIN(id.length, sizeof(hex) / 2);
    for (size_t i = 0; i < length; i++) {
        hex[2 * i] = digits[(uint8_t)id.data[i] >> 4];
        hex[2 * i + 1] = digits[id.data[i] & 15];
    }
    return profile_add_string(profile, (struct span){hex, 2 * length});
}

/* All the addresses of one function get the same name, so that they merge. */
static char *describe_unnamed(const struct site *site)
{
    const char *file = path_basename(site->module->path);
    if (site->function_start)
        return xasprintf("%s+0x%" PRIx64, file, site->function_start);
    return *file == '[' ? xstrdup(file) : xasprintf("[%s]", file);
}

static bool name_native(struct naming *naming, const struct site *site, bool hides_machinery)
{
    struct profile *profile = naming->profile;
    struct frame frame = {.module = profile_add_text(profile, site->module->path),
                          .kind = FRAME_NATIVE};
    source_frame_vector *source = &naming->source;
    source->count = 0;
    if (site->module->binary) {
        frame.build_id = add_build_id(profile, site->module->binary);
        const struct source_frame_list *found = name_cache_frames(&naming->namer->native, site);
        for (size_t i = 0; i < found->count; i++)
            vector_push(source, found->items[i]);
    }
    if (!source->count)
        vector_push(source, (struct source_frame){0});
    /* Stripping leaves this one function known. */
    if (!vector_last(source).function && site->kind == SITE_ROOT &&
        site->function_start == binary_entry(site->module->binary))
        vector_last(source).function = "_start";
    bool named = true;
    for (size_t i = source->count; i--;) {
        const struct source_frame *found = &source->items[i];
        const struct runtime_build *build = site->module->runtime;
        if (hides_machinery && i + 1 < source->count &&
            build->type->is_machinery(build, site, found->function))
            continue;
        frame.file = found->file ? profile_add_text(profile, found->file) : 0;
        frame.line = found->line;
        frame.start_line = found->start_line;
        frame.inlined = i + 1 < source->count;
        bool has_name = found->function && *found->function;
        CLEANUP(freep) char *stand_in = has_name ? NULL : describe_unnamed(site);
        add_frame(naming, frame, has_name ? found->function : stand_in);
        named &= has_name;
    }
    return named;
}

static bool is_machinery(struct namer *namer, const struct site *site)
{
    const struct runtime_build *build = site->module->runtime;
    return build->type->is_machinery(build, site, name_cache_symbol(&namer->native, site));
}

static int compare_modules(const void *a, const void *b)
{
    return COMPARE((uintptr_t)((const struct place *)a)->site->module,
                   (uintptr_t)((const struct place *)b)->site->module);
}

void namer_look_up(struct namer *namer, const struct tally *tally)
{
    CLEANUP(vector_deinit) VECTOR(struct place) places = {0};
    for (uint32_t id = 1; id < interner_count(&tally->places); id++) {
        const struct place *place = tally_place(tally, id);
        if (place->kind == PLACE_NATIVE && place->site->module->binary)
            vector_push(&places, *place);
    }
    vector_sort(&places, compare_modules);
    vector_for_each(place, &places) {
        if (!place->address || !is_machinery(namer, place->site))
            name_cache_frames(&namer->native, place->site);
    }
}

static void name_managed(struct naming *naming, const struct place *place)
{
    const struct function *function = place->function;
    const char *tier = code_tier_name((enum code_tier)(place->address >> PLACE_TIER_SHIFT));
    CLEANUP(freep)
    char *module =
        xasprintf("%s%s%s", function->module, *function->module && *tier ? " " : "", tier);
    struct frame frame = {.file = profile_add_text(naming->profile, function->file),
                          .module = profile_add_text(naming->profile, module),
                          .line = (uint32_t)place->address,
                          .start_line = function->start_line,
                          .kind = function->kind,
                          .inlined = (place->address & PLACE_INLINED) != 0};
    add_frame(naming, frame, function->name);
}

static void name_unread(struct naming *naming, enum frame_kind kind)
{
    CLEANUP(freep) char *name = xasprintf("[%s]", frame_kind_name(kind));
    add_frame(naming, (struct frame){.kind = kind}, name);
}

static struct span find_kernel_name(struct namer *namer, uint64_t address)
{
    struct map_entry *known = map_find(&namer->kernel, address);
    if (!known) {
        CLEANUP(strbuf_deinit) struct strbuf name = {0};
        symbol_name_add(&name, namer->sampler->type->name_kernel_address(namer->sampler, address));
        known = map_put(&namer->kernel, address);
        known->value = interner_add(&namer->kernel_names, strbuf_span(&name));
    }
    return interner_get(&namer->kernel_names, (uint32_t)known->value);
}

static bool name_kernel(struct naming *naming, uint64_t address)
{
    struct span name = find_kernel_name(naming->namer, address);
    struct frame frame = {.module = profile_add_text(naming->profile, MODULE_KERNEL),
                          .kind = FRAME_KERNEL};
    add_frame(naming, frame, name.length ? name.data : MODULE_KERNEL);
    return name.length;
}

static bool name_generated(struct naming *naming, uint64_t name)
{
    const char *text = name ? interner_get(&naming->tally->names, (uint32_t)name).data : "[jit]";
    add_frame(naming, (struct frame){.kind = FRAME_JIT}, text);
    return name;
}

/* Adds the place's frames. False if any has no name. */
static bool name_place(struct naming *naming, uint32_t id)
{
    const struct place *place = tally_place(naming->tally, id);
    const struct map_entry *late = map_find(&naming->tally->late_names, id);
    static const char *const markers[] = {
        [PLACE_UNKNOWN] = MARKER_UNKNOWN,
        [PLACE_TRUNCATED] = MARKER_TRUNCATED,
        [PLACE_LOST] = MARKER_LOST,
    };
    switch (place->kind) {
    case PLACE_NATIVE:
        return (place->address && is_machinery(naming->namer, place->site)) ||
               name_native(naming, place->site, place->address);
    case PLACE_MANAGED:
        name_managed(naming, place);
        return true;
    case PLACE_UNREAD:
        name_unread(naming, (enum frame_kind)place->address);
        return false;
    case PLACE_KERNEL:
        return name_kernel(naming, place->address);
    case PLACE_NAMED:
        return name_generated(naming, place->address);
    case PLACE_GENERATED:
        return name_generated(naming, late ? late->value : 0);
    case PLACE_WAIT:
        add_marker(naming, wait_reason_frame((enum wait_reason)place->address));
        return true;
    case PLACE_MARKER:
        add_marker(naming, interner_get(&naming->tally->names, (uint32_t)place->address).data);
        return true;
    default:
        add_marker(naming, markers[place->kind]);
        return place->kind != PLACE_UNKNOWN;
    }
}

static struct named find_place(struct naming *naming, uint32_t id)
{
    struct named *place = &naming->places[id];
    if (!place->id) {
        size_t first = naming->frames.count;
        place->unnamed = !name_place(naming, id);
        place->id = (uint32_t)first + 1;
        place->count = (uint16_t)(naming->frames.count - first);
    }
    return *place;
}

static struct named find_node(struct naming *naming, uint32_t id)
{
    const struct stack *nodes = naming->tally->nodes.items;
    naming->path.count = 0;
    for (; id && !naming->nodes[id].id; id = nodes[id - 1].parent)
        vector_push(&naming->path, id);
    struct named stack = naming->nodes[id];
    while (naming->path.count) {
        id = naming->path.items[--naming->path.count];
        struct named place = find_place(naming, nodes[id - 1].frame);
        const uint32_t *frames = naming->frames.items + place.id - 1;
        for (size_t i = 0; i < place.count; i++)
            stack.id = profile_add_stack(naming->profile, stack.id, frames[i]);
        stack.unnamed |= place.unnamed;
        naming->nodes[id] = stack;
    }
    return stack;
}

static uint32_t add_labels(struct naming *naming, const struct task *task)
{
    struct profile *profile = naming->profile;
    const struct interner *names = &naming->tally->names;
    const struct {
        const char *key;
        uint32_t name, number;
    } own[] = {
        {SAMPLE_PROCESS, task->process, 0},
        {SAMPLE_THREAD, task->thread, 0},
        {SAMPLE_PID, 0, task->pid},
        {SAMPLE_TID, 0, task->tid},
    };
    naming->labels.count = 0;
    for (size_t i = 0; i < ARRAY_SIZE(own); i++) {
        if (!own[i].name && !own[i].number)
            continue;
        struct label label = {profile_add_text(profile, own[i].key), 0, own[i].number};
        label.text = profile_add_string(profile, interner_get(names, own[i].name));
        vector_push(&naming->labels, label);
    }
    struct span rest = interner_get(names, task->labels);
    for (struct span key, value; labels_next(&rest, &key, &value);) {
        struct label label = {profile_add_string(profile, key)};
        label.text = profile_add_string(profile, value);
        vector_push(&naming->labels, label);
    }
    return profile_add_labels(profile, naming->labels.items, naming->labels.count);
}

static void set_grains(const struct tally *tally, const uint32_t *by_task, uint32_t wanted,
                       const struct gauge_columns *columns)
{
    struct weights sums[GAUGE_COUNT] = {0};
    for (uint32_t id = 1; id < tally->weights.count; id++) {
        if (by_task && by_task[id] != wanted)
            continue;
        struct weights *sum = &sums[tally_task(tally, id)->gauge];
        sum->sum += tally->weights.items[id].sum;
        sum->squares += tally->weights.items[id].squares;
    }
    for (enum gauge gauge = 0; gauge < GAUGE_COUNT; gauge++) {
        if (sums[gauge].sum > 0)
            gauge_columns_set_grain(columns, gauge,
                                    (int64_t)(sums[gauge].squares / sums[gauge].sum));
    }
}

static uint64_t name_samples(struct naming *naming, const uint32_t *by_task, uint32_t wanted)
{
    const struct tally *tally = naming->tally;
    struct gauge_columns columns = gauges_add_types(&naming->namer->gauges, naming->profile);
    CLEANUP(freep) uint32_t *labels = xcalloc(interner_count(&tally->tasks), sizeof(*labels));
    for (uint32_t id = 1; id < interner_count(&tally->tasks); id++) {
        if (!by_task || by_task[id] == wanted)
            gauge_columns_expect(&columns, tally_task(tally, id)->gauge);
    }
    set_grains(tally, by_task, wanted, &columns);
    uint64_t unnamed = 0;
    vector_for_each(sample, &tally->samples) {
        if (by_task && by_task[sample->task] != wanted)
            continue;
        const struct task *task = tally_task(tally, sample->task);
        if (!labels[sample->task])
            labels[sample->task] = add_labels(naming, task);
        struct named stack = find_node(naming, sample->node);
        int64_t time = sample->time ? sample->time + naming->namer->epoch : 0;
        gauge_columns_add(&columns, (struct sample){stack.id, labels[sample->task], time},
                          task->gauge, sample->count, sample->weight);
        unnamed += stack.unnamed ? sample->count : 0;
    }
    return unnamed;
}

uint64_t namer_run(struct namer *namer, const struct tally *tally, const uint32_t *by_task,
                   uint32_t wanted, struct profile *profile)
{
    struct naming naming = {
        namer,
        tally,
        profile,
        xcalloc(interner_count(&tally->places), sizeof(struct named)),
        xcalloc(tally->nodes.count + 1, sizeof(struct named)),
    };
    uint64_t unnamed = name_samples(&naming, by_task, wanted);
    free(naming.places);
    free(naming.nodes);
    vector_deinit(&naming.frames);
    vector_deinit(&naming.path);
    vector_deinit(&naming.source);
    vector_deinit(&naming.labels);
    return unnamed;
}
