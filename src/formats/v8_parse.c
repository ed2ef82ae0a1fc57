/* The JSON of a V8 profile, in the DevTools protocol's layout or in the legacy one. */

#include "formats/v8_profile.h"

#include "base/encoding.h"

/* A node whose members are being read. */
struct open_node {
    uint32_t node;
    struct frame frame;
};

struct parser {
    struct v8_profile *v8;
    struct json_reader *json;
    struct profile *profile;
    VECTOR(struct open_node) open; /* more than one only in the legacy layout */
    struct strbuf text;
    bool is_legacy;
};

static void parser_deinit(struct parser *parser)
{
    vector_deinit(&parser->open);
    strbuf_deinit(&parser->text);
}

void v8_profile_deinit(struct v8_profile *v8)
{
    frame_tree_deinit(&v8->tree);
    vector_deinit(&v8->hits);
    vector_deinit(&v8->line_ticks);
    vector_deinit(&v8->samples);
    vector_deinit(&v8->lines);
    vector_deinit(&v8->deltas);
    vector_deinit(&v8->times);
}

static uint32_t read_line(struct json_reader *json, int first_line)
{
    int64_t line = json_read_int(json);
    return line >= first_line && line < UINT32_MAX ? (uint32_t)(line + 1 - first_line) : 0;
}

static int64_t read_count(struct json_reader *json)
{
    int64_t count = json_read_int(json);
    if (count < 0)
        json_fail(json, "a count of samples is negative");
    return count;
}

/* A file: URL becomes a path, so that the source can be found. */
static uint32_t add_url(struct parser *parser, struct span url)
{
    if (!span_starts_with(url, "file:///"))
        return profile_add_string(parser->profile, url);
    strbuf_set_length(&parser->text, 0);
    size_t scheme = strlen("file://");
    url_decode((struct span){url.data + scheme, url.length - scheme}, &parser->text);
    return profile_add_string(parser->profile, strbuf_span(&parser->text));
}

static void read_frame_member(struct parser *parser, struct span key, struct frame *frame)
{
    struct json_reader *json = parser->json;
    if (json_take_null(json))
        return;
    if (span_is(key, "functionName"))
        frame->name = profile_add_string(parser->profile, json_read_string(json));
    else if (span_is(key, "url"))
        frame->file = add_url(parser, json_read_string(json));
    else if (span_is(key, "lineNumber"))
        frame->start_line = read_line(json, parser->is_legacy ? 1 : 0);
    else
        json_skip(json);
}

static void read_line_ticks(struct parser *parser, uint32_t node)
{
    struct json_reader *json = parser->json;
    for (json_enter_array(json); json_next_item(json);) {
        struct v8_ticks ticks = {node};
        struct span key;
        for (json_enter_object(json); json_next_member(json, &key);) {
            if (span_is(key, "line"))
                ticks.line = read_line(json, 1);
            else if (span_is(key, "ticks"))
                ticks.count = read_count(json);
            else
                json_skip(json);
        }
        vector_push(&parser->v8->line_ticks, ticks);
    }
}

static void read_node_member(struct parser *parser, struct span key, struct open_node *open)
{
    struct json_reader *json = parser->json;
    struct frame_tree *tree = &parser->v8->tree;
    if (span_is(key, "id")) {
        frame_tree_set_id(tree, json, open->node, (uint64_t)json_read_int(json));
    } else if (span_is(key, "parent")) {
        frame_tree_link_parent(tree, open->node, (uint64_t)json_read_int(json));
    } else if (span_is(key, "hitCount")) {
        vector_push(&parser->v8->hits, (struct v8_ticks){open->node, .count = read_count(json)});
    } else if (span_is(key, "positionTicks")) {
        read_line_ticks(parser, open->node);
    } else if (span_is(key, "callFrame")) {
        for (json_enter_object(json); json_next_member(json, &key);)
            read_frame_member(parser, key, &open->frame);
    } else {
        read_frame_member(parser, key, &open->frame);
    }
}

/* Functions are told apart by name, and a program has many that are anonymous. */
static uint32_t name_anonymous(struct parser *parser, const struct frame *frame)
{
    if (!frame->file)
        return profile_add_text(parser->profile, "(anonymous)");
    const char *path = profile_text(parser->profile, frame->file);
    const char *slash = strrchr(path, '/');
    strbuf_set_length(&parser->text, 0);
    /* A data: URL holds the whole script. */
    strbuf_printf(&parser->text, "(anonymous %.100s", slash && slash[1] ? slash + 1 : path);
    if (frame->start_line)
        strbuf_printf(&parser->text, ":%u", frame->start_line);
    strbuf_add_char(&parser->text, ')');
    return profile_add_string(parser->profile, strbuf_span(&parser->text));
}

static void begin_node(struct parser *parser, uint32_t parent)
{
    uint32_t node = frame_tree_add(&parser->v8->tree, parser->json, parent);
    vector_push(&parser->open, (struct open_node){node});
    json_enter_object(parser->json);
}

static void end_node(struct parser *parser)
{
    struct open_node open = parser->open.items[--parser->open.count];
    if (!open.frame.name)
        open.frame.name = name_anonymous(parser, &open.frame);
    /* V8's own entries have no script. These two stand for time outside JavaScript. */
    struct span entry =
        open.frame.file ? span_of("") : profile_string(parser->profile, open.frame.name);
    if (!span_is(entry, "(program)") && !span_is(entry, "(idle)"))
        open.frame.kind = FRAME_JAVASCRIPT;
    if (!span_is(entry, "(root)"))
        frame_tree_node(&parser->v8->tree, open.node)->frame =
            profile_add_frame(parser->profile, open.frame);
}

/* Goes on with the innermost node's children, which are ids or nodes, as far as the next node. */
static void read_children(struct parser *parser)
{
    uint32_t node = vector_last(&parser->open).node;
    while (json_next_item(parser->json)) {
        if (json_peek(parser->json) == JSON_TYPE_OBJECT) {
            begin_node(parser, node);
            return;
        }
        frame_tree_link_child(&parser->v8->tree, node, (uint64_t)json_read_int(parser->json));
    }
}

/* With the nodes nested in it, to any depth. */
static void read_node(struct parser *parser)
{
    struct json_reader *json = parser->json;
    for (begin_node(parser, 0); parser->open.count;) {
        struct span key;
        if (!json_next_member(json, &key)) {
            end_node(parser);
            if (parser->open.count)
                read_children(parser);
        } else if (json_take_null(json)) {
            continue;
        } else if (span_is(key, "children")) {
            json_enter_array(json);
            read_children(parser);
        } else {
            read_node_member(parser, key, &vector_last(&parser->open));
        }
    }
}

static void read_integers(struct json_reader *json, i64_vector *out)
{
    for (json_enter_array(json); json_next_item(json);)
        vector_push(out, json_read_int(json));
}

static int64_t read_microseconds(struct json_reader *json)
{
    return json_read_scaled(json, 3);
}

static void read_times(struct json_reader *json, i64_vector *out)
{
    for (json_enter_array(json); json_next_item(json);)
        vector_push(out, read_microseconds(json));
}

static void read_profile_member(struct parser *parser, struct span key)
{
    struct json_reader *json = parser->json;
    struct v8_profile *v8 = parser->v8;
    if (span_is(key, "nodes")) {
        for (json_enter_array(json); json_next_item(json);)
            read_node(parser);
    } else if (span_is(key, "head")) {
        parser->is_legacy = true;
        read_node(parser);
    } else if (span_is(key, "samples")) {
        read_integers(json, &v8->samples);
    } else if (span_is(key, "lines")) {
        read_integers(json, &v8->lines);
    } else if (span_is(key, "timeDeltas")) {
        read_times(json, &v8->deltas);
    } else if (span_is(key, "timestamps")) {
        read_times(json, &v8->times);
    } else if (span_is(key, "startTime")) {
        v8->start = read_microseconds(json);
    } else if (span_is(key, "endTime")) {
        v8->end = read_microseconds(json);
    } else {
        json_skip(json);
    }
}

/* The legacy layout gives its start and end in seconds. */
static void rescale_legacy_time(int64_t *time)
{
    if (__builtin_mul_overflow(*time, 1000000, time))
        *time = 0;
}

void v8_profile_parse(struct v8_profile *v8, struct json_reader *json, struct profile *profile)
{
    CLEANUP(parser_deinit) struct parser parser = {v8, json, profile};
    json_enter_object(json);
    for (size_t depth = 1; depth;) {
        struct span key;
        if (!json_next_member(json, &key)) {
            depth--;
        } else if (json_take_null(json)) {
            continue;
        } else if (span_is(key, "cpuProfile") || span_is(key, "profile")) {
            json_enter_object(json);
            depth++;
        } else {
            read_profile_member(&parser, key);
        }
    }
    if (parser.is_legacy) {
        rescale_legacy_time(&v8->start);
        rescale_legacy_time(&v8->end);
    }
}
