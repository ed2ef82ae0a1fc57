/* From a method's machine code to its IL, by the compiler's bounds, and on to lines, by a PDB. */
#pragma once

#include "runtimes/dotnet/metadata.h"
#include "runtimes/function.h"

/* Whether a portable PDB is the one that an assembly asks for. */
bool pdb_has_id(const struct metadata *pdb, struct span id);
/*
 * Fills in the file, the first line, and the lines by IL offset of an empty draft. False if the PDB
 * has nothing on that method, or is damaged there.
 */
bool pdb_read_method(struct metadata *pdb, uint32_t method, struct function_draft *source);

/* A method's debug information, from its sizes on. */
struct bounds {
    struct extent bytes;
    bool is_packed; /* into bits, as from .NET 10 on; else into nibbles */
};

/* Gives `draft` lines by offset in the machine code; or none, if the bounds are damaged. */
void bounds_add_lines(struct bounds bounds, const struct function_draft *source,
                      struct function_draft *draft);
