#include "binary/cfi_entry.h"

#include <dwarf.h>

static uint64_t read_encoded(struct cursor *cursor, uint8_t encoding)
{
    switch (encoding & 0x0f) {
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return cursor_u64(cursor);
    case DW_EH_PE_uleb128:
        return cursor_uleb(cursor);
    case DW_EH_PE_sleb128:
        return (uint64_t)cursor_sleb(cursor);
    case DW_EH_PE_udata2:
        return cursor_u16(cursor);
    case DW_EH_PE_sdata2:
        return (uint64_t)(int16_t)cursor_u16(cursor);
    case DW_EH_PE_udata4:
        return cursor_u32(cursor);
    case DW_EH_PE_sdata4:
        return (uint64_t)(int32_t)cursor_u32(cursor);
    default:
        cursor_fail(cursor);
        return 0;
    }
}

uint64_t cfi_read_pointer(struct cursor *cursor, const struct region *region, uint8_t encoding)
{
    uint64_t here = region->address + cursor_offset(cursor);
    uint64_t value = read_encoded(cursor, encoding);
    switch (encoding & 0xf0) {
    case DW_EH_PE_absptr:
        return value;
    case DW_EH_PE_pcrel:
        return here + value;
    default:
        cursor_fail(cursor);
        return 0;
    }
}

struct framing {
    struct cursor body; /* after the id */
    bool is_common;
    uint64_t common_offset;
};

static struct framing read_framing(const struct cfi_section *section, uint64_t offset)
{
    struct cursor cursor = cursor_at(section->region.bytes, offset);
    uint64_t length = cursor_u32(&cursor);
    bool wide = length == UINT32_MAX;
    struct framing framing = {cursor_sub(&cursor, wide ? cursor_u64(&cursor) : length)};
    uint64_t id_offset = cursor_offset(&framing.body);
    wide &= section->is_debug_frame;
    uint64_t id = wide ? cursor_u64(&framing.body) : cursor_u32(&framing.body);
    framing.is_common = section->is_debug_frame ? id == (wide ? UINT64_MAX : UINT32_MAX) : id == 0;
    framing.common_offset = section->is_debug_frame ? id : id_offset - id;
    return framing;
}

uint64_t cfi_entry_next(const struct cfi_section *section, uint64_t offset)
{
    struct cursor body = read_framing(section, offset).body;
    return body.failed ? 0 : cursor_offset(&body) + cursor_left(&body);
}

/* The letters after 'z' say what `data` holds. False for one that could change what rules mean. */
static bool read_augmentation(struct span letters, struct cursor data, struct cfi_entry *entry)
{
    for (size_t i = 1; i < letters.length; i++) {
        switch (letters.data[i]) {
        case 'R':
            entry->pointer_encoding = cursor_u8(&data);
            break;
        case 'P':
            read_encoded(&data, cursor_u8(&data));
            break;
        case 'L':
            cursor_skip(&data, 1);
            break;
        case 'S':
            entry->signal_frame = true;
            break;
        case 'B': /* arm64: which key signs return addresses */
        case 'G': /* arm64: the frame's memory is tagged */
            break;
        default:
            return false;
        }
    }
    return !data.failed;
}

static bool read_common(const struct cfi_section *section, uint64_t offset, struct cfi_entry *entry,
                        bool *augmented)
{
    struct framing framing = read_framing(section, offset);
    struct cursor *body = &framing.body;
    uint8_t version = cursor_u8(body);
    struct span letters = cursor_string(body);
    if (!framing.is_common || (version != 1 && version != 3 && version != 4))
        return false;
    /* Eight-byte addresses, and no segments. */
    if (version == 4 && cursor_u16(body) != 8)
        return false;
    entry->code_alignment = cursor_uleb(body);
    entry->data_alignment = cursor_sleb(body);
    entry->return_register = version == 1 ? cursor_u8(body) : cursor_uleb(body);
    *augmented = span_starts_with(letters, "z");
    if (*augmented && !read_augmentation(letters, cursor_sub(body, cursor_uleb(body)), entry))
        return false;
    /* In .debug_frame, the assembler marks a signal frame with the bare letter. */
    if (!*augmented && letters.length && !(entry->signal_frame = span_is(letters, "S")))
        return false;
    entry->common_instructions = *body;
    return !body->failed;
}

bool cfi_entry_read(const struct cfi_section *section, uint64_t offset, struct cfi_entry *entry)
{
    struct framing framing = read_framing(section, offset);
    struct cursor *body = &framing.body;
    *entry = (struct cfi_entry){.section = section};
    bool augmented;
    if (body->failed || framing.is_common ||
        !read_common(section, framing.common_offset, entry, &augmented))
        return false;
    entry->start = cfi_read_pointer(body, &section->region, entry->pointer_encoding);
    entry->end = entry->start + read_encoded(body, entry->pointer_encoding);
    if (augmented)
        cursor_skip(body, cursor_uleb(body));
    entry->instructions = *body;
    return !body->failed && entry->start <= entry->end;
}
