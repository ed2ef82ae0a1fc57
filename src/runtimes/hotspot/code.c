/* The code cache: from an address to its blob, and whether a blob is still there. */
#include "binary/symbol_lookup.h"
#include "runtimes/hotspot/jvm.h"

enum {
    FREE_SEGMENT = 0xff,
    MAX_HOPS = 4096,
    MAX_BLOB_NAME = 200,
    MAX_FRAME_WORDS = 1 << 20,
    MAX_STUBS = 4096,
    LEVEL_C2 = 4,
};

/* The start of the block that holds the address; or 0. */
static uint64_t find_block(struct jvm *jvm, uint64_t address)
{
    const struct code_heap *heap = jvm->heaps;
    while (heap < jvm->heaps + jvm->heap_count && (address < heap->start || address >= heap->end))
        heap++;
    if (heap == jvm->heaps + jvm->heap_count)
        return 0;
    uint64_t segment = (address - heap->start) >> heap->shift;
    for (int i = 0; i < MAX_HOPS; i++) {
        uint8_t back;
        if (!view_read(jvm->memory, heap->segments + segment, &back, 1) || back == FREE_SEGMENT ||
            back > segment)
            return 0;
        if (!back)
            return heap->start + (segment << heap->shift);
        segment -= back;
    }
    return 0;
}

/* A header is its block's, and then its own. */
static size_t header_size(const struct jvm_layout *layout)
{
    return (size_t)layout->block_size + layout->nmethod_size;
}

static struct span own_part(const struct jvm_layout *layout, const char *header)
{
    return (struct span){header + layout->block_size, layout->nmethod_size};
}

static bool is_used(const struct jvm_layout *layout, const char *header)
{
    return jvm_field_of((struct span){header, layout->block_size}, layout->block_used);
}

/* Freeing leaves all but the block's mark as it was. No two compilations have the same id. */
static bool is_header_of(const struct jvm_layout *layout, const char *header,
                         const struct blob *blob)
{
    struct span own = own_part(layout, header);
    return is_used(layout, header) && jvm_field_of(own, layout->blob_name) == blob->name &&
           jvm_field_of(own, layout->blob_size) == blob->size &&
           (blob->kind < BLOB_COMPILED ||
            jvm_field_of(own, layout->compile_id) == blob->compile_id);
}

static enum blob_kind kind_of(const char *name)
{
    if (strcmp(name, "nmethod") == 0)
        return BLOB_COMPILED;
    if (strcmp(name, "native nmethod") == 0)
        return BLOB_NATIVE;
    if (strcmp(name, "SafepointBlob") == 0)
        return BLOB_SAFEPOINT;
    return strstr(name, " adapters") ? BLOB_ADAPTER : BLOB_STUBS;
}

static void read_nmethod(const struct jvm_layout *layout, struct span own, struct blob *blob)
{
#define GET(field) jvm_field_of(own, layout->field)
    blob->method = GET(method);
    blob->compile_id = (uint32_t)GET(compile_id);
    blob->tier = GET(level) == LEVEL_C2 ? TIER_C2 : TIER_C1;
    blob->tier = blob->kind == BLOB_NATIVE ? TIER_JNI : blob->tier;
    blob->original_pc = (int32_t)GET(original_pc);
    blob->stubs = blob->address + GET(stub_offset);
    /* It is -1 where the frame is never complete. */
    uint64_t complete = GET(frame_complete);
    blob->frame_complete = blob->start + ((int16_t)complete == -1 ? 0 : complete);
    uint64_t points_end;
    if (layout->release < 23) {
        blob->entry = GET(entry);
        blob->deopt = GET(deopt);
        blob->deopt_handle = GET(deopt_handle);
        blob->scopes = GET(scopes);
        blob->metadata = blob->address + GET(metadata_offset);
        blob->points = blob->address + GET(points_offset);
        points_end = blob->address + GET(dependencies_offset);
    } else {
        blob->entry = blob->start + GET(entry_offset);
        blob->deopt = blob->address + GET(deopt_offset);
        blob->deopt_handle = blob->address + GET(deopt_handle_offset);
        blob->scopes = GET(immutable_data) + GET(scopes_offset);
        blob->metadata = layout->release < 25 ? blob->end + GET(metadata_offset)
                                              : GET(mutable_data) + GET(relocation_size);
        blob->points = GET(immutable_data) + GET(points_offset);
        points_end = blob->scopes;
    }
    if (blob->kind == BLOB_COMPILED && points_end > blob->points)
        blob->point_count = (uint32_t)((points_end - blob->points) / layout->point_size);
#undef GET
}

static bool read_blob(struct jvm *jvm, uint64_t address, const char *header, struct blob *blob)
{
    const struct jvm_layout *layout = jvm->layout;
    struct span own = own_part(layout, header);
    uint64_t words = jvm_field_of(own, layout->frame_size);
    *blob = (struct blob){
        .checked_at = jvm->memory->since,
        .found_at = clock_monotonic(),
        .tier = TIER_STUB,
        .frame_size = words >= 2 && words < MAX_FRAME_WORDS ? (int32_t)words * 8 : 0,
        .address = address,
        .name = jvm_field_of(own, layout->blob_name),
        .size = (uint32_t)jvm_field_of(own, layout->blob_size),
        .start = layout->release < 23 ? jvm_field_of(own, layout->code_begin)
                                      : address + jvm_field_of(own, layout->code_offset),
        .end = address + jvm_field_of(own, layout->data_offset),
    };
    CLEANUP(strbuf_deinit) struct strbuf name = {0};
    if (blob->start <= address || blob->start >= blob->end || blob->end > address + blob->size ||
        !view_add_string(jvm->memory, blob->name, MAX_BLOB_NAME, &name))
        return false;
    blob->kind = kind_of(strbuf_text(&name));
    if (blob->kind >= BLOB_COMPILED)
        read_nmethod(layout, own, blob);
    return true;
}

/*
 * Code of another shape would not fit the sample's stack. But a program that loads classes in a
 * loop makes the same shape again and again, and the JVM puts it in the same place.
 */
static void date_blob(struct jvm *jvm, struct blob *blob)
{
    if (blob->kind < BLOB_COMPILED || blob->compile_id <= jvm->newest_id)
        return;
    if (jvm_is_calm(jvm)) {
        jvm->newest_id = blob->compile_id;
        return;
    }
    const struct method *method = jvm_compiled_method(jvm, blob->method);
    blob->may_be_new = !method || !method->is_lasting;
}

static void set_checked(const struct jvm *jvm, struct blob *blob, int64_t time)
{
    blob->checked_at = time;
    blob->unloads = jvm->unloads;
}

static void set_gone(struct jvm *jvm, struct blob *blob)
{
    blob->is_gone = true;
    jvm->has_freed |= blob->kind >= BLOB_COMPILED;
}

struct blob *jvm_find_blob(struct jvm *jvm, uint64_t address)
{
    const struct jvm_layout *layout = jvm->layout;
    uint64_t block = find_block(jvm, address);
    char header[2 * HOTSPOT_MAX_STRUCT];
    if (!block || !view_read(jvm->memory, block, header, header_size(layout)) ||
        !is_used(layout, header))
        return NULL;
    struct blob *blob = map_get(&jvm->blobs, block);
    if (blob && !is_header_of(layout, header, blob))
        set_gone(jvm, blob);
    if (!blob || blob->is_gone) {
        struct blob found;
        if (!read_blob(jvm, block + layout->block_size, header, &found))
            return NULL;
        date_blob(jvm, &found);
        jvm->lessons++;
        blob = memcpy(arena_alloc(&jvm->arena, sizeof(found)), &found, sizeof(found));
        map_put(&jvm->blobs, block)->pointer = blob;
    }
    return blob->start <= address && address < blob->end ? blob : NULL;
}

void jvm_check_blobs(struct jvm *jvm, struct blob *const *blobs, size_t count)
{
    const struct jvm_layout *layout = jvm->layout;
    size_t size = header_size(layout);
    uint64_t blocks[JVM_MAX_CHECKS];
    for (size_t i = 0; i < count; i++)
        blocks[i] = blobs[i]->address - layout->block_size;
    CLEANUP(freep) char *headers = xmalloc(count * size);
    int64_t now = clock_monotonic();
    /* The code cache never shrinks, so a read fails only when the process has gone. */
    bool is_read = target_gather(jvm->memory->pid, blocks, count, headers, size) == count;
    for (size_t i = 0; i < count; i++) {
        if (is_read ? is_header_of(layout, headers + i * size, blobs[i])
                    : blobs[i]->kind < BLOB_COMPILED || jvm_may_recall(jvm, blobs[i]->checked_at))
            set_checked(jvm, blobs[i], now);
        else
            set_gone(jvm, blobs[i]);
    }
}

/* One blob holds hundreds of stubs. Only a list that the tables leave out tells them apart. */
static uint64_t find_stub_name(struct jvm *jvm, uint64_t address)
{
    struct jvm_build *build = jvm->build;
    Elf64_Sym symbol;
    if (!build->has_sought_stubs && jvm->library &&
        binary_find_symbol(jvm->library, "_ZN12StubCodeDesc5_listE", STT_OBJECT, &symbol))
        build->stub_list = symbol.st_value;
    build->has_sought_stubs = true;
    struct {
        uint64_t next, group, name, start, end;
    } stub = {build->stub_list ? view_u64(jvm->memory, jvm->bias + build->stub_list) : 0};
    for (int i = 0; i < MAX_STUBS && stub.next; i++) {
        view_read(jvm->memory, stub.next, &stub, sizeof(stub));
        if (jvm->start <= stub.start && stub.start <= address && address < stub.end &&
            stub.end <= jvm->end)
            return stub.name;
    }
    return 0;
}

struct function *jvm_name_stub(struct jvm *jvm, const struct blob *blob, uint64_t address)
{
    CLEANUP(strbuf_deinit) struct strbuf name = {0};
    view_add_string(jvm->memory, blob->name, MAX_BLOB_NAME, &name);
    uint64_t own =
        span_starts_with(strbuf_span(&name), "StubRoutines") ? find_stub_name(jvm, address) : 0;
    if (own) {
        strbuf_set_length(&name, 0);
        view_add_string(jvm->memory, own, MAX_BLOB_NAME, &name);
    }
    return jvm_label(jvm, strbuf_text(&name));
}
