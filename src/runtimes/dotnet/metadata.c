#include "runtimes/dotnet/metadata.h"

#include "base/search.h"
#include "runtimes/dotnet/pe.h"

enum {
    MAX_ROOT_SIZE = 1024,
    MAX_ROWS = 0xffffff,
    MAX_STRING = 1024 + 1, /* the compilers' limit, and a NUL */
    MAX_BLOB = 4 << 20,
    MAX_NESTING = 32,
    MAX_PARAMETERS = 64,
    MAX_SCAN = 1 << 16, /* rows of a table that is not sorted */
    HAS_EXTRA_WORD = 0x40,
};

/* A column is a table's number, to index that, or one of these. Those of a row end in END. */
enum column {
    U16 = 0x40,
    U32,
    STRING, /* these three are in the order of the header's bits */
    GUID,
    BLOB,
    TYPE_DEF_OR_REF,
    HAS_CONSTANT,
    HAS_ATTRIBUTE,
    HAS_MARSHAL,
    HAS_SECURITY,
    MEMBER_PARENT,
    HAS_SEMANTICS,
    METHOD_DEF_OR_REF,
    FORWARDED,
    IMPLEMENTATION,
    ATTRIBUTE_TYPE,
    SCOPE,
    TYPE_OR_METHOD,
    END = 0, /* no column indexes table 0 */
};

#define T(table) (UINT64_C(1) << (table))

/* A coded index has a tag of some bits, which chooses among the tables. */
static const struct {
    uint8_t tag_bits;
    uint64_t tables;
} coded[] = {
    [TYPE_DEF_OR_REF] = {2, T(0x01) | T(0x02) | T(0x1b)},
    [HAS_CONSTANT] = {2, T(0x04) | T(0x08) | T(0x17)},
    [HAS_ATTRIBUTE] = {5, T(0x00) | T(0x01) | T(0x02) | T(0x04) | T(0x06) | T(0x08) | T(0x09) |
                              T(0x0a) | T(0x0e) | T(0x11) | T(0x14) | T(0x17) | T(0x1a) | T(0x1b) |
                              T(0x20) | T(0x23) | T(0x26) | T(0x27) | T(0x28) | T(0x2a) | T(0x2b) |
                              T(0x2c)},
    [HAS_MARSHAL] = {1, T(0x04) | T(0x08)},
    [HAS_SECURITY] = {2, T(0x02) | T(0x06) | T(0x20)},
    [MEMBER_PARENT] = {3, T(0x01) | T(0x02) | T(0x06) | T(0x1a) | T(0x1b)},
    [HAS_SEMANTICS] = {1, T(0x14) | T(0x17)},
    [METHOD_DEF_OR_REF] = {1, T(0x06) | T(0x0a)},
    [FORWARDED] = {1, T(0x04) | T(0x06)},
    [IMPLEMENTATION] = {2, T(0x23) | T(0x26) | T(0x27)},
    [ATTRIBUTE_TYPE] = {3, T(0x06) | T(0x0a)},
    [SCOPE] = {2, T(0x00) | T(0x01) | T(0x1a) | T(0x23)},
    [TYPE_OR_METHOD] = {1, T(0x02) | T(0x06)},
};

/* Tables follow one another with no directory, so finding one takes the shape of all before it. */
static const uint8_t schema[METADATA_TABLES][METADATA_MAX_COLUMNS + 1] = {
    [0x00] = {U16, STRING, GUID, GUID, GUID},                       /* Module */
    [0x01] = {SCOPE, STRING, STRING},                               /* TypeRef */
    [0x02] = {U32, STRING, STRING, TYPE_DEF_OR_REF, 0x04, 0x06},    /* TypeDef */
    [0x03] = {0x04},                                                /* FieldPtr */
    [0x04] = {U16, STRING, BLOB},                                   /* Field */
    [0x05] = {0x06},                                                /* MethodPtr */
    [0x06] = {U32, U16, U16, STRING, BLOB, 0x08},                   /* MethodDef */
    [0x07] = {0x08},                                                /* ParamPtr */
    [0x08] = {U16, U16, STRING},                                    /* Param */
    [0x09] = {0x02, TYPE_DEF_OR_REF},                               /* InterfaceImpl */
    [0x0a] = {MEMBER_PARENT, STRING, BLOB},                         /* MemberRef */
    [0x0b] = {U16, HAS_CONSTANT, BLOB},                             /* Constant */
    [0x0c] = {HAS_ATTRIBUTE, ATTRIBUTE_TYPE, BLOB},                 /* CustomAttribute */
    [0x0d] = {HAS_MARSHAL, BLOB},                                   /* FieldMarshal */
    [0x0e] = {U16, HAS_SECURITY, BLOB},                             /* DeclSecurity */
    [0x0f] = {U16, U32, 0x02},                                      /* ClassLayout */
    [0x10] = {U32, 0x04},                                           /* FieldLayout */
    [0x11] = {BLOB},                                                /* StandAloneSig */
    [0x12] = {0x02, 0x14},                                          /* EventMap */
    [0x13] = {0x14},                                                /* EventPtr */
    [0x14] = {U16, STRING, TYPE_DEF_OR_REF},                        /* Event */
    [0x15] = {0x02, 0x17},                                          /* PropertyMap */
    [0x16] = {0x17},                                                /* PropertyPtr */
    [0x17] = {U16, STRING, BLOB},                                   /* Property */
    [0x18] = {U16, 0x06, HAS_SEMANTICS},                            /* MethodSemantics */
    [0x19] = {0x02, METHOD_DEF_OR_REF, METHOD_DEF_OR_REF},          /* MethodImpl */
    [0x1a] = {STRING},                                              /* ModuleRef */
    [0x1b] = {BLOB},                                                /* TypeSpec */
    [0x1c] = {U16, FORWARDED, STRING, 0x1a},                        /* ImplMap */
    [0x1d] = {U32, 0x04},                                           /* FieldRVA */
    [0x1e] = {U32, U32},                                            /* EncLog */
    [0x1f] = {U32},                                                 /* EncMap */
    [0x20] = {U32, U16, U16, U16, U16, U32, BLOB, STRING, STRING},  /* Assembly */
    [0x21] = {U32},                                                 /* AssemblyProcessor */
    [0x22] = {U32, U32, U32},                                       /* AssemblyOS */
    [0x23] = {U16, U16, U16, U16, U32, BLOB, STRING, STRING, BLOB}, /* AssemblyRef */
    [0x24] = {U32, 0x23},                                           /* AssemblyRefProcessor */
    [0x25] = {U32, U32, U32, 0x23},                                 /* AssemblyRefOS */
    [0x26] = {U32, STRING, BLOB},                                   /* File */
    [0x27] = {U32, U32, STRING, STRING, IMPLEMENTATION},            /* ExportedType */
    [0x28] = {U32, U32, STRING, IMPLEMENTATION},                    /* ManifestResource */
    [0x29] = {0x02, 0x02},                                          /* NestedClass */
    [0x2a] = {U16, U16, TYPE_OR_METHOD, STRING},                    /* GenericParam */
    [0x2b] = {METHOD_DEF_OR_REF, BLOB},                             /* MethodSpec */
    [0x2c] = {0x2a, TYPE_DEF_OR_REF},                               /* GenericParamConstraint */
    [0x30] = {BLOB, GUID, BLOB, GUID},                              /* Document */
    [0x31] = {0x30, BLOB},                                          /* MethodDebugInformation */
};

/* The columns that are read. */
enum {
    MODULE_NAME = 1,
    MODULE_ID = 2,
    TYPE_NAME = 1,
    TYPE_NAMESPACE = 2,
    TYPE_METHODS = 5,
    METHOD_NAME = 3,
    NESTED_TYPE = 0,
    NESTED_OUTER = 1,
    PARAMETER_OWNER = 2,
    PARAMETER_NAME = 3,
};

static uint8_t column_size(const struct metadata *metadata, uint8_t wide_heaps, unsigned column)
{
    if (column == U16 || column == U32)
        return column == U16 ? 2 : 4;
    if (column >= STRING && column <= BLOB)
        return wide_heaps >> (column - STRING) & 1 ? 4 : 2;
    uint64_t tables = column < U16 ? T(column) : coded[column].tables;
    for (unsigned table = 0; table < METADATA_TABLES; table++) {
        if (tables >> table & 1 && metadata->tables[table].rows >> (16 - coded[column].tag_bits))
            return 4;
    }
    return 2;
}

static bool read_tables(struct extent stream, struct metadata *metadata)
{
    struct cursor header = extent_from(stream, 0, MAX_ROOT_SIZE);
    cursor_skip(&header, 6);
    uint8_t wide_heaps = cursor_u8(&header);
    cursor_skip(&header, 1);
    uint64_t present = cursor_u64(&header);
    metadata->sorted = cursor_u64(&header);
    for (unsigned table = 0; table < 64; table++) {
        uint32_t rows = present >> table & 1 ? cursor_u32(&header) : 0;
        if (table < METADATA_TABLES)
            metadata->tables[table].rows = rows;
    }
    cursor_skip(&header, wide_heaps & HAS_EXTRA_WORD ? 4 : 0);

    uint64_t offset = cursor_offset(&header);
    for (unsigned i = 0; i < METADATA_TABLES; i++) {
        __auto_type table = &metadata->tables[i];
        for (unsigned column = 0; schema[i][column] != END; column++) {
            table->row_size += column_size(metadata, wide_heaps, schema[i][column]);
            table->offsets[column + 1] = table->row_size;
        }
        table->bytes = extent_part(stream, offset, (uint64_t)table->rows * table->row_size);
        if (table->rows > MAX_ROWS || (table->rows && !table->bytes.size))
            return false;
        offset += table->bytes.size;
    }
    return !header.failed;
}

bool metadata_read(struct extent bytes, struct metadata *metadata)
{
    *metadata = (struct metadata){0};
    struct cursor root = extent_from(bytes, 0, MAX_ROOT_SIZE);
    if (!span_is(cursor_bytes(&root, 4), "BSJB"))
        return false;
    cursor_skip(&root, 8);
    cursor_skip(&root, cursor_u32(&root) + UINT64_C(2));
    struct extent tables = {0};
    for (unsigned left = cursor_u16(&root); left && !root.failed; left--) {
        uint32_t offset = cursor_u32(&root);
        struct extent stream = extent_part(bytes, offset, cursor_u32(&root));
        struct span name = cursor_string(&root);
        cursor_skip(&root, -(name.length + 1) & 3);
        if (span_is(name, "#~") || span_is(name, "#-"))
            tables = stream;
        else if (span_is(name, "#Strings"))
            metadata->strings = stream;
        else if (span_is(name, "#Blob"))
            metadata->blobs = stream;
        else if (span_is(name, "#GUID"))
            metadata->guids = stream;
        else if (span_is(name, "#Pdb"))
            metadata->pdb = stream;
    }
    return !root.failed && read_tables(tables, metadata);
}

uint32_t metadata_cell(struct metadata *metadata, enum metadata_table number, uint32_t row,
                       unsigned column)
{
    __auto_type table = &metadata->tables[number];
    size_t size = (size_t)(table->offsets[column + 1] - table->offsets[column]);
    struct cursor cell = extent_at(
        table->bytes, (uint64_t)(row - 1) * table->row_size + table->offsets[column], size);
    metadata->failed |= cell.failed;
    return (uint32_t)cursor_uint(&cell, size);
}

static struct span string_cell(struct metadata *metadata, enum metadata_table table, uint32_t row,
                               unsigned column)
{
    struct cursor text =
        extent_from(metadata->strings, metadata_cell(metadata, table, row, column), MAX_STRING);
    struct span string = cursor_string(&text);
    metadata->failed |= text.failed;
    return string;
}

/* Also says how many bits the encoding had room for. */
static uint32_t read_compressed(struct cursor *blob, unsigned *bits)
{
    uint32_t value = cursor_u8(blob);
    if (value >= 0xe0)
        cursor_fail(blob);
    unsigned more = value < 0x80 ? 0 : value < 0xc0 ? 1 : 3;
    *bits = more == 0 ? 7 : more == 1 ? 14 : 29;
    for (unsigned i = 0; i < more; i++)
        value = value << 8 | cursor_u8(blob);
    return blob->failed ? 0 : value & ((1U << *bits) - 1);
}

uint32_t blob_unsigned(struct cursor *blob)
{
    unsigned bits;
    return read_compressed(blob, &bits);
}

int32_t blob_signed(struct cursor *blob)
{
    /* The sign was rotated into the lowest bit. */
    unsigned bits;
    uint32_t value = read_compressed(blob, &bits);
    return (int32_t)(value >> 1) - (int32_t)((value & 1) << (bits - 1));
}

struct cursor metadata_blob(const struct metadata *metadata, uint32_t index)
{
    struct cursor header = extent_from(metadata->blobs, index, 4);
    uint32_t size = blob_unsigned(&header);
    if (size > MAX_BLOB)
        cursor_fail(&header);
    return header.failed ? header
                         : extent_at(metadata->blobs, index + cursor_offset(&header), size);
}

struct span metadata_module_name(struct metadata *metadata)
{
    return string_cell(metadata, TABLE_MODULE, 1, MODULE_NAME);
}

struct extent metadata_module_id(struct metadata *metadata)
{
    uint64_t index = metadata_cell(metadata, TABLE_MODULE, 1, MODULE_ID) - 1;
    return extent_part(metadata->guids, index * GUID_SIZE, GUID_SIZE);
}

/* How many rows of a sorted column are less than `value`. */
static uint32_t count_below(struct metadata *metadata, enum metadata_table table, unsigned column,
                            uint32_t value)
{
    return (uint32_t)COUNT_LEADING(i, metadata->tables[table].rows,
                                   metadata_cell(metadata, table, (uint32_t)i + 1, column) < value);
}

/* The first row beyond `after` whose cell is `value`; or 0. Emitted tables need not be sorted. */
static uint32_t find_row(struct metadata *metadata, enum metadata_table table, unsigned column,
                         uint32_t value, uint32_t after)
{
    uint32_t last = metadata->tables[table].rows;
    if (metadata->sorted >> table & 1 && table != TABLE_METHOD_POINTER) {
        after = after ? after : count_below(metadata, table, column, value);
        last = MIN(last, after + 1);
    }
    metadata->failed |= last - after > MAX_SCAN;
    for (uint32_t row = after + 1; row <= last && !metadata->failed; row++) {
        if (metadata_cell(metadata, table, row, column) == value)
            return row;
    }
    return 0;
}

uint32_t metadata_find_owner(struct metadata *metadata, uint32_t method)
{
    metadata->failed = !method || method > metadata->tables[TABLE_METHOD].rows;
    if (metadata->tables[TABLE_METHOD_POINTER].rows)
        method = find_row(metadata, TABLE_METHOD_POINTER, 0, method, 0);
    uint32_t type = count_below(metadata, TABLE_TYPE, TYPE_METHODS, method + 1);
    return metadata->failed ? 0 : type;
}

/* A nested type repeats the parameters of those around it, which `inherited` counts. */
static uint32_t add_parameters(struct metadata *metadata, uint32_t owner, uint32_t inherited,
                               struct strbuf *name)
{
    uint32_t count = 0;
    for (uint32_t row = 0;
         count < MAX_PARAMETERS &&
         (row = find_row(metadata, TABLE_GENERIC_PARAMETER, PARAMETER_OWNER, owner, row));
         count++) {
        if (count < inherited)
            continue;
        strbuf_add_text(name, count == inherited ? "<" : ", ");
        strbuf_add_span(name, string_cell(metadata, TABLE_GENERIC_PARAMETER, row, PARAMETER_NAME));
    }
    if (count > inherited)
        strbuf_add_char(name, '>');
    return count;
}

/* "List`1" is "List". */
static struct span without_arity(struct span name)
{
    size_t end = name.length;
    while (end && name.data[end - 1] >= '0' && name.data[end - 1] <= '9')
        end--;
    return end > 1 && name.data[end - 1] == '`' ? (struct span){name.data, end - 1} : name;
}

bool metadata_add_method_name(struct metadata *metadata, uint32_t type, uint32_t method,
                              struct strbuf *name)
{
    metadata->failed = !type;
    uint32_t types[MAX_NESTING];
    size_t depth = 0;
    while (type && depth < MAX_NESTING) {
        types[depth++] = type;
        uint32_t row = find_row(metadata, TABLE_NESTED_CLASS, NESTED_TYPE, type, 0);
        type = row ? metadata_cell(metadata, TABLE_NESTED_CLASS, row, NESTED_OUTER) : 0;
    }
    if (type)
        return false;
    for (uint32_t inherited = 0; depth--;) {
        struct span space = string_cell(metadata, TABLE_TYPE, types[depth], TYPE_NAMESPACE);
        strbuf_add_span(name, space);
        strbuf_add_text(name, space.length ? "." : "");
        strbuf_add_span(name,
                        without_arity(string_cell(metadata, TABLE_TYPE, types[depth], TYPE_NAME)));
        inherited = add_parameters(metadata, types[depth] << 1, inherited, name);
        strbuf_add_char(name, '.');
    }
    struct span own = string_cell(metadata, TABLE_METHOD, method, METHOD_NAME);
    strbuf_add_span(name, own);
    add_parameters(metadata, method << 1 | 1, 0, name);
    return own.length && !metadata->failed;
}
