/* A method's first code hangs on its MethodDesc, and each later version on a list, with its tier.
 */
#include "runtimes/dotnet/dotnet.h"

enum {
    IS_TIERED = 0x8000, /* beside the token */
    /* In the flags: what follows the MethodDesc, in this order. */
    HAS_ENTRY_SLOT = 0x08,
    HAS_OVERRIDES = 0x10,
    HAS_CODE_SLOT = 0x20,
    MAX_VERSIONS = 256,
    MAX_PROBES = 64,
};

static uint64_t find_first_code(const struct dotnet_layout *layout, struct target_view *view,
                                uint64_t descriptor)
{
    uint16_t flags = view_u16(view, descriptor + layout->method_flags);
    uint64_t size = (flags & METHOD_CLASS) == METHOD_GENERIC ? layout->generic_method_size
                                                             : layout->method_size;
    size += (flags & HAS_ENTRY_SLOT ? 8 : 0) + (flags & HAS_OVERRIDES ? 16 : 0);
    return flags & HAS_CODE_SLOT ? view_u64(view, descriptor + size) : 0;
}

/* .NET 8 has one open-addressed table of them, whose entries begin with their MethodDesc. */
static uint64_t search_versions(const struct look *look, uint64_t descriptor)
{
    struct target_view *view = look->view;
    uint64_t table = view_u64(view, dotnet_variable(look, look->layout->slot_domain)) +
                     look->layout->domain_versions;
    uint64_t entries = view_u64(view, table);
    uint32_t size = view_u32(view, table + 8);
    uint32_t hash = (uint32_t)descriptor;
    for (uint64_t i = 0; size > 1 && i < MAX_PROBES; i++) {
        uint64_t index = (hash + i * (hash % (size - 1) + 1)) % size;
        uint64_t entry = view_u64(view, entries + index * 8);
        if (!entry || view_u64(view, entry) == descriptor)
            return entry;
    }
    return 0;
}

static uint64_t find_versions(const struct look *look, uint64_t descriptor)
{
    const struct dotnet_layout *layout = look->layout;
    if (!layout->method_code_data)
        return search_versions(look, descriptor);
    uint64_t code_data = view_u64(look->view, descriptor + layout->method_code_data);
    return view_u64(look->view, code_data + layout->code_data_versions);
}

enum code_tier dotnet_find_tier(const struct look *outer, uint64_t descriptor, uint64_t code)
{
    static const enum code_tier tiers[] = {TIER_TIER0, TIER_TIER1,        TIER_OSR,
                                           TIER_JIT,   TIER_INSTRUMENTED, TIER_INSTRUMENTED};
    /* A tier that cannot be read does not spoil the name. */
    struct target_view view = *outer->view;
    struct look look = *outer;
    look.view = &view;
    const struct dotnet_layout *layout = look.layout;
    if (!(view_u16(&view, descriptor + layout->method_token) & IS_TIERED))
        return TIER_JIT;
    if (find_first_code(layout, &view, descriptor) == code)
        return TIER_TIER0;
    uint64_t version = view_u64(&view, find_versions(&look, descriptor) + layout->versions_first);
    for (int i = 0; version && i < MAX_VERSIONS; i++) {
        if (view_u64(&view, version + layout->version_code) == code) {
            uint32_t tier = view_u32(&view, version + layout->version_tier);
            return tier < ARRAY_SIZE(tiers) && !view.failed ? tiers[tier] : TIER_JIT;
        }
        version = view_u64(&view, version + layout->version_next);
    }
    return TIER_JIT;
}
