#include "binary/symbol_table.h"

#include "base/cursor.h"
#include "base/map.h"
#include "binary/debug_file.h"
#include "binary/range_index.h"
#include "binary/symbol_name.h"

/* A range's value is a source in the top bits, and an index among its symbols. */
#define INDEX_BITS 30
#define INDEX_MASK ((UINT32_C(1) << INDEX_BITS) - 1)
/* How many names of one address are compared. Folding identical code can leave thousands. */
#define ALIAS_LIMIT 64

struct symbol_table {
    struct binary *mini_debug_info;
    struct elf_symbols sources[4];
    uint32_t source_count;
    struct range_index sized, unsized;
    bool indexed_aliases;
    struct map internal_aliases; /* the hash of a name -> its range in `sized` */
};

struct elf_symbols elf_symbols_in_section(struct binary *binary, const char *name)
{
    size_t index = binary_find_section(binary, name);
    if (!index)
        return (struct elf_symbols){0};
    return (struct elf_symbols){
        binary_section_at(binary, index).bytes,
        binary_section_at(binary, binary_section_header(binary, index)->sh_link).bytes,
    };
}

/* The last symbol ends the chain of the highest bucket. */
static uint64_t count_by_gnu_hash(struct span table)
{
    struct cursor cursor = cursor_of(table);
    uint32_t bucket_count = cursor_u32(&cursor);
    uint32_t first_hashed = cursor_u32(&cursor);
    uint64_t bloom_words = cursor_u32(&cursor);
    cursor_skip(&cursor, sizeof(uint32_t) + bloom_words * sizeof(uint64_t));
    uint64_t last = 0;
    for (uint32_t i = 0; i < bucket_count && !cursor.failed; i++) {
        uint32_t first_of_bucket = cursor_u32(&cursor);
        last = MAX(last, first_of_bucket);
    }
    if (last < first_hashed)
        return first_hashed;
    cursor_skip(&cursor, (last - first_hashed) * sizeof(uint32_t));
    while (!(cursor_u32(&cursor) & 1) && !cursor.failed)
        last++;
    return cursor.failed ? 0 : last + 1;
}

static uint64_t count_dynamic_symbols(const struct binary *binary)
{
    uint64_t gnu_hash = binary_dynamic_value(binary, DT_GNU_HASH);
    if (gnu_hash)
        return count_by_gnu_hash(binary_bytes_from(binary, gnu_hash));
    uint64_t hash = binary_dynamic_value(binary, DT_HASH);
    struct cursor cursor = cursor_at(binary_bytes_from(binary, hash), sizeof(uint32_t));
    return hash ? cursor_u32(&cursor) : 0;
}

struct elf_symbols elf_symbols_dynamic(struct binary *binary)
{
    struct elf_symbols symbols = elf_symbols_in_section(binary, ".dynsym");
    uint64_t address = binary_dynamic_value(binary, DT_SYMTAB);
    if (symbols.entries.length || !address)
        return symbols;
    struct cursor cursor = cursor_of(binary_bytes_from(binary, address));
    return (struct elf_symbols){
        cursor_bytes(&cursor, count_dynamic_symbols(binary) * sizeof(Elf64_Sym)),
        binary_dynamic_table(binary, DT_STRTAB, DT_STRSZ),
    };
}

Elf64_Sym elf_symbols_get(const struct elf_symbols *symbols, uint64_t index)
{
    struct cursor cursor = cursor_at(symbols->entries, index * sizeof(Elf64_Sym));
    Elf64_Sym symbol;
    cursor_read(&cursor, &symbol, sizeof(symbol));
    return symbol;
}

struct span elf_symbols_name(const struct elf_symbols *symbols, uint64_t index)
{
    return name_at(symbols->names, elf_symbols_get(symbols, index).st_name);
}

static bool is_function(const struct elf_symbols *symbols, const Elf64_Sym *symbol)
{
    if (symbol->st_shndx == SHN_UNDEF || symbol->st_shndx == SHN_ABS || !symbol->st_name)
        return false;
    int type = ELF64_ST_TYPE(symbol->st_info);
    if (type != STT_NOTYPE)
        return type == STT_FUNC || type == STT_GNU_IFUNC;
    /* Assembly often gives no type. Neither do the assembler's and the linker's own marks. */
    struct span name = name_at(symbols->names, symbol->st_name);
    return !span_starts_with(name, "$") && !span_starts_with(name, ".L") &&
           !span_starts_with(name, "__start_") && !span_starts_with(name, "__stop_");
}

static void add_source(struct symbol_table *table, struct binary *binary,
                       struct elf_symbols symbols)
{
    /* The entries are mapped while they are read, and the ranges are copied to be sorted. */
    size_t count = MIN(symbols.entries.length / sizeof(Elf64_Sym), INDEX_MASK);
    if (!binary_may_take(binary, count * (sizeof(Elf64_Sym) + 2 * sizeof(struct range))))
        return;
    uint32_t source = table->source_count++;
    table->sources[source] = symbols;
    for (uint32_t i = 0; i < count; i++) {
        Elf64_Sym symbol = elf_symbols_get(&symbols, i);
        if (is_function(&symbols, &symbol) && binary_is_code(binary, symbol.st_value))
            range_index_add(symbol.st_size ? &table->sized : &table->unsized, symbol.st_value,
                            symbol.st_value + MAX(symbol.st_size, 1), source << INDEX_BITS | i);
    }
}

struct symbol_table *symbol_table_create(struct binary *binary, struct binary *debug_file)
{
    struct symbol_table *table = xcalloc(1, sizeof(*table));
    add_source(table, binary, elf_symbols_dynamic(binary));
    add_source(table, binary, elf_symbols_in_section(binary, ".symtab"));
    if (debug_file && binary_find_section(debug_file, ".symtab")) {
        add_source(table, binary, elf_symbols_in_section(debug_file, ".symtab"));
    } else {
        table->mini_debug_info = debug_file_unpack(binary);
        if (table->mini_debug_info)
            add_source(table, binary, elf_symbols_in_section(table->mini_debug_info, ".symtab"));
    }
    range_index_sort(&table->sized);
    range_index_sort(&table->unsized);
    return table;
}

void symbol_table_destroy(struct symbol_table *table)
{
    if (!table)
        return;
    binary_destroy(table->mini_debug_info);
    range_index_deinit(&table->sized);
    range_index_deinit(&table->unsized);
    map_deinit(&table->internal_aliases);
    free(table);
}

static struct alias alias_of(const struct symbol_table *table, const struct range *range)
{
    const struct elf_symbols *source = &table->sources[range->value >> INDEX_BITS];
    Elf64_Sym symbol = elf_symbols_get(source, range->value & INDEX_MASK);
    return (struct alias){name_at(source->names, symbol.st_name), ELF64_ST_BIND(symbol.st_info)};
}

static struct span best_name(const struct symbol_table *table, const struct range_index *index,
                             uint64_t address)
{
    struct alias best = {0};
    const struct range *range = range_index_find(index, address);
    uint64_t start = range ? range->start : 0;
    for (int i = 0; i < ALIAS_LIMIT && range && range->start == start; i++) {
        struct alias alias = alias_of(table, range);
        if (alias.name.length && (!best.name.length || alias_is_better(alias, best)))
            best = alias;
        range = range_index_find_next(index, range, address);
    }
    return best.name;
}

struct span symbol_table_find(const struct symbol_table *table, uint64_t address,
                              uint64_t function_start)
{
    struct span name = best_name(table, &table->sized, address);
    if (!name.length && function_start)
        name = best_name(table, &table->unsized, function_start);
    return name;
}

/*
 * Only reserved C names count. Any other two names may share an address merely because their code
 * is identical, which says nothing about where either was inlined.
 */
static bool is_internal(struct span name)
{
    return span_starts_with(name, "_") && !span_starts_with(name, "_Z") &&
           !span_starts_with(name, "_R");
}

static void index_aliases(struct symbol_table *table)
{
    struct range *ranges = table->sized.ranges.items;
    size_t count = table->sized.ranges.count;
    for (size_t i = 0; i < count; i++) {
        bool shared = (i > 0 && ranges[i - 1].start == ranges[i].start) ||
                      (i + 1 < count && ranges[i + 1].start == ranges[i].start);
        struct span name = shared ? alias_of(table, &ranges[i]).name : (struct span){0};
        if (is_internal(name))
            map_put(&table->internal_aliases, hash_bytes(name.data, name.length))->pointer =
                &ranges[i];
    }
    table->indexed_aliases = true;
}

struct span symbol_table_public_name(struct symbol_table *table, struct span name)
{
    if (!is_internal(name))
        return name;
    if (!table->indexed_aliases)
        index_aliases(table);
    const struct range *range =
        map_get(&table->internal_aliases, hash_bytes(name.data, name.length));
    if (!range || !span_equal(alias_of(table, range).name, name))
        return name;
    return best_name(table, &table->sized, range->start);
}
