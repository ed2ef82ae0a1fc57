/* The tables and heaps of ECMA-335, which assemblies and portable PDBs share. Rows count from 1. */
#pragma once

#include "base/strbuf.h"
#include "runtimes/dotnet/extent.h"

enum metadata_table {
    TABLE_MODULE = 0x00,
    TABLE_TYPE = 0x02,
    TABLE_METHOD_POINTER = 0x05,
    TABLE_METHOD = 0x06,
    TABLE_NESTED_CLASS = 0x29,
    TABLE_GENERIC_PARAMETER = 0x2a,
    TABLE_DOCUMENT = 0x30,
    TABLE_METHOD_DEBUG = 0x31,
    METADATA_TABLES, /* those after these do not matter */
};

enum {
    METADATA_MAX_COLUMNS = 9,
};

struct metadata {
    struct extent strings, blobs, guids, pdb;
    uint64_t sorted; /* a bit for each table */
    struct {
        struct extent bytes;
        uint32_t rows;
        uint8_t offsets[METADATA_MAX_COLUMNS + 1]; /* of the columns, and of the row's end */
        uint8_t row_size;
    } tables[METADATA_TABLES];
    bool failed; /* some cell or string could not be read; whoever asks clears it */
};

/* False if it is damaged. */
bool metadata_read(struct extent bytes, struct metadata *metadata);

uint32_t metadata_cell(struct metadata *metadata, enum metadata_table number, uint32_t row,
                       unsigned column);
struct cursor metadata_blob(const struct metadata *metadata, uint32_t index);
/* The compressed numbers of blobs. */
uint32_t blob_unsigned(struct cursor *blob);
int32_t blob_signed(struct cursor *blob);

/* Such as "Shop.dll". */
struct span metadata_module_name(struct metadata *metadata);
/* The GUID that tells this compilation from every other. */
struct extent metadata_module_id(struct metadata *metadata);
/* The row of the type that declares a method; or 0. */
uint32_t metadata_find_owner(struct metadata *metadata, uint32_t method);
/* Appends "Shop.Cart<T>.Line.Add<U>"; or returns false, having appended any part of that. */
bool metadata_add_method_name(struct metadata *metadata, uint32_t type, uint32_t method,
                              struct strbuf *name);
