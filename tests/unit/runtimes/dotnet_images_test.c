/* The parsers of .NET's images, on small ones that are built here and then damaged. */
#include <unistd.h>

#include "base/alloc.h"
#include "runtimes/dotnet/pe.h"
#include "runtimes/dotnet/ready_to_run.h"
#include "unit.h"

#define BYTES(text) ((struct span){text, sizeof(text) - 1})
#define ID "0123456789abcdef"

static void put(struct strbuf *out, size_t size, size_t count, const uint32_t *values)
{
    for (size_t i = 0; i < count; i++)
        strbuf_add(out, &values[i], size);
}

#define PUT(out, size, ...) \
    put(out, size, ARRAY_SIZE(((uint32_t[]){__VA_ARGS__})), (uint32_t[]){__VA_ARGS__})

static void pad_to(struct strbuf *out, size_t length)
{
    assert_true(out->length <= length);
    while (out->length < length)
        strbuf_add_char(out, 0);
}

struct stream {
    const char *name;
    struct span bytes;
};

static void add_metadata(struct strbuf *out, const struct stream streams[3])
{
    enum {
        FIRST_STREAM = 96,
    };
    size_t start = out->length;
    strbuf_add_text(out, "BSJB");
    PUT(out, 4, 0x10001, 0, 4, 'v', 3 << 16);
    uint32_t offset = FIRST_STREAM;
    for (size_t i = 0; i < 3; offset += (uint32_t)streams[i++].bytes.length) {
        PUT(out, 4, offset, (uint32_t)streams[i].bytes.length);
        strbuf_add_text(out, streams[i].name);
        pad_to(out, out->length + 4 - strlen(streams[i].name) % 4);
    }
    pad_to(out, start + FIRST_STREAM);
    for (size_t i = 0; i < 3; i++)
        strbuf_add_span(out, streams[i].bytes);
}

/* namespace Shop { class Cart<T> { void Add(); class Line<U> { void Total<V>(); } } } */
static void add_assembly_metadata(struct strbuf *out)
{
    /* At 1, 10, 15, 22, 29, 33, 39, 41 and 43. */
    struct span strings = BYTES("\0Shop.dll\0Shop\0Cart`1\0Line`1\0Add\0Total\0T\0U\0V\0");
    CLEANUP(strbuf_deinit) struct strbuf tables = {0};
    PUT(&tables, 4, 0, 2, 1 | 1 << 2 | 1 << 6, 3 << 9, 0, 3 << 9);
    PUT(&tables, 4, 1, 2, 2, 1, 4);
    PUT(&tables, 2, 0, 1, 1, 0, 0);
    PUT(&tables, 2, 0, 0, 15, 10, 0, 1, 1, /**/ 0, 0, 22, 0, 0, 1, 2);
    PUT(&tables, 2, 0, 0, 0, 0, 29, 0, 1, /**/ 0, 0, 0, 0, 33, 0, 1);
    PUT(&tables, 2, 2, 1);
    PUT(&tables, 2, 0, 0, 2, 39, /**/ 0, 0, 4, 39, /**/ 1, 0, 4, 41, /**/ 0, 0, 5, 43);
    add_metadata(out, (struct stream[]){{"#~", strbuf_span(&tables)},
                                        {"#Strings", strings},
                                        {"#GUID", BYTES(ID)}});
}

static void build_assembly(struct strbuf *out, bool is_flat)
{
    enum {
        ADDRESS = 0x400,
        FILE_OFFSET = 0x200,
        DEBUG = ADDRESS + 72,
        CODEVIEW = DEBUG + 28,
        METADATA = CODEVIEW + 40,
    };
    CLEANUP(strbuf_deinit) struct strbuf metadata = {0};
    add_assembly_metadata(&metadata);
    uint32_t size = METADATA - ADDRESS + (uint32_t)metadata.length;
    strbuf_add_text(out, "MZ");
    pad_to(out, 60);
    PUT(out, 4, 64, 'P' | 'E' << 8, 1 << 16, 0, 0, 0, 224, 0x10b);
    pad_to(out, 88 + 56);
    PUT(out, 4, ADDRESS + size);
    pad_to(out, 88 + 96 + 6 * 8);
    PUT(out, 4, DEBUG, 28);
    pad_to(out, 88 + 96 + 14 * 8);
    PUT(out, 4, ADDRESS, 72, 0, 0, /**/ 0, 0, size, ADDRESS, size, FILE_OFFSET, 0, 0, 0, 0);

    size_t start = is_flat ? FILE_OFFSET : ADDRESS;
    pad_to(out, start);
    PUT(out, 4, 72, 0, METADATA, (uint32_t)metadata.length);
    pad_to(out, start + 72);
    PUT(out, 4, 0, 0, 0x504d0100, 2, 40, CODEVIEW, 0);
    strbuf_add_span(out, BYTES("RSDS" ID "\1\0\0\0/src/Shop.pdb"));
    pad_to(out, start + METADATA - ADDRESS);
    strbuf_add_span(out, strbuf_span(&metadata));
}

/* Lines 10, then 300 from IL offset 4 (over hidden code at 6), then 9 from offset 8. */
static void build_pdb(struct strbuf *out)
{
    struct span blobs = BYTES("\0"
                              "\3src"
                              "\4a.cs"
                              "\4/\0\1\5"
                              "\25\0"
                              "\0\0\5\12\1"
                              "\4\1\0\x82\x44\0"
                              "\2\0\0"
                              "\2\0\5\xbd\xbb\0");
    CLEANUP(strbuf_deinit) struct strbuf tables = {0};
    PUT(&tables, 4, 0, 2, 0, 3 << 16, 0, 0, 1, 2);
    PUT(&tables, 2, 10, 0, 0, 0, /**/ 0, 0, /**/ 1, 15);
    add_metadata(out, (struct stream[]){{"#Pdb", BYTES(ID "time")},
                                        {"#~", strbuf_span(&tables)},
                                        {"#Blob", blobs}});
}

/* Returns whether it could be read. */
typedef bool parser(struct extent bytes, struct strbuf *result);

static bool parse_assembly(struct extent bytes, struct strbuf *result)
{
    struct pe pe;
    struct metadata metadata;
    if (!pe_read(bytes, &pe) || !metadata_read(pe.metadata, &metadata))
        return false;
    for (uint32_t method = 1; method <= 2; method++) {
        if (!metadata_add_method_name(&metadata, metadata_find_owner(&metadata, method), method,
                                      result))
            return false;
        strbuf_add_char(result, ' ');
    }
    struct cursor id = extent_at(metadata_module_id(&metadata), 0, GUID_SIZE);
    strbuf_add_span(result, metadata_module_name(&metadata));
    strbuf_add_span(result, cursor_bytes(&id, GUID_SIZE));
    strbuf_add_span(result, pe.pdb_path);
    return metadata_find_owner(&metadata, 3) == 0;
}

static void add_lines(const struct function_draft *draft, struct strbuf *result)
{
    vector_for_each(entry, &draft->lines)
        strbuf_printf(result, " %u:%u", entry->position, entry->line);
}

static bool parse_pdb(struct extent bytes, struct strbuf *result)
{
    struct metadata pdb;
    CLEANUP(function_draft_deinit) struct function_draft none = {0};
    CLEANUP(function_draft_deinit) struct function_draft source = {0};
    if (!metadata_read(bytes, &pdb) || !pdb_has_id(&pdb, BYTES(ID)) ||
        pdb_has_id(&pdb, BYTES("fedcba9876543210")) || pdb_read_method(&pdb, 1, &none) ||
        !pdb_read_method(&pdb, 2, &source))
        return false;
    strbuf_printf(result, "%s:%u", strbuf_text(&source.file), source.start_line);
    add_lines(&source, result);
    return true;
}

static bool add_bounds(struct bounds bounds, struct strbuf *result)
{
    CLEANUP(function_draft_deinit) struct function_draft source = {.start_line = 9};
    CLEANUP(function_draft_deinit) struct function_draft draft = {0};
    function_draft_add_line(&source, 0, 10);
    function_draft_add_line(&source, 4, 11);
    bounds_add_lines(bounds, &source, &draft);
    add_lines(&draft, result);
    return draft.lines.count;
}

static bool parse_packed_bounds(struct extent bytes, struct strbuf *result)
{
    return add_bounds((struct bounds){bytes, true}, result);
}

/* Four functions, of which the third is a funclet of the second. Only the second has bounds. */
static void build_precompiled(struct strbuf *out)
{
    strbuf_add(out, "RTR", 4);
    PUT(out, 4, 9, 0, 3, /**/ 102, 52, 48, /**/ 104, 100, 16, /**/ 105, 140, 11);
    PUT(out, 4, 200, 210, 0, /**/ 216, 230, 0, /**/ 230, 240, 0, /**/ 240, 250, 0);
    PUT(out, 4, 216, 116, UINT32_MAX, 140);
    PUT(out, 4, 2, 0, 4, 14, 24, 0);
    /* Four entries, in one block, whose one leaf is entry 1. */
    strbuf_add_span(out, BYTES("\x20\x01\x08\x00"
                               "\x06\x03\x01\x35\x90\x74\x00"));
}

static bool parse_precompiled(struct extent bytes, struct strbuf *result)
{
    struct ready_to_run code;
    if (!ready_to_run_read(bytes, 0, &code))
        return false;
    static const uint32_t addresses[] = {199, 209, 212, 216, 239, 240, 250};
    for (size_t i = 0; i < ARRAY_SIZE(addresses); i++) {
        uint32_t first;
        uint32_t count;
        if (ready_to_run_find_method(&code, addresses[i], &first, &count) == READY_TO_RUN_METHOD)
            strbuf_printf(result, "%u+%u ", first, count);
        else
            strbuf_add_text(result, "- ");
    }
    return !ready_to_run_find_bounds(&code, 0).bytes.size &&
           add_bounds(ready_to_run_find_bounds(&code, 1), result);
}

/* In memory of exactly its size, so that the sanitizer sees any read beyond it. */
static bool run(parser *parse, struct span bytes, struct strbuf *result)
{
    CLEANUP(freep) char *copy = memcpy(xmalloc(MAX(bytes.length, 1)), bytes.data, bytes.length);
    struct paged_image image = paged_image_of((struct span){copy, bytes.length});
    strbuf_set_length(result, 0);
    return parse(extent_of(&image), result);
}

static void check(parser *parse, struct span bytes, const char *expected)
{
    CLEANUP(strbuf_deinit) struct strbuf result = {0};
    assert_true(run(parse, bytes, &result));
    assert_string_equal(strbuf_text(&result), expected);
    for (size_t length = 0; length < bytes.length; length++)
        assert_false(run(parse, (struct span){bytes.data, length}, &result));

    uint64_t seed = 1;
    size_t refused = 0;
    for (int round = 0; round < 30000; round++) {
        CLEANUP(freep) char *damaged = xmemdup(bytes.data, bytes.length);
        for (int i = 0; i <= round % 4; i++)
            damaged[random_below(&seed, bytes.length)] =
                (char)(round % 3 ? random_next(&seed) : 0xff);
        refused += !run(parse, (struct span){damaged, bytes.length}, &result);
        assert_true(result.length < MiB(1));
    }
    assert_true(refused > 1000);
}

TEST(an_assembly_names_its_methods_in_either_layout)
{
    for (int is_flat = 0; is_flat <= 1; is_flat++) {
        CLEANUP(strbuf_deinit) struct strbuf image = {0};
        build_assembly(&image, is_flat);
        assert_true(pe_measure(strbuf_span(&image)) >= image.length);
        assert_int_equal(pe_measure((struct span){image.data, 300}), 0);
        check(parse_assembly, strbuf_span(&image),
              "Shop.Cart<T>.Add Shop.Cart<T>.Line<U>.Total<V> Shop.dll" ID "/src/Shop.pdb");
    }
}

TEST(a_type_that_is_nested_in_itself_has_no_name)
{
    CLEANUP(strbuf_deinit) struct strbuf bytes = {0};
    CLEANUP(strbuf_deinit) struct strbuf name = {0};
    add_assembly_metadata(&bytes);
    struct paged_image image = paged_image_of(strbuf_span(&bytes));
    struct metadata metadata;
    assert_true(metadata_read(extent_of(&image), &metadata));
    bytes.data[metadata.tables[TABLE_NESTED_CLASS].bytes.offset + 2] = 2;
    assert_false(metadata_add_method_name(&metadata, 2, 2, &name));
}

TEST(a_pdb_gives_lines_by_il_offset)
{
    CLEANUP(strbuf_deinit) struct strbuf pdb = {0};
    build_pdb(&pdb);
    check(parse_pdb, strbuf_span(&pdb), "/src/a.cs:9 0:10 4:300 8:9");
}

TEST(precompiled_code_has_its_funclets_and_bounds)
{
    CLEANUP(strbuf_deinit) struct strbuf image = {0};
    build_precompiled(&image);
    check(parse_precompiled, strbuf_span(&image), "- 0+1 - 1+2 1+2 3+1 -  0:9 5:10 17:11");
}

TEST(bounds_may_be_packed_into_bits)
{
    /* Three entries: 2 bits of source, 3 of advance and 3 of IL offset. */
    check(parse_packed_bounds, BYTES("\x05\x23\x02\x20\x74\xfc"), " 0:9 5:10 12:11");
}

TEST(only_the_pages_that_are_asked_for_are_copied)
{
    enum {
        SIZE = 1 << 20,
    };
    CLEANUP(freep) char *ours = xcalloc(SIZE, 1);
    ours[SIZE - 1] = 7;
    CLEANUP(paged_image_deinit) struct paged_image image;
    paged_image_init(&image, (uint32_t)getpid(), (uintptr_t)ours + 1, SIZE - 1);
    struct cursor last = extent_from(extent_of(&image), SIZE - 2, 100);
    assert_int_equal(cursor_left(&last), 1);
    assert_int_equal(cursor_u8(&last), 7);
    assert_true(image.copied < KiB(8));
    assert_true(extent_from(extent_of(&image), SIZE, 1).failed);

    CLEANUP(paged_image_deinit) struct paged_image unmapped;
    paged_image_init(&unmapped, (uint32_t)getpid(), 8, 100);
    assert_true(extent_at(extent_of(&unmapped), 0, 1).failed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_assembly_names_its_methods_in_either_layout),
        cmocka_unit_test(a_type_that_is_nested_in_itself_has_no_name),
        cmocka_unit_test(a_pdb_gives_lines_by_il_offset),
        cmocka_unit_test(precompiled_code_has_its_funclets_and_bounds),
        cmocka_unit_test(bounds_may_be_packed_into_bits),
        cmocka_unit_test(only_the_pages_that_are_asked_for_are_copied),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
