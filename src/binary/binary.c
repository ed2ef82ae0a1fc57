#include "binary/binary.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/cursor.h"
#include "base/file.h"
#include "base/mapped_file.h"
#include "base/remarks.h"
#include "base/strbuf.h"
#include "binary/allowance.h"
#include "binary/debug_file.h"
#include "binary/inflate.h"

#define SEGMENT_LIMIT 1024
/* Notes are looked for in this many sections, and in this much of each. */
#define NOTE_SECTION_LIMIT 1024
#define NOTES_LIMIT KiB(64)

struct section {
    Elf64_Shdr header;
    bool tried_inflating;
    struct inflated inflated;
};

/* The headers are copied, so what was checked stays true if the file changes. */
struct binary {
    char *path;
    int root;
    struct mapped_file *file; /* or */
    char *memory;
    struct span bytes;

    Elf64_Ehdr header;
    Elf64_Phdr *segments;
    size_t segment_count;
    struct section *sections;
    size_t section_count;
    struct span section_names;
    char build_id[BUILD_ID_SIZE_LIMIT];
    size_t build_id_length;
    struct strbuf witness; /* the file from its start to the end of its build id, if that is near */

    atomic_bool said_too_large;
    pthread_mutex_t inflate_lock;
    pthread_mutex_t debug_file_lock;
    bool sought_debug_file;
    struct binary *debug_file;
};

/* As much of that range as the file has. */
static struct span file_part(const struct binary *binary, uint64_t offset, uint64_t length)
{
    struct cursor cursor = cursor_at(binary->bytes, offset);
    return cursor_bytes(&cursor, MIN(length, cursor_left(&cursor)));
}

static struct span stored_section(const struct binary *binary, const Elf64_Shdr *header)
{
    struct cursor cursor = cursor_at(binary->bytes, header->sh_offset);
    return cursor_bytes(&cursor, header->sh_type == SHT_NOBITS ? 0 : header->sh_size);
}

static struct region segment_region(const struct binary *binary, const Elf64_Phdr *segment)
{
    return (struct region){file_part(binary, segment->p_offset, segment->p_filesz),
                           segment->p_vaddr};
}

static struct error *read_file_header(struct binary *binary)
{
    if (!span_starts_with(binary->bytes, ELFMAG))
        return error_create(ERROR_INPUT, "not an ELF file");
    struct cursor cursor = cursor_of(binary->bytes);
    cursor_read(&cursor, &binary->header, sizeof(binary->header));
    TRY(cursor_check(&cursor, "the ELF header"));
    if (binary->header.e_ident[EI_CLASS] != ELFCLASS64 ||
        binary->header.e_ident[EI_DATA] != ELFDATA2LSB)
        return error_create(ERROR_UNSUPPORTED, "not a 64-bit little-endian ELF file");
    return NULL;
}

static struct error *read_segments(struct binary *binary)
{
    size_t count = binary->header.e_phnum;
    if (!count)
        return NULL;
    if (count > SEGMENT_LIMIT)
        return error_create(ERROR_TOO_LARGE, "%zu program headers; the limit is %d", count,
                            SEGMENT_LIMIT);
    struct cursor cursor = cursor_at(binary->bytes, binary->header.e_phoff);
    if (binary->header.e_phentsize != sizeof(Elf64_Phdr))
        cursor_fail(&cursor);
    binary->segments = xcalloc(count, sizeof(Elf64_Phdr));
    binary->segment_count = count;
    cursor_read(&cursor, binary->segments, count * sizeof(Elf64_Phdr));
    return cursor_check(&cursor, "the program header table");
}

/* A program runs without section headers, so bad ones only mean that it has none. */
static void read_sections(struct binary *binary)
{
    const Elf64_Ehdr *header = &binary->header;
    struct cursor cursor = cursor_at(binary->bytes, header->e_shoff);
    if (!header->e_shoff || header->e_shentsize != sizeof(Elf64_Shdr) ||
        header->e_shstrndx >= header->e_shnum ||
        header->e_shnum > cursor_left(&cursor) / sizeof(Elf64_Shdr))
        return;
    binary->section_count = header->e_shnum;
    binary->sections = xcalloc(binary->section_count, sizeof(struct section));
    for (size_t i = 0; i < binary->section_count; i++)
        cursor_read(&cursor, &binary->sections[i].header, sizeof(Elf64_Shdr));
    binary->section_names = stored_section(binary, &binary->sections[header->e_shstrndx].header);
}

static struct error *read_headers(struct binary *binary)
{
    TRY(read_file_header(binary));
    TRY(read_segments(binary));
    read_sections(binary);
    struct span id = binary_note(binary, "GNU", NT_GNU_BUILD_ID);
    if (id.length && id.length <= sizeof(binary->build_id)) {
        memcpy(binary->build_id, id.data, id.length);
        binary->build_id_length = id.length;
        size_t end = (size_t)(id.data - binary->bytes.data) + id.length;
        if (end <= KiB(4))
            strbuf_add(&binary->witness, binary->bytes.data, end);
    }
    return NULL;
}

static struct binary *allocate_binary(const char *path)
{
    struct binary *binary = xcalloc(1, sizeof(*binary));
    binary->path = xstrdup(path);
    binary->root = -1;
    pthread_mutex_init(&binary->inflate_lock, NULL);
    pthread_mutex_init(&binary->debug_file_lock, NULL);
    return binary;
}

struct error *binary_create(int fd, const char *path, int root, struct binary **binary)
{
    CLEANUP(binary_destroyp) struct binary *made = allocate_binary(path);
    TRY(error_wrap(mapped_file_create(fd, &made->file), "%s", path));
    made->bytes = mapped_file_bytes(made->file);
    TRY(error_wrap(read_headers(made), "%s", path));
    if (root >= 0) {
        made->root = fcntl(root, F_DUPFD_CLOEXEC, 0);
        if (made->root < 0)
            return error_from_errno(errno, "%s: cannot keep its root folder open", path);
    }
    *binary = MOVE(made);
    return NULL;
}

struct error *binary_create_in_memory(char *bytes, size_t length, const char *path,
                                      struct binary **binary)
{
    CLEANUP(binary_destroyp) struct binary *made = allocate_binary(path);
    made->memory = bytes;
    made->bytes = (struct span){bytes, length};
    TRY(error_wrap(read_headers(made), "%s", path));
    *binary = MOVE(made);
    return NULL;
}

struct error *binary_create_vdso(struct binary **binary)
{
    const Elf64_Ehdr *image = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    if (!image)
        return error_create(ERROR_UNSUPPORTED, "this kernel maps no vDSO");
    /* The kernel maps the whole file, which ends with the section headers. */
    size_t length = image->e_shoff + (size_t)image->e_shnum * image->e_shentsize;
    return binary_create_in_memory(xmemdup(image, length), length, "[vdso]", binary);
}

void binary_destroy(struct binary *binary)
{
    if (!binary)
        return;
    binary_destroy(binary->debug_file);
    for (size_t i = 0; i < binary->section_count; i++)
        free(binary->sections[i].inflated.data);
    if (binary->file)
        mapped_file_destroy(binary->file);
    closep(&binary->root);
    pthread_mutex_destroy(&binary->inflate_lock);
    pthread_mutex_destroy(&binary->debug_file_lock);
    free(binary->sections);
    free(binary->segments);
    free(binary->memory);
    free(binary->path);
    strbuf_deinit(&binary->witness);
    free(binary);
}

const char *binary_path(const struct binary *binary)
{
    return binary->path;
}

struct span binary_build_id(const struct binary *binary)
{
    return (struct span){binary->build_id, binary->build_id_length};
}

uint16_t binary_machine(const struct binary *binary)
{
    return binary->header.e_machine;
}

uint64_t binary_entry(const struct binary *binary)
{
    return binary->header.e_entry;
}

struct span binary_bytes(const struct binary *binary)
{
    return binary->bytes;
}

int binary_root(const struct binary *binary)
{
    return binary->root;
}

bool binary_is_intact(struct binary *binary)
{
    return !binary->file || mapped_file_is_intact(binary->file, strbuf_span(&binary->witness));
}

const Elf64_Phdr *binary_program_header(const struct binary *binary, size_t index)
{
    return index < binary->segment_count ? &binary->segments[index] : NULL;
}

const Elf64_Shdr *binary_section_header(const struct binary *binary, size_t index)
{
    return index < binary->section_count ? &binary->sections[index].header : NULL;
}

static bool is_executable(const Elf64_Phdr *segment)
{
    return segment->p_type == PT_LOAD && (segment->p_flags & PF_X);
}

bool binary_mapping_address(const struct binary *binary, uint64_t offset, uint64_t length,
                            uint64_t *address)
{
    /* Segments may share a page of the file, so take the one that fills most of the mapping. */
    uint64_t best_overlap = 0;
    for (size_t i = 0; i < binary->segment_count; i++) {
        const Elf64_Phdr *segment = &binary->segments[i];
        uint64_t start = MAX(offset, segment->p_offset);
        uint64_t end = MIN(offset + length, segment->p_offset + segment->p_filesz);
        if (is_executable(segment) && start < end && end - start > best_overlap) {
            best_overlap = end - start;
            *address = segment->p_vaddr + (offset - segment->p_offset);
        }
    }
    return best_overlap > 0;
}

bool binary_is_code(const struct binary *binary, uint64_t address)
{
    for (size_t i = 0; i < binary->segment_count; i++) {
        const Elf64_Phdr *segment = &binary->segments[i];
        if (is_executable(segment) && address - segment->p_vaddr < segment->p_memsz)
            return true;
    }
    return false;
}

struct region binary_segment_at(const struct binary *binary, uint64_t address)
{
    for (size_t i = 0; i < binary->segment_count; i++) {
        if (binary->segments[i].p_type != PT_LOAD)
            continue;
        struct region region = segment_region(binary, &binary->segments[i]);
        if (address >= region.address && address - region.address < region.bytes.length)
            return region;
    }
    return (struct region){0};
}

struct region binary_segment(const struct binary *binary, uint32_t type)
{
    for (size_t i = 0; i < binary->segment_count; i++) {
        if (binary->segments[i].p_type == type)
            return segment_region(binary, &binary->segments[i]);
    }
    return (struct region){0};
}

struct span binary_bytes_from(const struct binary *binary, uint64_t address)
{
    struct region segment = binary_segment_at(binary, address);
    struct cursor cursor = cursor_at(segment.bytes, address - segment.address);
    return cursor_bytes(&cursor, cursor_left(&cursor));
}

/* Cut to a length that no name we look for has, in case the table has no NULs. */
static struct span section_name(const struct binary *binary, const Elf64_Shdr *header)
{
    struct cursor cursor = cursor_at(binary->section_names, header->sh_name);
    cursor = cursor_sub(&cursor, MIN(cursor_left(&cursor), 64));
    return cursor_string(&cursor);
}

size_t binary_find_section(const struct binary *binary, const char *name)
{
    for (size_t i = 1; i < binary->section_count; i++) {
        const Elf64_Shdr *header = &binary->sections[i].header;
        struct span found = section_name(binary, header);
        bool matches = span_starts_with(found, ".zdebug") && name[0] == '.'
                           ? span_is((struct span){found.data + 2, found.length - 2}, name + 1)
                           : span_is(found, name);
        if (matches && header->sh_type != SHT_NOBITS)
            return i;
    }
    return 0;
}

static bool is_compressed(const struct binary *binary, const Elf64_Shdr *header)
{
    return header->sh_flags & SHF_COMPRESSED ||
           span_starts_with(section_name(binary, header), ".zdebug");
}

uint64_t binary_inflated_size(const struct binary *binary, const char *name)
{
    size_t index = binary_find_section(binary, name);
    const Elf64_Shdr *header = index ? &binary->sections[index].header : NULL;
    if (!header || !is_compressed(binary, header))
        return 0;
    return inflate_stated_size(stored_section(binary, header), header->sh_flags & SHF_COMPRESSED);
}

struct region binary_section_at(struct binary *binary, size_t index)
{
    if (!index || index >= binary->section_count)
        return (struct region){0};
    struct section *section = &binary->sections[index];
    struct span stored = stored_section(binary, &section->header);
    bool flagged = section->header.sh_flags & SHF_COMPRESSED;
    if (!is_compressed(binary, &section->header))
        return (struct region){stored, section->header.sh_addr};

    pthread_mutex_lock(&binary->inflate_lock);
    if (!section->tried_inflating &&
        binary_may_take(binary, inflate_stated_size(stored, flagged))) {
        section->inflated = flagged ? inflate_section(stored) : inflate_zdebug_section(stored);
        section->tried_inflating = true;
    }
    struct span bytes = {section->inflated.data, section->inflated.length};
    pthread_mutex_unlock(&binary->inflate_lock);
    return (struct region){bytes, 0};
}

struct region binary_section(struct binary *binary, const char *name)
{
    return binary_section_at(binary, binary_find_section(binary, name));
}

uint64_t binary_dynamic_value(const struct binary *binary, uint64_t tag)
{
    struct cursor cursor = cursor_of(binary_segment(binary, PT_DYNAMIC).bytes);
    for (uint64_t found; (found = cursor_u64(&cursor)) != DT_NULL;) {
        uint64_t value = cursor_u64(&cursor);
        if (found == tag)
            return value;
    }
    return 0;
}

struct span binary_dynamic_table(const struct binary *binary, uint64_t address_tag,
                                 uint64_t size_tag)
{
    uint64_t address = binary_dynamic_value(binary, address_tag);
    struct cursor cursor = cursor_of(binary_bytes_from(binary, address));
    return cursor_bytes(&cursor, address ? binary_dynamic_value(binary, size_tag) : 0);
}

static struct span find_note(struct span notes, uint64_t alignment, const char *owner,
                             uint32_t type)
{
    size_t padding_mask = alignment == 8 ? 7 : 3;
    struct cursor cursor = cursor_of((struct span){notes.data, MIN(notes.length, NOTES_LIMIT)});
    while (cursor_left(&cursor)) {
        Elf64_Nhdr header;
        cursor_read(&cursor, &header, sizeof(header));
        struct cursor name = cursor_sub(&cursor, header.n_namesz);
        cursor_skip(&cursor, -cursor_offset(&cursor) & padding_mask);
        struct span contents = cursor_bytes(&cursor, header.n_descsz);
        if (header.n_type == type && span_is(cursor_string(&name), owner))
            return contents;
        cursor_skip(&cursor, -cursor_offset(&cursor) & padding_mask);
    }
    return (struct span){0};
}

struct span binary_note(const struct binary *binary, const char *owner, uint32_t type)
{
    /* Sections come first: a separate debug file's segments may not describe its own layout. */
    struct span note = {0};
    for (size_t i = 0; i < MIN(binary->section_count, NOTE_SECTION_LIMIT) && !note.length; i++) {
        const Elf64_Shdr *header = &binary->sections[i].header;
        if (header->sh_type == SHT_NOTE)
            note = find_note(stored_section(binary, header), header->sh_addralign, owner, type);
    }
    for (size_t i = 0; i < binary->segment_count && !note.length; i++) {
        const Elf64_Phdr *segment = &binary->segments[i];
        if (segment->p_type == PT_NOTE)
            note = find_note(segment_region(binary, segment).bytes, segment->p_align, owner, type);
    }
    return note;
}

struct binary *binary_debug_file(struct binary *binary)
{
    pthread_mutex_lock(&binary->debug_file_lock);
    if (!binary->sought_debug_file) {
        binary->debug_file = debug_file_find(binary);
        binary->sought_debug_file = true;
    }
    pthread_mutex_unlock(&binary->debug_file_lock);
    return binary->debug_file;
}

/* It looks for none. */
static struct binary *known_debug_file(struct binary *binary)
{
    pthread_mutex_lock(&binary->debug_file_lock);
    struct binary *debug_file = binary->debug_file;
    pthread_mutex_unlock(&binary->debug_file_lock);
    return debug_file;
}

void binary_release_pages(struct binary *binary)
{
    for (; binary; binary = known_debug_file(binary)) {
        if (binary->file)
            mapped_file_release_pages(binary->file);
    }
}

void binary_forget_dwarf(struct binary *binary)
{
    for (; binary; binary = known_debug_file(binary)) {
        /* The unwinder reads this one, on another thread. */
        size_t rules = binary_find_section(binary, ".debug_frame");
        pthread_mutex_lock(&binary->inflate_lock);
        for (size_t i = 0; i < binary->section_count; i++) {
            struct section *section = &binary->sections[i];
            struct span name = section_name(binary, &section->header);
            if (i == rules || !section->inflated.data ||
                !(span_starts_with(name, ".debug_") || span_starts_with(name, ".zdebug_")))
                continue;
            free(section->inflated.data);
            section->inflated = (struct inflated){0};
            section->tried_inflating = false;
        }
        pthread_mutex_unlock(&binary->inflate_lock);
    }
}

void binary_say_too_large(struct binary *binary)
{
    if (!atomic_exchange(&binary->said_too_large, true))
        remark("%s is too large to read whole within --max-memory, so its frames may lack "
               "lines or names",
               binary->path);
}

bool binary_may_take(struct binary *binary, uint64_t size)
{
    if (size > allowance_get())
        binary_say_too_large(binary);
    return size <= allowance_get();
}
