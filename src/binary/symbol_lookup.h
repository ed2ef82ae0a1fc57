/* From a symbol's name to its place. Only defined symbols are found. Thread-safe. */
#pragma once

#include "binary/binary.h"

/* Among the dynamic symbols, through their hash table, which is quick. */
bool binary_find_export(struct binary *binary, const char *name, Elf64_Sym *symbol);
/* The same; and failing that, among all those of that type (STT_OBJECT...) in .symtab, one by one.
 */
bool binary_find_symbol(struct binary *binary, const char *name, int type, Elf64_Sym *symbol);
/* As opposed to a library. */
bool binary_is_program(const struct binary *binary);
/*
 * For telling what a binary is: a library must export the symbol, while a program, which may have
 * been linked with one statically, need only have it.
 */
bool binary_find_mark(struct binary *binary, const char *name, int type, Elf64_Sym *symbol);

/* Both as binary_find_symbol finds it: 0, or empty, if there is none. */
uint64_t binary_symbol_address(struct binary *binary, const char *name, int type);
struct region binary_function_code(struct binary *binary, const char *name);
