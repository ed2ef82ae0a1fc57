/*
 * Names come from the metadata in the process's own memory, so it does not matter whether that was
 * a file, a part of a bundle, bytes from the network, or emitted. Only a PDB is read from a file.
 */
#include "base/file.h"
#include "base/mapped_file.h"
#include "base/safe_open.h"
#include "base/text.h"
#include "binary/inflate.h"
#include "capture/procfs.h"
#include "runtimes/dotnet/dotnet.h"
#include "runtimes/dotnet/pe.h"

enum {
    TOKEN_LOW_BITS = 12,
    TOKEN_PART = (1 << TOKEN_LOW_BITS) - 1,
    METHOD_ALIGNMENT = 8,
    MAX_PATH_UNITS = 4096,
    MAX_EMBEDDED_PDB_SIZE = 16 << 20,
    MAX_EMITTED_SIZE = 64 << 20,
};

struct assembly {
    uint64_t base;
    struct paged_image image;
    struct metadata metadata;
    struct extent id;
    char id_bytes[GUID_SIZE];

    struct mapped_file *pdb_file; /* or NULL */
    char *inflated_pdb;           /* likewise */
    struct paged_image pdb_image;
    struct metadata pdb;
    bool has_pdb;
};

static void assembly_destroy(struct assembly *assembly)
{
    if (!assembly)
        return;
    paged_image_deinit(&assembly->image);
    if (assembly->pdb_file)
        mapped_file_destroy(assembly->pdb_file);
    free(assembly->inflated_pdb);
    free(assembly);
}

DEFINE_POINTER_CLEANUP(struct assembly, assembly_destroy)

void dotnet_forget_assemblies(struct dotnet_state *state)
{
    map_for_each(entry, &state->assemblies)
        assembly_destroy(entry->pointer);
    map_deinit(&state->assemblies);
}

/* The module's PEImage, or 0 if it was emitted. */
static uint64_t find_image(const struct look *look, uint64_t module)
{
    uint64_t file = view_u64(look->view, module + look->layout->module_file);
    return view_u64(look->view, file + look->layout->file_image);
}

static uint64_t find_base(const struct look *look, uint64_t module)
{
    const struct dotnet_layout *layout = look->layout;
    if (layout->module_base)
        return view_u64(look->view, module + layout->module_base);
    uint64_t image = find_image(look, module);
    return image ? view_u64(look->view, view_u64(look->view, image + layout->image_loaded) +
                                            layout->loaded_base)
                 : 0;
}

/* Appends nothing for an assembly that came from no file of its own. */
static void add_path(const struct look *look, uint64_t module, struct strbuf *path)
{
    const struct dotnet_layout *layout = look->layout;
    uint64_t place = layout->module_path ? module + layout->module_path
                                         : find_image(look, module) + layout->image_path;
    struct target_view view = *look->view;
    uint64_t text = view_u64(&view, place);
    for (uint64_t i = 0; i < MAX_PATH_UNITS; i++) {
        uint32_t unit = view_u16(&view, text + 2 * i);
        if (!unit)
            break;
        if (unit >> 10 == 0xd800 >> 10)
            unit = 0x10000 + ((unit & 0x3ff) << 10 | (view_u16(&view, text + 2 * ++i) & 0x3ff));
        utf8_add(path, unit);
    }
}

static bool try_pdb(struct assembly *assembly, struct span bytes, struct span id)
{
    assembly->pdb_image = paged_image_of(bytes);
    assembly->has_pdb = metadata_read(extent_of(&assembly->pdb_image), &assembly->pdb) &&
                        pdb_has_id(&assembly->pdb, id);
    return assembly->has_pdb;
}

static void try_embedded_pdb(struct assembly *assembly, const struct pe *pe)
{
    if (!pe->embedded_pdb.size ||
        MAX(pe->embedded_pdb.size, pe->embedded_pdb_size) > MAX_EMBEDDED_PDB_SIZE)
        return;
    struct cursor deflated = extent_at(pe->embedded_pdb, 0, pe->embedded_pdb.size);
    struct inflated pdb =
        inflate_bare(cursor_bytes(&deflated, cursor_left(&deflated)), pe->embedded_pdb_size);
    assembly->inflated_pdb = pdb.data;
    assembly->image.copied += pdb.length;
    try_pdb(assembly, (struct span){pdb.data, pdb.length}, pe->pdb_id);
}

/* Tries the file of the PDB's name in the folder of `neighbour`. */
static void try_pdb_file(struct assembly *assembly, const struct pe *pe, int root,
                         const char *neighbour)
{
    if (assembly->has_pdb || *neighbour != '/')
        return;
    /* It may have been compiled on Windows. */
    const char *name = path_basename(pe->pdb_path.data);
    const char *backslash = strrchr(name, '\\');
    CLEANUP(freep)
    char *path = xasprintf("%.*s%s", (int)(path_basename(neighbour) - neighbour), neighbour,
                           backslash ? backslash + 1 : name);
    int fd = open_regular_file(root, path);
    struct mapped_file *file = NULL;
    if (fd >= 0)
        error_destroy(mapped_file_create(fd, &file));
    if (file && try_pdb(assembly, mapped_file_bytes(file), pe->pdb_id))
        assembly->pdb_file = file;
    else if (file)
        mapped_file_destroy(file);
}

static void find_pdb(const struct look *look, uint64_t module, const struct pe *pe,
                     struct assembly *assembly)
{
    try_embedded_pdb(assembly, pe);
    if (assembly->has_pdb || !pe->pdb_path.length)
        return;
    CLEANUP(closep) int root = procfs_open_root(look->process->proc, look->process->pid);
    if (root < 0)
        return;
    CLEANUP(strbuf_deinit) struct strbuf path = {0};
    add_path(look, module, &path);
    try_pdb_file(assembly, pe, root, strbuf_text(&path));
    /* A single-file app is the runtime's own binary. */
    try_pdb_file(assembly, pe, root, look->process->module->path);
    try_pdb_file(assembly, pe, root, pe->pdb_path.data);
}

static struct assembly *open_assembly(const struct look *look, uint64_t module, uint64_t base)
{
    char headers[PE_HEADERS_SIZE];
    view_read(look->view, base, headers, sizeof(headers));
    size_t size = pe_measure((struct span){headers, sizeof(headers)});
    CLEANUP(assembly_destroyp) struct assembly *assembly = xcalloc(1, sizeof(*assembly));
    assembly->base = base;
    paged_image_init(&assembly->image, look->process->pid, base, size);
    struct pe pe;
    if (!pe_read(extent_of(&assembly->image), &pe) ||
        !metadata_read(pe.metadata, &assembly->metadata))
        return NULL;
    assembly->id = metadata_module_id(&assembly->metadata);
    struct cursor id = extent_at(assembly->id, 0, GUID_SIZE);
    cursor_read(&id, assembly->id_bytes, GUID_SIZE);
    if (id.failed)
        return NULL;
    find_pdb(look, module, &pe, assembly);
    look->state->images_size += sizeof(*assembly) + assembly->image.copied;
    return MOVE(assembly);
}

/* An assembly that is unloaded may leave both of its addresses to another. */
static bool is_still_there(const struct look *look, const struct assembly *assembly, uint64_t base)
{
    char id[GUID_SIZE];
    struct target_view view = *look->view;
    return assembly->base == base && view_read(&view, base + assembly->id.offset, id, sizeof(id)) &&
           memcmp(id, assembly->id_bytes, sizeof(id)) == 0;
}

static struct assembly *find_assembly(const struct look *look, uint64_t module, uint64_t base)
{
    struct map_entry *entry = map_put(&look->state->assemblies, module);
    if (!entry->pointer || !is_still_there(look, entry->pointer, base)) {
        assembly_destroy(entry->pointer);
        entry->pointer = open_assembly(look, module, base);
    }
    return entry->pointer;
}

/* A method, as metadata knows it. */
struct definition {
    uint64_t module;
    uint32_t method;
    uint32_t type; /* 0 if the runtime keeps it elsewhere */
};

/*
 * In .NET 8 a MethodTable has the module that loaded it. If another defines it, as for List<Ours>,
 * that is in one of a row of optional slots: two in the table, and the rest after its virtuals.
 */
static uint64_t find_module_slot(const struct look *look, uint64_t type, uint32_t flags)
{
    enum {
        HAS_OTHER_MODULE = 0x10,
        INNER_SLOTS = 48,
        INNER_SLOT_COUNT = 2,
        VIRTUALS_IN_CHUNK = 8,
    };
    if (look->layout->major > 8 || !(flags & HAS_OTHER_MODULE))
        return type + look->layout->type_module;
    uint64_t slot = (uint64_t)__builtin_popcount(flags & (HAS_OTHER_MODULE - 1));
    uint64_t virtuals = view_u16(look->view, type + look->layout->type_virtuals);
    if (slot >= INNER_SLOT_COUNT)
        slot += (virtuals + VIRTUALS_IN_CHUNK - 1) / VIRTUALS_IN_CHUNK;
    return type + INNER_SLOTS + slot * 8;
}

static struct definition find_definition(const struct look *look, uint64_t descriptor)
{
    const struct dotnet_layout *layout = look->layout;
    struct target_view *view = look->view;
    uint64_t index = view_u8(view, descriptor + layout->method_chunk_index);
    uint64_t chunk = descriptor - index * METHOD_ALIGNMENT - layout->chunk_size;
    uint32_t high = view_u16(view, chunk + layout->chunk_token) & TOKEN_PART;
    uint32_t low = view_u16(view, descriptor + layout->method_token) & TOKEN_PART;

    uint64_t type = view_u64(view, chunk + layout->chunk_type);
    uint64_t canonical = view_u64(view, type + layout->type_canonical);
    type = canonical & 3 ? canonical & ~UINT64_C(3) : type;
    uint32_t flags = view_u32(view, type + layout->type_flags);
    uint32_t row = layout->major > 8 ? flags >> 8 : flags >> 16 == UINT16_MAX ? 0 : flags >> 16;
    return (struct definition){view_u64(view, find_module_slot(look, type, flags)),
                               high << TOKEN_LOW_BITS | low, row};
}

static bool add_name(struct metadata *metadata, struct definition definition,
                     struct function_draft *draft)
{
    /* The runtime and the metadata must agree on whose method it is. */
    uint32_t type = metadata_find_owner(metadata, definition.method);
    if ((definition.type && type != definition.type) ||
        !metadata_add_method_name(metadata, type, definition.method, &draft->name))
        return false;
    strbuf_add_span(&draft->module, metadata_module_name(metadata));
    return true;
}

/* The runtime writes out an emitted module's metadata anew whenever a type is finished. */
static bool describe_emitted(const struct look *look, struct definition definition,
                             struct function_draft *draft)
{
    const struct dotnet_layout *layout = look->layout;
    uint64_t place = definition.module + layout->module_emitted;
    uint64_t buffer = view_u64(look->view, place);
    uint32_t size = view_u32(look->view, buffer);
    uint64_t data = buffer + layout->emitted_data;
    data = layout->major > 8 ? data : view_u64(look->view, data);
    if (size > MAX_EMITTED_SIZE)
        return false;
    CLEANUP(paged_image_deinit) struct paged_image image;
    paged_image_init(&image, look->process->pid, data, size);
    struct metadata metadata;
    uint64_t now;
    return metadata_read(extent_of(&image), &metadata) && add_name(&metadata, definition, draft) &&
           target_read(look->process->pid, place, &now, sizeof(now)) && now == buffer;
}

static bool describe_dynamic(const struct look *look, uint64_t descriptor,
                             struct function_draft *draft)
{
    uint64_t name = view_u64(look->view, descriptor + look->layout->dynamic_method_name);
    if (!view_add_string(look->view, name, FUNCTION_MAX_TEXT, &draft->name))
        return false;
    if (!draft->name.length)
        strbuf_add_text(&draft->name, "[dynamic method]");
    return true;
}

bool dotnet_describe(const struct look *look, uint64_t descriptor, struct function_draft *draft)
{
    if ((view_u16(look->view, descriptor + look->layout->method_flags) & METHOD_CLASS) ==
        METHOD_DYNAMIC)
        return describe_dynamic(look, descriptor, draft);
    struct definition definition = find_definition(look, descriptor);
    uint64_t base = find_base(look, definition.module);
    if (look->view->failed)
        return false;
    if (!base)
        return describe_emitted(look, definition, draft);
    struct assembly *assembly = find_assembly(look, definition.module, base);
    if (!assembly)
        return false;
    size_t copied = assembly->image.copied;
    bool is_named = add_name(&assembly->metadata, definition, draft);
    look->state->images_size += assembly->image.copied - copied;
    if (assembly->has_pdb &&
        (!pdb_read_method(&assembly->pdb, definition.method, draft) ||
         (assembly->pdb_file && !mapped_file_is_intact(assembly->pdb_file, span_of(""))))) {
        strbuf_deinit(&draft->file);
        draft->lines.count = draft->start_line = 0;
    }
    return is_named;
}
