/* An assembly's PE image, whether its sections were mapped or it lies flat as in its file. */
#pragma once

#include "runtimes/dotnet/extent.h"

enum {
    PE_HEADERS_SIZE = 1024, /* holds the section table of any assembly */
    PE_MAX_SIZE = 512 << 20,
    GUID_SIZE = 16,
};

struct pe {
    struct extent metadata;
    /* These are empty if the compiler made no portable PDB. */
    struct span pdb_id, pdb_path;
    struct extent embedded_pdb; /* deflated */
    uint32_t embedded_pdb_size;
};

/* From its first bytes, how many it may span in either layout; 0 if it is no PE, or too large. */
size_t pe_measure(struct span bytes);
/* False if it is damaged, or no assembly. */
bool pe_read(struct extent image, struct pe *pe);
