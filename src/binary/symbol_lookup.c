#include "binary/symbol_lookup.h"

#include "base/cursor.h"
#include "binary/symbol_table.h"

#define ANY_TYPE (-1)

static bool is_at(const struct elf_symbols *symbols, uint64_t index, struct span name, int type,
                  Elf64_Sym *symbol)
{
    Elf64_Sym found = elf_symbols_get(symbols, index);
    if (found.st_shndx == SHN_UNDEF || (type != ANY_TYPE && ELF64_ST_TYPE(found.st_info) != type))
        return false;
    struct cursor cursor = cursor_at(symbols->names, found.st_name);
    struct span with_nul = {name.data, name.length + 1};
    if (!span_equal(cursor_bytes(&cursor, with_nul.length), with_nul))
        return false;
    *symbol = found;
    return true;
}

static bool scan(const struct elf_symbols *symbols, struct span name, int type, Elf64_Sym *symbol)
{
    for (uint64_t i = 1; i < symbols->entries.length / sizeof(Elf64_Sym); i++) {
        if (is_at(symbols, i, name, type, symbol))
            return true;
    }
    return false;
}

bool binary_find_export(struct binary *binary, const char *name, Elf64_Sym *symbol)
{
    struct elf_symbols symbols = elf_symbols_dynamic(binary);
    uint64_t table = binary_dynamic_value(binary, DT_GNU_HASH);
    if (!table)
        return scan(&symbols, span_of(name), ANY_TYPE, symbol);
    uint32_t hash = 5381;
    for (const char *letter = name; *letter; letter++)
        hash = hash * 33 + (uint8_t)*letter;

    struct cursor cursor = cursor_of(binary_bytes_from(binary, table));
    uint32_t buckets = cursor_u32(&cursor);
    uint32_t first_hashed = cursor_u32(&cursor);
    uint64_t bloom_words = cursor_u32(&cursor);
    if (!buckets)
        return false;
    cursor_skip(&cursor, sizeof(uint32_t) * (1 + (uint64_t)(hash % buckets)) + bloom_words * 8);
    uint64_t index = cursor_u32(&cursor);
    if (!index || index < first_hashed)
        return false;
    cursor_skip(&cursor, sizeof(uint32_t) * (buckets - hash % buckets - 1 + index - first_hashed));
    /* The low bit of an entry ends its chain. */
    for (uint32_t entry = 0; !(entry & 1) && !cursor.failed; index++) {
        entry = cursor_u32(&cursor);
        if ((entry | 1) == (hash | 1) && is_at(&symbols, index, span_of(name), ANY_TYPE, symbol))
            return true;
    }
    return false;
}

bool binary_find_symbol(struct binary *binary, const char *name, int type, Elf64_Sym *symbol)
{
    if (binary_find_export(binary, name, symbol))
        return true;
    struct elf_symbols symbols = elf_symbols_in_section(binary, ".symtab");
    return scan(&symbols, span_of(name), type, symbol);
}

bool binary_is_program(const struct binary *binary)
{
    /* A static program has no interpreter, and some libraries do have one. */
    return !binary_dynamic_value(binary, DT_SONAME) &&
           (binary_segment(binary, PT_INTERP).bytes.length ||
            !binary_segment(binary, PT_DYNAMIC).bytes.length ||
            binary_dynamic_value(binary, DT_FLAGS_1) & DF_1_PIE);
}

bool binary_find_mark(struct binary *binary, const char *name, int type, Elf64_Sym *symbol)
{
    return binary_is_program(binary) ? binary_find_symbol(binary, name, type, symbol)
                                     : binary_find_export(binary, name, symbol);
}

uint64_t binary_symbol_address(struct binary *binary, const char *name, int type)
{
    Elf64_Sym symbol;
    return binary_find_symbol(binary, name, type, &symbol) ? symbol.st_value : 0;
}

struct region binary_function_code(struct binary *binary, const char *name)
{
    Elf64_Sym symbol;
    if (!binary_find_symbol(binary, name, STT_FUNC, &symbol))
        return (struct region){0};
    struct span bytes = binary_bytes_from(binary, symbol.st_value);
    return (struct region){{bytes.data, MIN(bytes.length, symbol.st_size)}, symbol.st_value};
}
