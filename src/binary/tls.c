#include "binary/tls.h"

#include "base/cursor.h"
#include "binary/symbol_lookup.h"
#include "binary/symbol_table.h"

#define ARM64_CONTROL_BLOCK 16

static const Elf64_Phdr *find_tls_segment(const struct binary *binary)
{
    const Elf64_Phdr *header;
    for (size_t i = 0; (header = binary_program_header(binary, i)); i++) {
        if (header->p_type == PT_TLS)
            break;
    }
    return header;
}

/* A program's block is next to the thread pointer: below it on x86-64, and above it on arm64. */
static int64_t find_program_block(const struct binary *binary, const Elf64_Phdr *segment)
{
    uint64_t mask = segment->p_align ? segment->p_align - 1 : 0;
    if (binary_machine(binary) == EM_AARCH64)
        return (int64_t)(ARM64_CONTROL_BLOCK + ((segment->p_vaddr - ARM64_CONTROL_BLOCK) & mask));
    return (int64_t)(0 - segment->p_memsz - (-(segment->p_vaddr + segment->p_memsz) & mask));
}

static bool is_named(const struct elf_symbols *symbols, uint64_t index, const char *name)
{
    return ELF64_ST_TYPE(elf_symbols_get(symbols, index).st_info) == STT_TLS &&
           span_is(elf_symbols_name(symbols, index), name);
}

static bool imports(const struct binary *binary, const struct elf_symbols *symbols,
                    const char *name)
{
    /* The undefined symbols come first, and the hash table says where its own begin. */
    uint64_t count = symbols->entries.length / sizeof(Elf64_Sym);
    uint64_t table = binary_dynamic_value(binary, DT_GNU_HASH);
    if (table) {
        struct cursor cursor = cursor_at(binary_bytes_from(binary, table), sizeof(uint32_t));
        uint32_t first_hashed = cursor_u32(&cursor);
        count = first_hashed > 1 ? MIN(count, first_hashed) : count;
    }
    for (uint64_t i = 1; i < count; i++) {
        if (is_named(symbols, i, name))
            return true;
    }
    return false;
}

/* The two CPUs' numbers do not overlap. */
static enum tls_access access_of(const Elf64_Rela *relocation)
{
    switch (ELF64_R_TYPE(relocation->r_info)) {
    case R_X86_64_TPOFF64:
    case R_AARCH64_TLS_TPREL:
        return TLS_INITIAL_EXEC;
    case R_X86_64_TLSDESC:
    case R_AARCH64_TLSDESC:
        return TLS_DESCRIPTOR;
    case R_X86_64_DTPMOD64:
    case R_AARCH64_TLS_DTPMOD:
        return ELF64_R_SYM(relocation->r_info) ? TLS_GENERAL_DYNAMIC : TLS_LOCAL_DYNAMIC;
    default:
        return TLS_NONE;
    }
}

/*
 * A relocation that names the variable is best, since another binary's may take its place. One
 * without a name leads somewhere into the binary's own block, where `own` is, if it is set.
 */
static struct tls_variable search_relocations(const struct binary *binary,
                                              const struct elf_symbols *symbols, const char *name,
                                              const Elf64_Sym *own)
{
    const struct span tables[] = {binary_dynamic_table(binary, DT_JMPREL, DT_PLTRELSZ),
                                  binary_dynamic_table(binary, DT_RELA, DT_RELASZ)};
    struct tls_variable nameless = {0};
    for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
        for (struct cursor cursor = cursor_of(tables[i]);
             cursor_left(&cursor) >= sizeof(Elf64_Rela);) {
            Elf64_Rela relocation;
            cursor_read(&cursor, &relocation, sizeof(relocation));
            enum tls_access access = access_of(&relocation);
            uint64_t symbol = ELF64_R_SYM(relocation.r_info);
            uint64_t back = 0 - (uint64_t)relocation.r_addend;
            if (access && symbol && is_named(symbols, symbol, name))
                return (struct tls_variable){access, relocation.r_offset, (int64_t)back, !own};
            if (access && !symbol && own)
                nameless = (struct tls_variable){access, relocation.r_offset,
                                                 (int64_t)(own->st_value + back)};
        }
    }
    return nameless;
}

struct tls_variable binary_find_tls(struct binary *binary, const char *name)
{
    const Elf64_Phdr *segment = find_tls_segment(binary);
    Elf64_Sym symbol;
    bool has_it = segment && binary_find_mark(binary, name, STT_TLS, &symbol) &&
                  ELF64_ST_TYPE(symbol.st_info) == STT_TLS;
    if (has_it && binary_is_program(binary)) {
        uint64_t offset = (uint64_t)find_program_block(binary, segment) + symbol.st_value;
        return (struct tls_variable){TLS_LOCAL_EXEC, .offset = (int64_t)offset};
    }
    struct elf_symbols symbols = elf_symbols_dynamic(binary);
    if (!has_it && !imports(binary, &symbols, name))
        return (struct tls_variable){0};
    return search_relocations(binary, &symbols, name, has_it ? &symbol : NULL);
}

bool binary_is_musl(struct binary *binary)
{
    Elf64_Sym symbol;
    return binary_find_export(binary, "_dl_debug_addr", &symbol);
}
