/* Knows a copy of the builtins from other generated code. */
#include "runtimes/v8/frame.h"

enum {
    PAGE = 4096,
    /* The builtins of any version take between these. */
    SMALLEST_COPY = 1 << 20,
    LARGEST_COPY = 4 << 20,
    MAX_COPIES = 4096,
};

/* Where in the binary the code at `start` was copied from; or 0. */
static uint64_t find_original(const struct v8_reader *reader, uint64_t start)
{
    struct binary *binary = reader->process->module->binary;
    char head[256];
    if (!view_read(reader->memory, start, head, sizeof(head)) ||
        memcmp(head, head + 1, sizeof(head) - 1) == 0)
        return 0;
    const Elf64_Phdr *header;
    for (size_t i = 0; (header = binary_program_header(binary, i)); i++) {
        if (header->p_type != PT_LOAD || !(header->p_flags & PF_X))
            continue;
        struct region code = binary_segment_at(binary, header->p_vaddr);
        for (size_t at = -code.address % PAGE; at + sizeof(head) <= code.bytes.length; at += PAGE)
            if (memcmp(code.bytes.data + at, head, sizeof(head)) == 0)
                return code.address + at;
    }
    return 0;
}

uint64_t v8_find_in_copy(const struct v8_frame *frame)
{
    const struct mapping *mapping = address_space_find(frame->walk->space, frame->walk->pc - 1);
    struct map *copies = &frame->reader.known->copies;
    if (!mapping || mapping->end - mapping->start < SMALLEST_COPY ||
        mapping->end - mapping->start > LARGEST_COPY)
        return 0;
    uint64_t key = hash_u64(mapping->start) ^ mapping->end;
    const struct map_entry *entry = map_find(copies, key);
    uint64_t original = entry ? entry->value : find_original(&frame->reader, mapping->start);
    if (!entry) {
        if (copies->count >= MAX_COPIES)
            map_deinit(copies);
        map_put(copies, key)->value = original;
    }
    return original ? original + (frame->walk->pc - mapping->start) : 0;
}
