/* The function symbols of a binary and of the files that describe it, as one table. */
#pragma once

#include "binary/binary.h"

/* An array of Elf64_Sym, and its string table. */
struct elf_symbols {
    struct span entries, names;
};

/* .dynsym, found as the loader finds it if there are no section headers. */
struct elf_symbols elf_symbols_dynamic(struct binary *binary);
struct elf_symbols elf_symbols_in_section(struct binary *binary, const char *name);
/* All zeros if there is no such entry. */
Elf64_Sym elf_symbols_get(const struct elf_symbols *symbols, uint64_t index);
/* The name of an entry; empty if there is no such entry. */
struct span elf_symbols_name(const struct elf_symbols *symbols, uint64_t index);

struct symbol_table;

/* Borrows both. `debug_file` may be NULL. */
struct symbol_table *symbol_table_create(struct binary *binary, struct binary *debug_file);
void symbol_table_destroy(struct symbol_table *table);

/*
 * The best of the symbols that cover `address`; else of those without a size at `function_start`;
 * else empty. Not demangled.
 */
struct span symbol_table_find(const struct symbol_table *table, uint64_t address,
                              uint64_t function_start);
/* For a library's internal alias of a function, as in `__libc_malloc`, its best name. */
struct span symbol_table_public_name(struct symbol_table *table, struct span name);
