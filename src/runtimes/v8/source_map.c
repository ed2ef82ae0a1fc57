#include "runtimes/v8/source_map.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/encoding.h"
#include "base/file.h"
#include "base/interner.h"
#include "base/json_reader.h"
#include "base/safe_open.h"
#include "base/search.h"
#include "binary/allowance.h"

#define MAX_FILE_SIZE MIN(MiB(32), allowance_get() / 2)
#define MARK "sourceMappingURL="

enum {
    MAX_SEGMENTS = 1 << 20,
    TAIL_SIZE = 4096,
};

/* From this place in the script up to the next, or to the end of the line. */
struct segment {
    uint32_t line, column;
    uint32_t file, name; /* in `strings`; a `file` of 0 maps to nothing */
    uint32_t source_line, source_column;
};

struct source_map {
    struct interner strings;
    VECTOR(struct segment) segments;
};

void source_map_destroy(struct source_map *map)
{
    if (!map)
        return;
    interner_deinit(&map->strings);
    vector_deinit(&map->segments);
    free(map);
}

size_t source_map_size(const struct source_map *map)
{
    return map->segments.capacity * sizeof(struct segment) + map->strings.arena.size +
           map->strings.spans.count * 2 * sizeof(struct span);
}

static struct span after(struct span text, size_t count)
{
    return (struct span){text.data + count, text.length - count};
}

static bool has_scheme(struct span url)
{
    const char *colon = memchr(url.data, ':', url.length);
    return colon && !memchr(url.data, '/', (size_t)(colon - url.data));
}

/* Where a reference leads from the file `base`. One with a scheme such as webpack: stays as it is.
 */
static void resolve(const char *base, struct span url, struct strbuf *out)
{
    CLEANUP(strbuf_deinit) struct strbuf path = {0};
    if (span_starts_with(url, "file:///")) {
        url_decode(after(url, strlen("file://")), &path);
    } else if (has_scheme(url)) {
        strbuf_add_span(out, url);
        return;
    } else {
        if (!span_starts_with(url, "/"))
            strbuf_add(&path, base, (size_t)(path_basename(base) - base));
        url_decode(url, &path);
    }
    struct span rest = strbuf_span(&path);
    for (struct span part; span_split(&rest, '/', &part);) {
        if (span_is(part, "..")) {
            const char *slash = strrchr(strbuf_text(out), '/');
            strbuf_set_length(out, slash ? (size_t)(slash - out->data) : 0);
        } else if (part.length && !span_is(part, ".")) {
            strbuf_add_char(out, '/');
            strbuf_add_span(out, part);
        }
    }
}

/* One map: the whole, or a section of an index. */
struct section {
    struct source_map *map;
    struct json_reader *json;
    const char *path;
    uint32_t line, column; /* where it begins in the script */
    u32_vector files, names;
};

static void read_sources(struct section *section, struct span root)
{
    struct json_reader *json = section->json;
    for (json_enter_array(json); json_next_item(json);) {
        CLEANUP(strbuf_deinit) struct strbuf url = {0};
        CLEANUP(strbuf_deinit) struct strbuf file = {0};
        if (!json_take_null(json)) {
            strbuf_add_span(&url, root);
            if (root.length && !span_ends_with(root, "/"))
                strbuf_add_char(&url, '/');
            strbuf_add_span(&url, json_read_string(json));
            resolve(section->path, strbuf_span(&url), &file);
        }
        vector_push(&section->files, interner_add(&section->map->strings, strbuf_span(&file)));
        if (section->map->strings.arena.size > MAX_FILE_SIZE)
            json_fail(json, "the paths of its sources are too long");
    }
}

/* Five bits a digit, the lowest first, with the sign in the lowest of all. */
static bool add_change(struct span *text, uint32_t *field)
{
    uint64_t value = 0;
    for (unsigned shift = 0; text->length && shift < 35; shift += 5) {
        int digit = base64_digit(*text->data);
        *text = after(*text, 1);
        if (digit < 0)
            return false;
        value |= (uint64_t)(digit & 31) << shift;
        if (digit < 32) {
            *field += (uint32_t)(value & 1 ? -(value >> 1) : value >> 1);
            return *field <= INT32_MAX;
        }
    }
    return false;
}

enum field {
    COLUMN,
    SOURCE,
    SOURCE_LINE,
    SOURCE_COLUMN,
    NAME,
    FIELDS,
};

/* Each field is a change from the last segment's. */
static bool add_segment(struct section *section, struct span text, uint32_t line, uint32_t *fields)
{
    size_t count = 0;
    for (; text.length; count++) {
        if (count == FIELDS || !add_change(&text, &fields[count]))
            return false;
    }
    if ((count != 1 && count < NAME) || (count > 1 && fields[SOURCE] >= section->files.count) ||
        (count > NAME && fields[NAME] >= section->names.count))
        return false;
    vector_push(&section->map->segments,
                (struct segment){section->line + line,
                                 fields[COLUMN] + (line ? 0 : section->column),
                                 count > 1 ? section->files.items[fields[SOURCE]] : 0,
                                 count > NAME ? section->names.items[fields[NAME]] : 0,
                                 fields[SOURCE_LINE], fields[SOURCE_COLUMN]});
    return true;
}

static void read_mappings(struct section *section)
{
    struct json_reader *json = section->json;
    struct span lines = json_read_string(json);
    uint32_t fields[FIELDS] = {0};
    struct span segments;
    for (uint32_t line = 0; span_split(&lines, ';', &segments); line++) {
        fields[COLUMN] = 0;
        for (struct span text; !json->fault && span_split(&segments, ',', &text);) {
            if (section->map->segments.count == MAX_SEGMENTS)
                json_fail(json, "the limit is %d mappings", MAX_SEGMENTS);
            else if (text.length && !add_segment(section, text, line, fields))
                json_fail(json, "a mapping of the script's line %u is damaged", line + 1);
        }
    }
}

static void read_index(const struct section *whole);

/* NOLINTNEXTLINE(misc-no-recursion): a section cannot have sections */
static void read_map(struct section section, bool may_be_index)
{
    struct json_reader *json = section.json;
    CLEANUP(strbuf_deinit) struct strbuf root = {0};
    size_t sources = 0;
    size_t mappings = 0;
    struct span key;
    for (json_enter_object(json); json_next_member(json, &key);) {
        if (json_take_null(json))
            continue;
        if (span_is(key, "sourceRoot")) {
            strbuf_add_span(&root, json_read_string(json));
        } else if (span_is(key, "names")) {
            for (json_enter_array(json); json_next_item(json);)
                vector_push(&section.names,
                            interner_add(&section.map->strings, json_read_string(json)));
        } else if (span_is(key, "sections") && may_be_index) {
            read_index(&section);
        } else {
            sources = span_is(key, "sources") ? json_position(json) : sources;
            mappings = span_is(key, "mappings") ? json_position(json) : mappings;
            json_skip(json);
        }
    }
    size_t end = json->at;
    if (sources && mappings) {
        json_seek(json, sources);
        read_sources(&section, strbuf_span(&root));
        json_seek(json, mappings);
        read_mappings(&section);
        json_seek(json, end);
    }
    vector_deinit(&section.files);
    vector_deinit(&section.names);
}

static void read_offset(struct section *section)
{
    struct span key;
    for (json_enter_object(section->json); json_next_member(section->json, &key);) {
        uint32_t *field = span_is(key, "line") ? &section->line : &section->column;
        *field = (uint32_t)json_read_int(section->json);
    }
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static void read_index(const struct section *whole)
{
    struct json_reader *json = whole->json;
    for (json_enter_array(json); json_next_item(json);) {
        struct section section = {whole->map, json, whole->path};
        size_t map = 0;
        struct span key;
        for (json_enter_object(json); json_next_member(json, &key);) {
            map = span_is(key, "map") ? json_position(json) : map;
            if (span_is(key, "offset"))
                read_offset(&section);
            else
                json_skip(json);
        }
        size_t end = json->at;
        if (map) {
            json_seek(json, map);
            read_map(section, false);
            json_seek(json, end);
        }
    }
}

static uint64_t place_of(const struct segment *segment)
{
    return (uint64_t)segment->line << 32 | segment->column;
}

static int compare_segments(const void *a, const void *b)
{
    return COMPARE(place_of(a), place_of(b));
}

struct error *source_map_parse(struct span text, const char *path, struct source_map **map)
{
    CLEANUP(source_map_destroyp) struct source_map *made = xcalloc(1, sizeof(*made));
    CLEANUP(json_reader_deinit) struct json_reader json = {text};
    read_map((struct section){made, &json, path}, true);
    TRY(json_finish(&json));
    for (size_t i = 1; i < made->segments.count; i++) {
        if (place_of(&made->segments.items[i - 1]) > place_of(&made->segments.items[i])) {
            vector_sort(&made->segments, compare_segments);
            break;
        }
    }
    *map = MOVE(made);
    return NULL;
}

bool source_map_find(const struct source_map *map, uint32_t line, uint32_t column,
                     struct source_position *position)
{
    uint64_t place = place_of(&(struct segment){line, column});
    size_t next = COUNT_LEADING(i, map->segments.count, place_of(&map->segments.items[i]) <= place);
    const struct segment *found = next ? &map->segments.items[next - 1] : NULL;
    if (!found || found->line != line || !found->file)
        return false;
    *position =
        (struct source_position){interner_get(&map->strings, found->file).data,
                                 found->name ? interner_get(&map->strings, found->name).data : NULL,
                                 found->source_line, found->source_column};
    return true;
}

/* What the comment on the last line names; empty if there is none. */
static struct span find_reference(const struct strbuf *script)
{
    struct span line = strbuf_span(script);
    while (line.length && strchr(" \t\r\n", line.data[line.length - 1]))
        line.length--;
    const char *start = memrchr(line.data, '\n', line.length);
    line = after(line, start ? (size_t)(start + 1 - line.data) : 0);
    const char *mark = memmem(line.data, line.length, "//# " MARK, strlen("//# " MARK));
    return after(line, mark ? (size_t)(mark - line.data) + strlen("//# " MARK) : line.length);
}

/* Reads the end of a script; all of it, if that is within a map that it holds. */
static struct error *read_end(int script, struct strbuf *text)
{
    struct stat status;
    off_t start = fstat(script, &status) == 0 ? MAX(status.st_size - TAIL_SIZE, 0) : 0;
    ssize_t size = pread(script, strbuf_reserve(text, TAIL_SIZE), TAIL_SIZE, start);
    strbuf_set_length(text, (size_t)MAX(size, 0));
    /* The tail may begin anywhere in the comment, and end in padding and blanks. */
    for (size_t i = TAIL_SIZE / 4; i < TAIL_SIZE / 2; i++) {
        if (i >= text->length || base64_digit(text->data[i]) < 0)
            return NULL;
    }
    strbuf_set_length(text, 0);
    return fd_read_all(script, MAX_FILE_SIZE, text);
}

static struct error *parse_inline(struct span url, const char *script, struct source_map **map)
{
    CLEANUP(strbuf_deinit) struct strbuf json = {0};
    struct span type = {0};
    span_split(&url, ',', &type);
    if (!span_ends_with(type, ";base64"))
        url_decode(url, &json);
    else if (!base64_decode(url, &json))
        return error_create(ERROR_INPUT, "it is not base64");
    return source_map_parse(strbuf_span(&json), script, map);
}

static struct error *parse_file(int root, const char *path, struct source_map **map)
{
    CLEANUP(closep) int file = *path == '/' ? open_regular_file(root, path) : -1;
    CLEANUP(strbuf_deinit) struct strbuf json = {0};
    if (file < 0)
        return NULL;
    TRY(fd_read_all(file, MAX_FILE_SIZE, &json));
    return source_map_parse(strbuf_span(&json), path, map);
}

struct error *source_map_open(int root, const char *script, struct source_map **map)
{
    *map = NULL;
    CLEANUP(strbuf_deinit) struct strbuf path = {0};
    if (*script == '/')
        strbuf_add_text(&path, script);
    else if (span_starts_with(span_of(script), "file:///"))
        resolve("", span_of(script), &path);
    CLEANUP(closep) int file = path.length ? open_regular_file(root, path.data) : -1;
    if (file < 0)
        return NULL;
    CLEANUP(strbuf_deinit) struct strbuf text = {0};
    TRY(error_wrap(read_end(file, &text), "the source map in %s", path.data));
    struct span url = find_reference(&text);
    if (span_starts_with(url, "data:"))
        return error_wrap(parse_inline(url, path.data, map), "the source map in %s", path.data);
    CLEANUP(strbuf_deinit) struct strbuf named = {0};
    if (url.length)
        resolve(path.data, url, &named);
    else
        strbuf_printf(&named, "%s.map", path.data);
    return error_wrap(parse_file(root, strbuf_text(&named), map), "%s", strbuf_text(&named));
}
