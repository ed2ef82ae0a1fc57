#include "binary/plt.h"

#include "base/alloc.h"
#include "base/cursor.h"
#include "base/map.h"

#define ENDBR64 "\xf3\x0f\x1e\xfa"
#define BND_PREFIX "\xf2"
#define JUMP_THROUGH_SLOT "\xff\x25"
#define PUSH_NUMBER "\x68"

static const char *const section_names[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};

struct plt {
    struct binary *binary;
    struct region sections[ARRAY_SIZE(section_names)];
    bool is_arm64, indexed;
    struct elf_symbols imports;
    struct span jump_relocations;
    struct map slots; /* the address of a GOT slot -> its relocation in the file */
};

struct plt *plt_create(struct binary *binary)
{
    struct plt *plt = xcalloc(1, sizeof(*plt));
    plt->binary = binary;
    plt->is_arm64 = binary_machine(binary) == EM_AARCH64;
    bool is_known = plt->is_arm64 || binary_machine(binary) == EM_X86_64;
    for (size_t i = 0; i < ARRAY_SIZE(section_names) && is_known; i++)
        plt->sections[i] = binary_section(binary, section_names[i]);
    return plt;
}

void plt_destroy(struct plt *plt)
{
    if (!plt)
        return;
    map_deinit(&plt->slots);
    free(plt);
}

static const struct region *section_at(const struct plt *plt, uint64_t address)
{
    for (size_t i = 0; i < ARRAY_SIZE(plt->sections); i++) {
        if (address - plt->sections[i].address < plt->sections[i].bytes.length)
            return &plt->sections[i];
    }
    return NULL;
}

bool plt_contains(const struct plt *plt, uint64_t address)
{
    return section_at(plt, address) != NULL;
}

/* The two CPUs' numbers do not overlap. */
static bool is_indirect(uint32_t relocation_type)
{
    return relocation_type == R_X86_64_IRELATIVE || relocation_type == R_AARCH64_IRELATIVE;
}

static void index_slots(struct plt *plt, struct span relocations)
{
    struct cursor cursor = cursor_of(relocations);
    while (cursor_left(&cursor) >= sizeof(Elf64_Rela)) {
        const void *place = cursor.at;
        Elf64_Rela relocation;
        cursor_read(&cursor, &relocation, sizeof(relocation));
        uint32_t type = ELF64_R_TYPE(relocation.r_info);
        if (type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT ||
            type == R_AARCH64_JUMP_SLOT || is_indirect(type))
            map_put(&plt->slots, relocation.r_offset)->pointer = (void *)place;
    }
}

static void index_relocations(struct plt *plt)
{
    plt->imports = elf_symbols_dynamic(plt->binary);
    plt->jump_relocations = binary_section(plt->binary, ".rela.plt").bytes;
    index_slots(plt, plt->jump_relocations);
    index_slots(plt, binary_section(plt->binary, ".rela.dyn").bytes);
    plt->indexed = true;
}

static bool take(struct cursor *code, const char *bytes)
{
    bool matches =
        span_starts_with((struct span){(const char *)code->at, cursor_left(code)}, bytes);
    if (matches)
        cursor_skip(code, strlen(bytes));
    return matches;
}

/* The relocation of the stub that starts at `offset`, or NULL if none starts there. */
static const void *decode_stub(const struct plt *plt, const struct region *section, uint64_t offset)
{
    struct cursor code = cursor_at(section->bytes, offset);
    bool is_branch_target = take(&code, ENDBR64);
    /* With branch tracking, the half of a stub that binds lazily has only the relocation's number.
     */
    if (is_branch_target && take(&code, PUSH_NUMBER)) {
        uint64_t number = cursor_u32(&code);
        struct cursor entry = cursor_at(plt->jump_relocations, number * sizeof(Elf64_Rela));
        return cursor_left(&entry) >= sizeof(Elf64_Rela) ? entry.at : NULL;
    }
    take(&code, BND_PREFIX);
    if (!take(&code, JUMP_THROUGH_SLOT))
        return NULL;
    int64_t distance = (int32_t)cursor_u32(&code);
    return map_get(&plt->slots, section->address + cursor_offset(&code) + (uint64_t)distance);
}

/* A stub has 8 or 16 bytes, and the section's header does not always say which. */
static const void *find_x86_64_stub(const struct plt *plt, const struct region *section,
                                    uint64_t offset)
{
    const void *place = decode_stub(plt, section, offset - offset % 8);
    return place ? place : decode_stub(plt, section, offset - offset % 16);
}

/* A stub is `adrp x16; ldr x17,[x16,slot]` and up to three more, perhaps after a `bti c`. */
static const void *find_arm64_stub(const struct plt *plt, const struct region *section,
                                   uint64_t offset)
{
    offset -= offset % 4;
    struct cursor here = cursor_at(section->bytes, offset);
    offset += cursor_u32(&here) == 0xd503245f ? 4 : 0;
    for (uint64_t back = 0; back <= 16; back += 4) {
        struct cursor code = cursor_at(section->bytes, offset - back);
        uint32_t page = cursor_u32(&code);
        uint32_t load = cursor_u32(&code);
        if ((page & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
            continue;
        int64_t pages = (int64_t)((int32_t)(page << 8) >> 13) * 4 + (page >> 29 & 3);
        uint64_t base = (section->address + offset - back) & ~UINT64_C(4095);
        return map_get(&plt->slots, base + (uint64_t)pages * 4096 + (load >> 10 & 0xfffUL) * 8);
    }
    return NULL;
}

struct span plt_target(struct plt *plt, const struct symbol_table *symbols, uint64_t address)
{
    const struct region *section = section_at(plt, address);
    if (!section)
        return (struct span){0};
    if (!plt->indexed)
        index_relocations(plt);

    uint64_t offset = address - section->address;
    const void *place = plt->is_arm64 ? find_arm64_stub(plt, section, offset)
                                      : find_x86_64_stub(plt, section, offset);
    if (!place)
        return (struct span){0};

    Elf64_Rela relocation;
    memcpy(&relocation, place, sizeof(relocation));
    if (is_indirect(ELF64_R_TYPE(relocation.r_info)))
        return symbol_table_find(symbols, (uint64_t)relocation.r_addend, 0);
    return elf_symbols_name(&plt->imports, ELF64_R_SYM(relocation.r_info));
}
