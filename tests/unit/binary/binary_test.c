#include <dlfcn.h>
#include <link.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "binary/inflate.h"
#include "binary/symbolizer.h"
#include "files.h"

int main(void);

/* Where main lies in this program's file. */
static uint64_t main_address(void)
{
    struct link_map *program;
    assert_int_equal(dlinfo(dlopen(NULL, RTLD_LAZY), RTLD_DI_LINKMAP, &program), 0);
    return (uintptr_t)main - program->l_addr;
}

static int copy_of_this_program(void)
{
    CLEANUP(strbuf_deinit) struct strbuf program = contents_of("/proc/self/exe");
    return file_holding(strbuf_span(&program));
}

static const char *outermost_name(struct symbolizer *symbolizer, uint64_t address)
{
    CLEANUP(vector_deinit) source_frame_vector frames = {0};
    symbolizer_lookup(symbolizer, address, 0, &frames);
    return frames.count ? vector_last(&frames).function : "(nothing)";
}

static int status_of_foreign_bus_error(void)
{
    pid_t child = fork();
    if (!child) {
        const volatile char *page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE, memfd_create("", 0), 0);
        _exit(*page);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    return status;
}

static void exit_with_42(int number UNUSED)
{
    _exit(42);
}

/* Runs first: cmocka replaces the SIGBUS handler around each test, and ours is installed once. */
TEST(a_file_that_shrinks_reads_as_zeros_and_other_faults_pass_on)
{
    signal(SIGBUS, exit_with_42);
    CLEANUP(closep) int fd = copy_of_this_program();
    CLEANUP(binary_destroyp) struct binary *binary = NULL;
    assert_ok(binary_create(dup(fd), "program", -1, &binary));
    CLEANUP(symbolizer_destroyp) struct symbolizer *symbolizer = symbolizer_create(binary);
    assert_string_equal(outermost_name(symbolizer, main_address()), "main");
    struct span code = binary_bytes_from(binary, main_address());

    assert_int_equal(ftruncate(fd, 0), 0);
    assert_int_equal(*(const volatile char *)code.data, 0);
    assert_false(binary_is_intact(binary));
    assert_string_equal(outermost_name(symbolizer, main_address()), "(nothing)");
    assert_int_equal(WEXITSTATUS(status_of_foreign_bus_error()), 42);
}

TEST(a_deleted_file_keeps_its_names_and_an_overwritten_one_loses_them)
{
    char path[] = "/tmp/smolder-binary-test-XXXXXX";
    CLEANUP(closep) int fd = mkstemp(path);
    CLEANUP(strbuf_deinit) struct strbuf program = contents_of("/proc/self/exe");
    assert_ok(fd_write_all(fd, strbuf_span(&program)));
    assert_int_equal(futimens(fd, (struct timespec[]){{1}, {1}}), 0);
    CLEANUP(binary_destroyp) struct binary *binary = NULL;
    assert_ok(binary_create(dup(fd), path, -1, &binary));
    CLEANUP(symbolizer_destroyp) struct symbolizer *symbolizer = symbolizer_create(binary);

    assert_int_equal(unlink(path), 0);
    assert_string_equal(outermost_name(symbolizer, main_address()), "main");
    assert_int_equal(pwrite(fd, "x", 1, 100), 1);
    assert_string_equal(outermost_name(symbolizer, main_address()), "(nothing)");
}

TEST(bad_files_say_what_is_wrong)
{
    CLEANUP(strbuf_deinit) struct strbuf program = contents_of("/proc/self/exe");
    struct binary *binary = NULL;
    assert_fails(binary_create(file_holding(span_of("")), "app", -1, &binary), ERROR_INPUT,
                 "app: not an ELF file");
    assert_fails(binary_create(open("/", O_RDONLY), "app", -1, &binary), ERROR_INPUT,
                 "app: not a regular file");
    assert_fails(binary_create(file_holding((struct span){program.data, 40}), "app", -1, &binary),
                 ERROR_INPUT, "the ELF header is cut short");
    assert_fails(binary_create(file_holding((struct span){program.data, 99}), "app", -1, &binary),
                 ERROR_INPUT, "the program header table is cut short");
    program.data[EI_CLASS] = ELFCLASS32;
    assert_fails(binary_create(file_holding(strbuf_span(&program)), "app", -1, &binary),
                 ERROR_UNSUPPORTED, "not a 64-bit");
    assert_null(binary);
}

TEST(a_mapping_leads_to_the_address_of_its_code)
{
    CLEANUP(binary_destroyp) struct binary *binary = NULL;
    assert_ok(binary_create(copy_of_this_program(), "program", -1, &binary));
    struct span code = binary_bytes_from(binary, main_address());
    assert_memory_equal(code.data, (const void *)main, 16);

    uint64_t offset = (uint64_t)(code.data - binary_bytes(binary).data);
    uint64_t address;
    assert_true(binary_mapping_address(binary, offset - offset % 4096, 4096, &address));
    assert_int_equal(address + offset % 4096, main_address());
    assert_false(binary_mapping_address(binary, binary_bytes(binary).length, 4096, &address));
    assert_int_equal(binary_build_id(binary).length, 20);
}

TEST(the_vdso_is_a_binary_too)
{
    CLEANUP(binary_destroyp) struct binary *vdso = NULL;
    assert_ok(binary_create_vdso(&vdso));
    assert_string_equal(binary_path(vdso), "[vdso]");
    assert_true(binary_segment(vdso, PT_GNU_EH_FRAME).bytes.length > 0);

    CLEANUP(symbolizer_destroyp) struct symbolizer *symbolizer = symbolizer_create(vdso);
    bool found = false;
    for (uint64_t address = 0; address < binary_bytes(vdso).length && !found; address++)
        found = span_ends_with(span_of(outermost_name(symbolizer, address)), "clock_gettime");
    assert_true(found);
}

TEST(a_section_must_inflate_to_the_size_it_claims)
{
    struct {
        Elf64_Chdr header;
        char stream[16];
    } section = {{ELFCOMPRESS_ZLIB, .ch_size = 2},
                 "\x78\x01\x01\x02\x00\xfd\xffhi\x01\x3b\x00\xd2"};
    struct span bytes = {(const char *)&section, sizeof(section)};
    CLEANUP(freep) char *text = inflate_section(bytes).data;
    assert_non_null(text);
    assert_string_equal(text, "hi");

    const uint64_t false_sizes[] = {1, 3, MiB(1), UINT64_MAX};
    for (size_t i = 0; i < ARRAY_SIZE(false_sizes); i++) {
        section.header.ch_size = false_sizes[i];
        assert_null(inflate_section(bytes).data);
    }
}

int main(void)
{
    unsetenv("DEBUGINFOD_URLS");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_that_shrinks_reads_as_zeros_and_other_faults_pass_on),
        cmocka_unit_test(a_deleted_file_keeps_its_names_and_an_overwritten_one_loses_them),
        cmocka_unit_test(bad_files_say_what_is_wrong),
        cmocka_unit_test(a_mapping_leads_to_the_address_of_its_code),
        cmocka_unit_test(the_vdso_is_a_binary_too),
        cmocka_unit_test(a_section_must_inflate_to_the_size_it_claims),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
