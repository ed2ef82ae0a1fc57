/* What a JVM fixes as it starts, the count of its unloaded classes, and the bounds of our cache. */
#include "runtimes/hotspot/jvm.h"

#define CACHE_SIZE MiB(12)
#define MAX_COUNTERS MiB(2)

static void forget_all(struct jvm *jvm)
{
    vector_for_each(function, &jvm->functions)
        function_release(*function);
    vector_deinit(&jvm->functions);
    jvm->function_bytes = 0;
    map_deinit(&jvm->blobs);
    map_deinit(&jvm->methods);
    map_deinit(&jvm->spots);
    map_deinit(&jvm->labels);
    arena_deinit(&jvm->arena);
    jvm->last_spot = NULL;
}

void jvm_deinit(struct jvm *jvm)
{
    forget_all(jvm);
    strbuf_deinit(&jvm->chunk);
}

static uint64_t read_static(struct jvm *jvm, uint64_t address)
{
    return view_u64(jvm->memory, jvm->bias + address);
}

static void read_heaps(struct jvm *jvm)
{
    const struct jvm_layout *layout = jvm->layout;
    struct target_view *memory = jvm->memory;
    uint64_t list = read_static(jvm, layout->heaps);
    if (!list)
        return;
    uint64_t count = jvm_field_read(memory, list, layout->array_length);
    uint64_t items = jvm_field_read(memory, list, layout->array_data);
    jvm->heap_count = 0;
    for (uint64_t i = 0; i < MIN(count, JVM_MAX_HEAPS); i++) {
        uint64_t address = view_u64(memory, items + i * sizeof(uint64_t));
        uint64_t space = address + layout->heap_memory.offset;
        struct code_heap heap = {
            address,
            jvm_field_read(memory, space, layout->space_low),
            jvm_field_read(memory, space, layout->space_high),
            jvm_field_read(memory, address + layout->heap_segments.offset, layout->space_low),
            (unsigned)jvm_field_read(memory, address, layout->heap_shift),
        };
        if (!heap.start || heap.start >= heap.end || heap.shift > 16)
            continue;
        jvm->start = jvm->heap_count ? MIN(jvm->start, heap.start) : heap.start;
        jvm->end = MAX(jvm->end, heap.end);
        jvm->heaps[jvm->heap_count++] = heap;
    }
}

/* The address of one of the counters that `jstat` shows; or 0, as under -XX:-UsePerfData. */
static uint64_t find_counter(struct jvm *jvm, const char *name)
{
    uint64_t start = read_static(jvm, jvm->layout->counters_start);
    uint64_t size = read_static(jvm, jvm->layout->counters_top) - start;
    CLEANUP(strbuf_deinit) struct strbuf counters = {0};
    if (!start || size > MAX_COUNTERS || !view_add(jvm->memory, start, size, &counters))
        return 0;
    const char *found = memmem(strbuf_text(&counters), counters.length, name, strlen(name) + 1);
    if (!found)
        return 0;
    /* The name follows its entry's header, which ends in the offset of the value. */
    enum {
        HEADER = 20,
    };
    uint64_t entry = (uint64_t)(found - counters.data) - HEADER;
    struct cursor header = cursor_at(strbuf_span(&counters), entry);
    uint32_t length = cursor_u32(&header);
    uint32_t name_offset = cursor_u32(&header);
    cursor_skip(&header, 8);
    uint32_t value_offset = cursor_u32(&header);
    /* It is gathered with the heaps, and so with as many bytes. */
    bool is_sound = name_offset == HEADER && value_offset < length &&
                    entry + value_offset + jvm->layout->heap_size <= size;
    return is_sound ? start + entry + value_offset : 0;
}

static void read_start(struct jvm *jvm)
{
    const struct jvm_layout *layout = jvm->layout;
    struct target_view *memory = jvm->memory;
    read_heaps(jvm);
    uint64_t queue = read_static(jvm, layout->interpreter);
    uint64_t java_heap = read_static(jvm, layout->java_heap);
    uint64_t interpreter = jvm_field_read(memory, queue, layout->queue_buffer);
    uint64_t size = jvm_field_read(memory, queue, layout->queue_limit);
    if (!interpreter || !java_heap || !jvm->heap_count)
        return;
    jvm->interpreter_start = interpreter;
    jvm->interpreter_end = interpreter + size;
    jvm->call_stub_return = read_static(jvm, layout->call_stub_return);
    jvm->is_dense = layout->dense_flag && view_u8(memory, jvm->bias + layout->dense_flag);
    /* Only a collection that begins after a class was in use can unload it. */
    uint64_t counter = find_counter(jvm, "java.cls.unloadedClasses");
    jvm->unloads_address = counter ? counter : java_heap + layout->collections.offset;
    jvm->compiles_address = counter ? find_counter(jvm, "sun.ci.totalCompiles") : 0;
    /* The interpreter gives back its spare room once it is made, which is before Java runs. */
    jvm->is_started = jvm->methods.count || jvm->newest_id;
}

static void note_unloads(struct jvm *jvm, uint32_t unloads)
{
    if (unloads == jvm->unloads)
        return;
    jvm->unloads = unloads;
    jvm->calm_since = jvm->still_since = clock_monotonic();
    jvm->has_freed = true;
}

/*
 * Each heap counts its blobs and its free space. Those can come out the same if one method takes
 * the place of another, but then the count of compilations has moved.
 */
static void read_signs(struct jvm *jvm)
{
    uint64_t addresses[2 + JVM_MAX_HEAPS] = {jvm->unloads_address, jvm->compiles_address};
    size_t count = jvm->compiles_address ? 2 + jvm->heap_count : 1;
    size_t size = jvm->compiles_address ? MAX(jvm->layout->heap_size, 4) : 4;
    for (size_t i = 0; i < jvm->heap_count; i++)
        addresses[2 + i] = jvm->heaps[i].address;
    char signs[ARRAY_SIZE(addresses) * HOTSPOT_MAX_STRUCT];
    jvm->signs_read_at = clock_monotonic();
    size_t read =
        jvm->unloads_address ? target_gather(jvm->memory->pid, addresses, count, signs, size) : 0;
    jvm->is_gone = jvm->unloads_address && !read;
    struct cursor cursor = cursor_of((struct span){signs, read * size});
    if (read)
        note_unloads(jvm, cursor_u32(&cursor));
    if (read < MAX(count, 2)) {
        jvm->still_since = INT64_MAX;
        return;
    }
    cursor_skip(&cursor, size - 4);
    uint64_t sign = cursor_u32(&cursor) + hash_bytes(signs + 2 * size, (count - 2) * size);
    if (sign != jvm->code_sign || jvm->still_since == INT64_MAX)
        jvm->still_since = clock_monotonic();
    jvm->code_sign = sign;
}

void jvm_refresh(struct jvm *jvm, struct target_view *memory)
{
    jvm->memory = memory;
    size_t entries = jvm->blobs.capacity + jvm->methods.capacity + jvm->spots.capacity;
    if (jvm->arena.size + jvm->function_bytes + entries * sizeof(struct map_entry) > CACHE_SIZE)
        forget_all(jvm);
    if (jvm->signs_read_at >= memory->since)
        return;
    if (!jvm->is_started && !jvm->is_gone)
        read_start(jvm);
    read_signs(jvm);
}

bool jvm_is_calm(struct jvm *jvm)
{
    uint32_t unloads;
    if (jvm->calm_since <= jvm->memory->since &&
        target_read(jvm->memory->pid, jvm->unloads_address, &unloads, sizeof(unloads)))
        note_unloads(jvm, unloads);
    return jvm->calm_since <= jvm->memory->since;
}

bool jvm_may_recall(const struct jvm *jvm, int64_t seen_at)
{
    return !jvm->has_freed || jvm->memory->since - seen_at < JVM_RECENT;
}

struct function *jvm_add_function(struct jvm *jvm, const struct function_draft *draft)
{
    struct function *function = function_create(FRAME_JAVA, draft);
    if (!function)
        return NULL;
    vector_push(&jvm->functions, function);
    jvm->function_bytes += sizeof(*function) + draft->name.length + draft->file.length +
                           draft->lines.count * sizeof(struct line_entry);
    return function;
}

struct function *jvm_label(struct jvm *jvm, const char *name)
{
    struct map_entry *entry = map_put(&jvm->labels, hash_bytes(name, strlen(name)));
    if (!entry->pointer) {
        CLEANUP(function_draft_deinit) struct function_draft draft = {0};
        strbuf_add_text(&draft.name, name);
        entry->pointer = jvm_add_function(jvm, &draft);
    }
    return entry->pointer;
}
