#include "profile/matching.h"

#include <ctype.h>

/* Without build ids, an address with this share of one side that the other lacks has moved. */
#define TELLING_SHARE 0.01

static struct span last_component(struct span path)
{
    const char *slash = memrchr(path.data, '/', path.length);
    return slash ? (struct span){slash + 1, (size_t)(path.data + path.length - slash - 1)} : path;
}

/* Whether the frame is called `MODULE+0xADDRESS` or `0xADDRESS`. */
static bool is_address(const struct profile *profile, const struct frame *frame,
                       struct span *module)
{
    struct span name = profile_string(profile, frame->name);
    struct span rest = name;
    while (rest.length && isxdigit((unsigned char)rest.data[rest.length - 1]))
        rest.length--;
    struct span own = last_component(profile_string(profile, frame->module));
    if (rest.length == name.length)
        return false;
    if (span_is(rest, "0x")) {
        *module = own.length ? own : span_of("unknown");
        return true;
    }
    if (!span_ends_with(rest, "+0x"))
        return false;
    *module = (struct span){rest.data, rest.length - strlen("+0x")};
    return module->length && (!own.length || span_equal(own, last_component(*module)));
}

/* What the sides have in one module's unnamed functions, or in one of those. */
struct sighting {
    uint32_t module;
    struct pair share;
    struct span build_id[SIDE_COUNT];
    bool mixed_builds;
};

struct sightings {
    struct interner names;
    VECTOR(struct sighting) list; /* by id in `names` */
};

static void sightings_deinit(struct sightings *sightings)
{
    interner_deinit(&sightings->names);
    vector_deinit(&sightings->list);
}

static uint32_t sightings_add(struct sightings *sightings, struct span name)
{
    uint32_t id = interner_add(&sightings->names, name);
    vector_resize(&sightings->list, interner_count(&sightings->names));
    return id;
}

/* By frame id. Recursion counts again, which only errs towards pooling. */
static double *share_by_frame(const struct profile *profile, size_t column)
{
    CLEANUP(freep) double *stacks = xcalloc(profile->stacks.count + 1, sizeof(*stacks));
    double *frames = xcalloc(profile->frames.count + 1, sizeof(*frames));
    double total = (double)profile_total(profile, column);
    for (size_t i = 0; i < profile->samples.count && total > 0; i++)
        stacks[profile->samples.items[i].stack] +=
            (double)profile_values(profile, i)[column] / total;
    for (uint32_t id = (uint32_t)profile->stacks.count; id; id--) {
        stacks[profile_stack(profile, id).parent] += stacks[id];
        frames[profile_stack(profile, id).frame] += stacks[id];
    }
    return frames;
}

static void survey(const struct profile *profile, size_t column, enum side side,
                   struct sightings *modules, struct sightings *addresses)
{
    CLEANUP(freep) double *shares = share_by_frame(profile, column);
    for (uint32_t id = 1; id <= profile->frames.count; id++) {
        const struct frame *frame = profile_frame(profile, id);
        struct span name;
        if (shares[id] <= 0 || !is_address(profile, frame, &name))
            continue;
        uint32_t module_id = sightings_add(modules, name);
        struct sighting *module = &modules->list.items[module_id];
        struct span build_id = profile_string(profile, frame->build_id);
        module->mixed_builds |=
            module->share.of[side] > 0 && !span_equal(module->build_id[side], build_id);
        module->build_id[side] = build_id;
        module->share.of[side] += shares[id];
        uint32_t address = sightings_add(addresses, profile_string(profile, frame->name));
        addresses->list.items[address].module = module_id;
        addresses->list.items[address].share.of[side] += shares[id];
    }
}

void matching_build(const struct profile *const profiles[SIDE_COUNT],
                    const size_t columns[SIDE_COUNT], struct matching *matching)
{
    CLEANUP(sightings_deinit) struct sightings modules = {0};
    CLEANUP(sightings_deinit) struct sightings addresses = {0};
    for (enum side side = 0; side < SIDE_COUNT; side++)
        survey(profiles[side], columns[side], side, &modules, &addresses);
    for (uint32_t id = 1; id < addresses.list.count; id++) {
        const struct sighting *address = &addresses.list.items[id];
        const struct sighting *module = &modules.list.items[address->module];
        const struct span *ids = module->build_id;
        const double *share = address->share.of;
        bool moved = MIN(share[SIDE_BASE], share[SIDE_NEW]) <= 0 &&
                     MAX(share[SIDE_BASE], share[SIDE_NEW]) >= TELLING_SHARE;
        /* A bare address may be where the module was loaded, which differs even in one build. */
        bool ids_tell = ids[SIDE_BASE].length && ids[SIDE_NEW].length &&
                        !span_starts_with(interner_get(&addresses.names, id), "0x");
        if (ids_tell ? module->mixed_builds || !span_equal(ids[SIDE_BASE], ids[SIDE_NEW]) : moved)
            interner_add(&matching->unlike_modules, interner_get(&modules.names, address->module));
    }
}

void matching_deinit(struct matching *matching)
{
    interner_deinit(&matching->unlike_modules);
}

/* The JVM numbers a lambda's class afresh in each run: `Shop$$Lambda$14/0x00007f12.run`. */
static void add_without_lambda_number(struct strbuf *out, struct span name)
{
    static const char mark[] = "$$Lambda";
    const char *found = memmem(name.data, name.length, mark, strlen(mark));
    if (!found) {
        strbuf_add_span(out, name);
        return;
    }
    const char *number = found + strlen(mark);
    const char *rest = number;
    while (*rest && strchr("$/.+_", *rest) && isdigit((unsigned char)rest[1]))
        rest += 1 + strspn(rest + 1, "0123456789abcdefx");
    strbuf_add(out, name.data, (size_t)(number - name.data));
    strbuf_add(out, rest, (size_t)(name.data + name.length - rest));
}

bool matching_name(const struct matching *matching, const struct profile *profile,
                   const struct frame *frame, struct strbuf *name)
{
    struct span module;
    strbuf_set_length(name, 0);
    if (!is_address(profile, frame, &module) ||
        !interner_find(&matching->unlike_modules, module, &(uint32_t){0})) {
        add_without_lambda_number(name, profile_string(profile, frame->name));
        return false;
    }
    bool has_brackets = module.data[0] == '[';
    strbuf_add_text(name, has_brackets ? "" : "[");
    strbuf_add_span(name, module);
    strbuf_add_text(name, has_brackets ? "" : "]");
    return true;
}
