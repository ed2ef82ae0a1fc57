/* Follows the runtime's own maps, as its stack walker does. */
#include "runtimes/dotnet/dotnet.h"
#include "runtimes/dotnet/frame_rules.h"

enum {
    /* The map of sections is a tree, with a byte of the address for each level. */
    MAP_LEVELS = 5,
    MAP_LOW_BITS = 17,
    MAX_FRAGMENTS = 256,
    SECTION_COLLECTIBLE = 1,
    SECTION_JIT = 2,
    SECTION_STUBS = 4,

    /* A heap's map has a nibble for each 32 bytes, which says where in them a method starts. */
    NIBBLE_SPAN = 32,
    NIBBLES_IN_WORD = 8,
    WORD_SPAN = NIBBLE_SPAN * NIBBLES_IN_WORD,
    CODE_ALIGNMENT = 4,
    LAST_START_NIBBLE = 8,
    LAST_STUB_KIND = 15, /* in place of a pointer to the header */

    MAX_METHOD_SIZE = 4 << 20,
    MAX_PARTS = 4096,
    MAX_IMAGE_SIZE = 1 << 30,
    MAX_DEBUG_INFO_SIZE = 1 << 20,
    HAS_PATCHPOINTS = 1,
    HAS_INLINES = 2,

    BUCKET_KEYS = 4,
    MAX_BUCKET_PROBES = 64,
};

struct image {
    struct paged_image pages;
    struct ready_to_run code;
};

void method_destroy(struct method *method)
{
    function_release(method->function);
    vector_deinit(&method->parts);
    strbuf_deinit(&method->unwind_infos);
    free(method);
}

DEFINE_POINTER_CLEANUP(struct method, method_destroy)

static void image_destroy(struct image *image)
{
    paged_image_deinit(&image->pages);
    free(image);
}

void dotnet_forget_images(struct dotnet_state *state)
{
    map_for_each(entry, &state->images)
        image_destroy(entry->pointer);
    map_deinit(&state->images);
    dotnet_forget_assemblies(state);
    state->images_size = 0;
}

/* The lowest bit of these pointers is a flag. */
static uint64_t read_link(struct target_view *view, uint64_t address)
{
    return view_u64(view, address) & ~UINT64_C(1);
}

static uint64_t find_section(const struct look *look, uint64_t address)
{
    const struct dotnet_layout *layout = look->layout;
    struct target_view *view = look->view;
    uint64_t node = dotnet_variable(look, layout->slot_code_map);
    for (int level = MAP_LEVELS; node && level--;)
        node = read_link(view, node + (address >> (MAP_LOW_BITS + 8 * level) & 0xff) * 8);
    for (int i = 0; node && i < MAX_FRAGMENTS; i++) {
        if (view_u64(view, node + layout->fragment_begin) <= address &&
            address < view_u64(view, node + layout->fragment_end))
            return view_u64(view, node + layout->fragment_section);
        node = read_link(view, node + layout->fragment_next);
    }
    return 0;
}

/* The last start of code in the heap that is not after `address`; or 0. */
static uint64_t find_start(const struct look *look, uint64_t heap, uint64_t address)
{
    struct target_view *view = look->view;
    uint64_t base = view_u64(view, heap + look->layout->heap_map_base);
    uint64_t map = view_u64(view, heap + look->layout->heap_map);
    uint64_t offset = address - base;
    for (uint64_t index = offset / WORD_SPAN + 1;
         index-- && offset - index * WORD_SPAN < MAX_METHOD_SIZE && !view->failed;) {
        uint32_t word = view_u32(view, map + index * sizeof(word));
        /* From .NET 10 on, a word that one method covers points to its start. */
        if ((word & 15) > LAST_START_NIBBLE)
            return base + (word & ~15U) + (uint64_t)((word & 15) - 9) * CODE_ALIGNMENT;
        for (uint64_t place = NIBBLES_IN_WORD - 1; word; word >>= 4, place--) {
            uint64_t nibble = word & 15;
            uint64_t start =
                index * WORD_SPAN + place * NIBBLE_SPAN + (nibble - 1) * CODE_ALIGNMENT;
            if (nibble && start <= offset)
                return base + start;
        }
    }
    return 0;
}

/* Reads the runtime functions at `table`, whose addresses count from `base`. NULL if they are torn.
 */
static struct method *read_parts(struct target_view *view, uint64_t base, uint64_t table,
                                 uint32_t count)
{
    if (!count || count > MAX_PARTS)
        return NULL;
    CLEANUP(method_destroyp) struct method *method = xcalloc(1, sizeof(*method));
    uint32_t first = view_u32(view, table);
    method->start = method->end = base + first;
    method->parts.items = xcalloc(count, sizeof(*method->parts.items));
    method->parts.capacity = count;
    for (uint64_t i = 0; i < count; i++) {
        struct runtime_function part;
        char header[UNWIND_HEADER_SIZE];
        view_read(view, table + i * sizeof(part), &part, sizeof(part));
        view_read(view, base + part.unwind_info, header, sizeof(header));
        if (view->failed || base + part.begin < method->end || part.end < part.begin ||
            part.end - first > MAX_METHOD_SIZE)
            return NULL;
        vector_push(&method->parts,
                    (struct runtime_function){part.begin - first, part.end - first,
                                              (uint32_t)method->unwind_infos.length});
        method->end = base + part.end;
        if (!view_add(view, base + part.unwind_info,
                      unwind_info_size((struct span){header, sizeof(header)}),
                      &method->unwind_infos))
            return NULL;
    }
    return MOVE(method);
}

/* Takes the draft, whose lines are by IL offset. */
static struct function *create_function(struct function_draft *draft, struct bounds bounds)
{
    CLEANUP(function_draft_deinit) struct function_draft source = {.start_line = draft->start_line};
    source.lines = draft->lines;
    memset(&draft->lines, 0, sizeof(draft->lines));
    if (source.lines.count)
        bounds_add_lines(bounds, &source, draft);
    return function_create(FRAME_DOTNET, draft);
}

/* The address of the bounds in the JIT's debug information; or 0. */
static uint64_t find_bounds(const struct look *look, uint64_t header)
{
    const struct dotnet_layout *layout = look->layout;
    struct target_view view = *look->view;
    uint64_t at = view_u64(&view, header + layout->header_debug_info);
    uint8_t flags = view_u8(&view, at++);
    if (flags & HAS_PATCHPOINTS)
        at += layout->patchpoints_size +
              sizeof(uint32_t) * view_u32(&view, at + layout->patchpoints_locals);
    if (flags & HAS_INLINES)
        at += sizeof(uint32_t) + view_u32(&view, at);
    return view.failed || flags & ~(HAS_PATCHPOINTS | HAS_INLINES) ? 0 : at;
}

static void name_compiled(const struct look *look, uint64_t header, struct method *method)
{
    uint64_t descriptor = view_u64(look->view, header + look->layout->header_method);
    CLEANUP(function_draft_deinit) struct function_draft draft = {0};
    if (!dotnet_describe(look, descriptor, &draft))
        return;
    if ((view_u16(look->view, descriptor + look->layout->method_flags) & METHOD_CLASS) !=
        METHOD_DYNAMIC)
        method->tier = dotnet_find_tier(look, descriptor, method->start);
    else
        method->tier =
            span_starts_with(strbuf_span(&draft.name), "IL_STUB_") ? TIER_STUB : TIER_DYNAMIC;
    CLEANUP(paged_image_deinit) struct paged_image debug_info = {0};
    uint64_t bounds = draft.lines.count ? find_bounds(look, header) : 0;
    if (bounds)
        paged_image_init(&debug_info, look->process->pid, bounds, MAX_DEBUG_INFO_SIZE);
    method->function = create_function(
        &draft, (struct bounds){bounds ? extent_of(&debug_info) : (struct extent){0},
                                .is_packed = look->layout->major >= 10});
}

static enum code_kind find_compiled(const struct look *look, uint64_t section, uint64_t address,
                                    struct method **result)
{
    const struct dotnet_layout *layout = look->layout;
    struct target_view *view = look->view;
    bool can_be_freed = view_u32(view, section + layout->section_flags) & SECTION_COLLECTIBLE;
    enum code_kind missing = can_be_freed ? CODE_FREED : CODE_UNREADABLE;
    uint64_t start = find_start(look, view_u64(view, section + layout->section_heap), address);
    uint64_t header = view_u64(view, start - sizeof(header));
    if (view->failed)
        return missing;
    /* Where a method has been freed, the search runs on to whatever lies before it. */
    if (header <= LAST_STUB_KIND)
        return can_be_freed ? CODE_FREED : CODE_STUB;
    uint64_t table = header + layout->header_functions;
    CLEANUP(method_destroyp)
    struct method *method = read_parts(view, start - view_u32(view, table), table,
                                       view_u32(view, header + layout->header_function_count));
    if (!method || address >= method->end)
        return missing;
    method->can_be_freed = can_be_freed;
    name_compiled(look, header, method);
    *result = MOVE(method);
    return CODE_METHOD;
}

/* ReadyToRun images are never unloaded. */
static struct image *find_image(const struct look *look, uint64_t section, uint64_t info)
{
    const struct dotnet_layout *layout = look->layout;
    uint64_t base = view_u64(look->view, section + layout->section_begin);
    struct image *image = map_get(&look->state->images, base);
    if (image)
        return image;
    uint64_t size = view_u64(look->view, section + layout->section_end) - base;
    uint64_t header = view_u64(look->view, info + layout->precompiled_header);
    if (look->view->failed || size > MAX_IMAGE_SIZE)
        return NULL;
    image = xcalloc(1, sizeof(*image));
    paged_image_init(&image->pages, look->process->pid, base, size);
    if (!ready_to_run_read(extent_of(&image->pages), header - base, &image->code)) {
        image_destroy(image);
        return NULL;
    }
    look->state->images_size += image->pages.copied;
    return map_put(&look->state->images, base)->pointer = image;
}

/* The runtime notes the MethodDesc of each entry point before its first call. */
static uint64_t find_precompiled_descriptor(const struct look *look, uint64_t info, uint64_t entry)
{
    struct {
        uint64_t keys[BUCKET_KEYS], values[BUCKET_KEYS];
    } bucket;
    uint64_t buckets =
        view_u64(look->view, info + look->layout->precompiled_methods + look->layout->hash_buckets);
    /* The first bucket has only their number. */
    uint32_t size = view_u32(look->view, buckets);
    uint32_t seed = (uint32_t)(entry >> 2);
    for (int probe = 0; size > 1 && probe < MAX_BUCKET_PROBES; probe++) {
        view_read(look->view, buckets + (1 + seed % size) * sizeof(bucket), &bucket,
                  sizeof(bucket));
        for (size_t i = 0; i < BUCKET_KEYS; i++) {
            if (bucket.keys[i] == entry)
                return bucket.values[i] << 1;
        }
        /* The top bit of the first value says that the bucket has overflowed. */
        if (!(bucket.values[0] >> 63))
            break;
        seed += 1 + ((uint32_t)(entry >> 5) + 1) % (size - 1);
    }
    return 0;
}

static enum code_kind read_precompiled(const struct look *look, const struct image *image,
                                       uint64_t info, uint64_t address, struct method **result)
{
    uint64_t base = image->pages.address;
    uint32_t first;
    uint32_t count;
    enum ready_to_run_find found =
        ready_to_run_find_method(&image->code, (uint32_t)(address - base), &first, &count);
    if (found != READY_TO_RUN_METHOD)
        return found == READY_TO_RUN_THUNK ? CODE_STUB : CODE_UNREADABLE;
    uint64_t table = base + image->code.functions.offset + first * sizeof(struct runtime_function);
    CLEANUP(method_destroyp) struct method *method = read_parts(look->view, base, table, count);
    if (!method || address < method->start || address >= method->end)
        return CODE_UNREADABLE;
    method->tier = TIER_READY_TO_RUN;
    uint64_t descriptor = find_precompiled_descriptor(look, info, method->start);
    CLEANUP(function_draft_deinit) struct function_draft draft = {0};
    if (descriptor && dotnet_describe(look, descriptor, &draft))
        method->function = create_function(
            &draft,
            draft.lines.count ? ready_to_run_find_bounds(&image->code, first) : (struct bounds){0});
    *result = MOVE(method);
    return CODE_METHOD;
}

static enum code_kind find_precompiled(const struct look *look, uint64_t section, uint64_t address,
                                       struct method **result)
{
    const struct dotnet_layout *layout = look->layout;
    uint64_t module = view_u64(look->view, section + layout->section_module);
    uint64_t own_info = view_u64(look->view, module + layout->module_precompiled);
    /* Several assemblies may have been compiled into one image. */
    uint64_t info = view_u64(look->view, own_info + layout->precompiled_composite);
    const struct image *image = find_image(look, section, info);
    if (!image)
        return CODE_UNREADABLE;
    size_t copied = image->pages.copied;
    enum code_kind kind = read_precompiled(look, image, info, address, result);
    look->state->images_size += image->pages.copied - copied;
    return kind;
}

enum code_kind dotnet_find_code(const struct look *look, uint64_t address, struct method **method)
{
    look->view->failed = false;
    uint64_t section = find_section(look, address);
    uint32_t flags = section ? view_u32(look->view, section + look->layout->section_flags) : 0;
    if (look->view->failed)
        return CODE_UNREADABLE;
    if (!section)
        return CODE_UNLISTED;
    if (flags & SECTION_STUBS)
        return CODE_STUB;
    return flags & SECTION_JIT ? find_compiled(look, section, address, method)
                               : find_precompiled(look, section, address, method);
}
