/* From the names that linkers use to the names that people do. */
#pragma once

#include <elf.h>

#include "base/interner.h"
#include "base/strbuf.h"

/* A longer name or path is cut here. A function's name then ends in "...". */
#define NAME_LENGTH_LIMIT KiB(16)
/* A longer symbol stays mangled. The demangler needs up to 4 MiB of stack for this much. */
#define MANGLED_LENGTH_LIMIT KiB(8)

/*
 * Appends the name of the function: demangled, without parameters, a version or the suffix of a
 * compiler's clone.
 */
void symbol_name_add(struct strbuf *out, struct span symbol);
/* The same, kept in `strings`; NULL if it is empty. */
const char *symbol_name_keep(struct interner *strings, struct span symbol);

struct alias {
    struct span name;
    uint8_t binding; /* STB_LOCAL, STB_GLOBAL or STB_WEAK */
};

/* Of two names for the same code, whether the first is the one that people would know. */
bool alias_is_better(struct alias alias, struct alias other);

/* A copy of `text` that is kept in `strings`; NULL if it is empty. */
static inline const char *name_keep(struct interner *strings, struct span text)
{
    text.length = MIN(text.length, NAME_LENGTH_LIMIT);
    return text.length ? interner_get(strings, interner_add(strings, text)).data : NULL;
}

/* The string at `offset` in a string table, as far as the table and the limit go. */
static inline struct span name_at(struct span table, uint64_t offset)
{
    if (offset >= table.length)
        return (struct span){"", 0};
    const char *name = table.data + offset;
    return (struct span){name, strnlen(name, MIN(table.length - offset, NAME_LENGTH_LIMIT))};
}
