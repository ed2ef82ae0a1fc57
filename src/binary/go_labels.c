#include "binary/go_labels.h"

#include <ctype.h>

#include "base/cursor.h"

#define SETTER "runtime/pprof.runtime_setProfLabel"
#define BUILD_INFO_MAGIC "\xff Go buildinf:"

enum {
    /* The field has been at 344 to 360. Nothing else in the setter is stored so far from a base. */
    LEAST_OFFSET = 256,
    GREATEST_OFFSET = 1024,
    FIRST_WITH_SLICE = 24,
};

/* These give the displacement, if `code` begins with a store of one word from a register. */

static uint32_t decode_x86_64(struct cursor code)
{
    uint8_t prefix = cursor_u8(&code);
    uint8_t operation = cursor_u8(&code);
    uint8_t operands = cursor_u8(&code);
    bool is_store = (prefix & 0xf8) == 0x48 && operation == 0x89;
    return is_store && operands >> 6 == 2 && (operands & 7) != 4 ? cursor_u32(&code) : 0;
}

static uint32_t decode_arm64(struct cursor code)
{
    uint32_t word = cursor_u32(&code);
    bool is_on_stack = (word >> 5 & 31) == 31;
    return (word & 0xffc00000) == 0xf9000000 && !is_on_stack ? (word >> 10 & 0xfff) * 8 : 0;
}

/* The setter does little but `getg().labels = labels`, and is linked only if something calls it. */
static uint32_t find_offset(const struct binary *binary, const struct go_table *table)
{
    struct go_function setter;
    if (!go_table_find_in_runtime(table, SETTER, &setter))
        return 0;
    struct span code = binary_bytes_from(binary, setter.start);
    code.length = MIN(code.length, setter.end - setter.start);
    bool is_arm64 = binary_machine(binary) == EM_AARCH64;
    for (size_t at = 0; at < code.length; at += is_arm64 ? 4 : 1) {
        uint32_t offset = (is_arm64 ? decode_arm64 : decode_x86_64)(cursor_at(code, at));
        if (offset >= LEAST_OFFSET && offset < GREATEST_OFFSET && offset % 8 == 0)
            return offset;
    }
    return 0;
}

static struct span find_text(struct span bytes, const char *text)
{
    const char *found = bytes.length ? memmem(bytes.data, bytes.length, text, strlen(text)) : NULL;
    return found ? (struct span){found, bytes.length - (size_t)(found - bytes.data)}
                 : (struct span){0};
}

static struct span find_build_info(struct binary *binary)
{
    struct span info = find_text(binary_section(binary, ".go.buildinfo").bytes, BUILD_INFO_MAGIC);
    const Elf64_Phdr *segment;
    for (size_t i = 0; !info.length && (segment = binary_program_header(binary, i)); i++) {
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_W))
            info = find_text(binary_segment_at(binary, segment->p_vaddr).bytes, BUILD_INFO_MAGIC);
    }
    return info;
}

/* N of "go1.N"; 0 if it does not say. */
static unsigned find_release(struct binary *binary)
{
    enum {
        FLAGS_AT = 15,
        HAS_INLINE_STRINGS = 2,
        LAST_WITHOUT_THEM = 17,
        VERSION_AT = 32,
    };
    struct span info = find_build_info(binary);
    struct cursor cursor = cursor_at(info, FLAGS_AT);
    if (!(cursor_u8(&cursor) & HAS_INLINE_STRINGS))
        return cursor.failed ? 0 : LAST_WITHOUT_THEM;
    cursor = cursor_at(info, VERSION_AT);
    struct span version = find_text(cursor_bytes(&cursor, cursor_uleb(&cursor)), "go1.");
    unsigned release = 0;
    for (size_t i = strlen("go1."); i < version.length && isdigit((uint8_t)version.data[i]); i++)
        release = release * 10 + (unsigned)(version.data[i] - '0');
    return release;
}

struct go_labels go_find_labels(struct binary *binary, const struct go_table *table)
{
    uint32_t offset = find_offset(binary, table);
    unsigned release = offset ? find_release(binary) : 0;
    return (struct go_labels){release ? offset : 0, release >= FIRST_WITH_SLICE};
}
