#include <fcntl.h>
#include <unistd.h>

#include "../unit.h"
#include "base/alloc.h"
#include "base/file.h"
#include "runtimes/v8/source_map.h"

/* Line 0: columns 0 and 4, then nothing from 9. Line 1: none. Line 2: far away, in another file. */
#define MAP                                                                      \
    "{\"mappings\":\"AAAA,IACEA,K;;ECgCD\",\"version\":3,\"names\":[\"price\"]," \
    "\"sources\":[\"../src/a%20b.ts\",\"webpack://shop/./c.ts\"]}"

static const char *find(const struct source_map *map, uint32_t line, uint32_t column)
{
    static char text[200];
    struct source_position found;
    if (!source_map_find(map, line, column, &found))
        return "";
    snprintf(text, sizeof(text), "%s:%u:%u %s", found.file, found.line, found.column,
             found.name ? found.name : "");
    return text;
}

TEST(places_lead_to_their_sources)
{
    struct source_map *map;
    assert_ok(source_map_parse(span_of(MAP), "/app/dist/main.js.map", &map));
    assert_string_equal(find(map, 0, 3), "/app/src/a b.ts:0:0 ");
    assert_string_equal(find(map, 0, 4), "/app/src/a b.ts:1:2 price");
    assert_string_equal(find(map, 0, 9), "");
    assert_string_equal(find(map, 1, 5), "");
    assert_string_equal(find(map, 2, 1), "");
    assert_string_equal(find(map, 2, 900), "webpack://shop/./c.ts:33:1 ");
    source_map_destroy(map);
}

TEST(an_index_moves_each_section_to_its_offset)
{
    struct source_map *map;
    assert_ok(source_map_parse(
        span_of("{\"sections\":[{\"map\":" MAP ",\"offset\":{\"line\":7,\"column\":10}},"
                "{\"offset\":{\"line\":1,\"column\":0},\"map\":{\"sourceRoot\":\"lib\","
                "\"sources\":[\"d.ts\"],\"mappings\":\"AAAA\"}}]}"),
        "/app/dist/main.js.map", &map));
    assert_string_equal(find(map, 7, 14), "/app/src/a b.ts:1:2 price");
    assert_string_equal(find(map, 9, 2), "webpack://shop/./c.ts:33:1 ");
    assert_string_equal(find(map, 1, 2), "/app/dist/lib/d.ts:0:0 ");
    source_map_destroy(map);
}

TEST(damage_is_an_error)
{
    struct source_map *map;
    static const char *const damaged[] = {"AA", "ACAA", "AADA", "AAAAA", "A!", "g", "gggggggggA"};
    for (size_t i = 0; i < ARRAY_SIZE(damaged); i++) {
        CLEANUP(freep)
        char *json = xasprintf("{\"sources\":[\"a\"],\"mappings\":\";%s\"}", damaged[i]);
        assert_fails(source_map_parse(span_of(json), "/m", &map), ERROR_INPUT, "line 2 is damaged");
    }
    uint64_t seed = 3;
    for (int round = 0; round < 5000; round++) {
        char json[] = MAP;
        json[random_below(&seed, sizeof(json) - 1)] = (char)(32 + random_below(&seed, 95));
        map = NULL;
        CLEANUP(error_destroyp) struct error *error = source_map_parse(span_of(json), "/m", &map);
        assert_true(!error != !map);
        source_map_destroy(map);
    }
}

/* What the script's first place maps to, beside the map `main.js.map`. */
static const char *find_for_script(const char *name, const char *script)
{
    char folder[] = "/tmp/smolder-map-XXXXXX";
    assert_non_null(mkdtemp(folder));
    CLEANUP(freep) char *script_path = xasprintf("%s/main.js", folder);
    CLEANUP(freep) char *map_path = xasprintf("%s.map", script_path);
    assert_ok(file_write(script_path, span_of(script)));
    assert_ok(file_write(map_path, span_of(MAP)));
    CLEANUP(closep) int root = open(folder, O_PATH | O_CLOEXEC);
    struct source_map *map;
    assert_ok(source_map_open(root, name, &map));
    const char *found = map ? find(map, 0, 0) : "no map";
    source_map_destroy(map);
    assert_int_equal(unlink(script_path) + unlink(map_path) + rmdir(folder), 0);
    return found;
}

TEST(a_scripts_map_is_named_held_or_beside_it)
{
    const char *wanted = "/src/a b.ts:0:0 ";
    assert_string_equal(find_for_script("/main.js", "f()"), wanted);
    assert_string_equal(
        find_for_script("file:///m%61in.js", "f()\n//# sourceMappingURL=../../main.js.map\r\n"),
        wanted);
    assert_string_equal(find_for_script("/main.js", "//# sourceMappingURL=gone.map"), "no map");
    assert_string_equal(find_for_script("/main.js", "//# sourceMappingURL=http://a/b"), "no map");
    assert_string_equal(find_for_script("node:fs", ""), "no map");

    /* {"sources":["x"],"mappings":"AAAA"} and then many blanks. */
    CLEANUP(strbuf_deinit) struct strbuf script = {0};
    strbuf_add_text(&script, "f()\n//# sourceMappingURL=data:application/json;base64,"
                             "eyJzb3VyY2VzIjpbIngiXSwibWFwcGluZ3MiOiJBQUFBIn0g");
    for (; script.length < 4400; strbuf_add_text(&script, "ICAgICAg"))
        assert_string_equal(find_for_script("/main.js", script.data), "/x:0:0 ");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(places_lead_to_their_sources),
        cmocka_unit_test(an_index_moves_each_section_to_its_offset),
        cmocka_unit_test(damage_is_an_error),
        cmocka_unit_test(a_scripts_map_is_named_held_or_beside_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
