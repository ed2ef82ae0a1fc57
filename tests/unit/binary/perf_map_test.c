#include "base/alloc.h"
#include "binary/line_reader.h"
#include "binary/perf_map.h"
#include "files.h"

static void append(struct perf_map *map, int fd, const char *text)
{
    assert_ok(fd_write_all(fd, span_of(text)));
    assert_ok(perf_map_update(map));
}

static const char *name_at(const struct perf_map *map, uint64_t address)
{
    const char *name = perf_map_find(map, address);
    return name ? name : "none";
}

TEST(only_whole_good_lines_count)
{
    int fd = file_holding(span_of(""));
    struct perf_map *map = perf_map_create(fd);
    append(map, fd,
           "1000 10 JS:*run app.js:1\n0x2000 0x10 long Main.work()\n"
           "3000 10\n3000 zz bad\n3000 ffffffffffffffff wraps\n\n4000 10 ha");
    assert_string_equal(name_at(map, 0x100f), "JS:*run app.js:1");
    assert_string_equal(name_at(map, 0x1010), "none");
    assert_string_equal(name_at(map, 0x2000), "long Main.work()");
    assert_string_equal(name_at(map, 0x3000), "none");
    assert_string_equal(name_at(map, 0x4000), "none");
    append(map, fd, "lf\n");
    assert_string_equal(name_at(map, 0x4000), "half");

    CLEANUP(freep) char *long_line = xasprintf("5000 10 %*s", (int)LINE_LENGTH_LIMIT - 8, "x");
    append(map, fd, long_line);
    append(map, fd, "6000 10 the end of it\n7000 10 next\n");
    assert_string_equal(name_at(map, 0x5000), "none");
    assert_string_equal(name_at(map, 0x6000), "none");
    assert_string_equal(name_at(map, 0x7000), "next");
    perf_map_destroy(map);
}

TEST(a_file_that_was_cut_is_read_afresh)
{
    int fd = file_holding(span_of(""));
    struct perf_map *map = perf_map_create(fd);
    append(map, fd, "1000 10 an old name\n");
    const char *old = name_at(map, 0x1000);
    assert_int_equal(ftruncate(fd, 0), 0);
    assert_int_equal(lseek(fd, 0, SEEK_SET), 0);
    append(map, fd, "2000 10 new\n");
    assert_string_equal(name_at(map, 0x1000), "none");
    assert_string_equal(name_at(map, 0x2000), "new");
    assert_string_equal(old, "an old name");
    perf_map_destroy(map);
}

TEST(the_latest_line_wins_however_lines_overlap)
{
    int fd = file_holding(span_of(""));
    struct perf_map *map = perf_map_create(fd);
    long latest[4096] = {0};
    uint64_t seed = 1;
    for (long line = 1; line <= 300; line++) {
        uint64_t start = random_below(&seed, ARRAY_SIZE(latest) - 200);
        uint64_t size = random_below(&seed, line % 10 ? 20 : 200);
        for (uint64_t i = 0; i < size; i++)
            latest[start + i] = line;
        CLEANUP(freep) char *text = xasprintf("%lx %lx %ld\n", start, size, line);
        append(map, fd, text);
        for (size_t address = 0; address < ARRAY_SIZE(latest); address++)
            assert_int_equal(strtol(name_at(map, address), NULL, 10), latest[address]);
    }
    perf_map_destroy(map);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_whole_good_lines_count),
        cmocka_unit_test(a_file_that_was_cut_is_read_afresh),
        cmocka_unit_test(the_latest_line_wins_however_lines_overlap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
