/*
 * Names addresses in seeded mutations of an ELF file: this program, or `[FILE [ROUNDS]]`.
 * The copies are on the heap, where AddressSanitizer sees a read beyond them.
 */
#include "base/units.h"
#include "binary/go_table.h"
#include "binary/symbol_name.h"
#include "binary/symbolizer.h"
#include "files.h"

#define LOOKUPS 100

static const char *path = "/proc/self/exe";
static int64_t rounds = 300;

static struct binary *load_original(void)
{
    struct binary *original;
    assert_ok(binary_create(open(path, O_RDONLY), path, -1, &original));
    return original;
}

static const Elf64_Shdr *header_of(const struct binary *binary, const char *name)
{
    return binary_section_header(binary, binary_find_section(binary, name));
}

/* Takes `bytes`. Returns how many addresses got frames. */
static size_t name_addresses(const struct binary *original, char *bytes, size_t length,
                             uint64_t *seed)
{
    CLEANUP(binary_destroyp) struct binary *binary = NULL;
    CLEANUP(error_destroyp)
    struct error *error = binary_create_in_memory(bytes, length, "mutant", &binary);
    if (error) {
        assert_true(span_starts_with(span_of(error->message), "mutant: "));
        return 0;
    }
    CLEANUP(symbolizer_destroyp) struct symbolizer *symbolizer = symbolizer_create(binary);
    CLEANUP(vector_deinit) source_frame_vector frames = {0};
    struct go_table *go = go_table_create(binary);
    size_t named = 0;
    for (int i = 0; i < LOOKUPS; i++) {
        const Elf64_Shdr *code = header_of(original, i % 10 ? ".text" : ".plt");
        uint64_t address = code->sh_addr + random_below(seed, code->sh_size + 1);
        symbolizer_lookup(symbolizer, address, address, &frames);
        assert_true(frames.count <= INLINE_DEPTH_LIMIT + 1);
        vector_for_each(frame, &frames) {
            assert_true(!frame->function || strlen(frame->function) <= NAME_LENGTH_LIMIT);
            assert_true(!frame->file || strlen(frame->file) <= NAME_LENGTH_LIMIT);
        }
        named += frames.count > 0;

        struct go_function function;
        uint32_t size;
        if (go && go_table_find(go, address, &function) &&
            go_table_frame_size(go, &function, address, &size))
            assert_true(size <= INT32_MAX);
    }
    go_table_destroy(go);
    return named;
}

/* The file's headers, its section headers, or a section that naming reads. */
static struct span choose_part(const struct binary *original, uint64_t *seed)
{
    static const char *const names[] = {
        ".symtab",
        ".strtab",
        ".dynsym",
        ".dynamic",
        ".rela.plt",
        ".plt",
        ".note.gnu.build-id",
        ".shstrtab",
        ".debug_info",
        ".debug_abbrev",
        ".debug_line",
        ".debug_aranges",
        ".debug_str",
        ".debug_rnglists",
        ".debug_ranges",
        ".debug_addr",
        ".debug_str_offsets",
        ".gopclntab",
    };
    struct span file = binary_bytes(original);
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)file.data;
    for (;;) {
        uint64_t choice = random_below(seed, ARRAY_SIZE(names) + 2);
        if (choice == ARRAY_SIZE(names))
            return (struct span){file.data, sizeof(*header) + header->e_phnum * sizeof(Elf64_Phdr)};
        if (choice > ARRAY_SIZE(names))
            return (struct span){file.data + header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr)};
        const Elf64_Shdr *section = header_of(original, names[choice]);
        if (section->sh_size)
            return (struct span){file.data + section->sh_offset, section->sh_size};
    }
}

TEST(mutations_give_an_error_or_fewer_names)
{
    CLEANUP(binary_destroyp) struct binary *original = load_original();
    struct span file = binary_bytes(original);
    size_t named = 0;
    for (int64_t round = 0; round < rounds; round++) {
        uint64_t seed = (uint64_t)round;
        char *copy = xmemdup(file.data, file.length);
        struct span part = choose_part(original, &seed);
        size_t reach = round % 4 ? part.length : MIN(part.length, 96);
        for (uint64_t left = 1 + random_below(&seed, 4 + reach / 200); left; left--) {
            size_t place = (size_t)(part.data - file.data) + random_below(&seed, reach);
            const uint8_t values[] = {0, 0xff, 0x80, (uint8_t)random_next(&seed)};
            copy[place] = (char)values[random_below(&seed, ARRAY_SIZE(values))];
        }
        named += name_addresses(original, copy, file.length, &seed);
    }
    /* Or the parsers were never reached. */
    assert_true(named > (size_t)rounds * LOOKUPS / 3);
}

TEST(truncation_gives_an_error_or_fewer_names)
{
    CLEANUP(binary_destroyp) struct binary *original = load_original();
    struct span file = binary_bytes(original);
    uint64_t seed = 1;
    assert_true(name_addresses(original, xmemdup(file.data, file.length), file.length, &seed) >
                LOOKUPS / 2);
    for (size_t length = 0; length < file.length; length += 1 + length / 8)
        name_addresses(original, xmemdup(file.data, length), length, &seed);
}

int main(int count, char **arguments)
{
    unsetenv("DEBUGINFOD_URLS");
    if (count > 1)
        path = arguments[1];
    if (count > 2)
        assert_ok(parse_integer(arguments[2], 1, INT32_MAX, &rounds));
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(mutations_give_an_error_or_fewer_names),
        cmocka_unit_test(truncation_gives_an_error_or_fewer_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
