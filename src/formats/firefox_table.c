#include "formats/firefox_table.h"

#include <math.h>

/* The columns, in the tables that we read, that we have no use for. */
static bool is_unused_column(struct span name)
{
    static const char *const names[] = {
        "argumentValues", "category",     "className",     "coarseType",     "column",
        "columnNumber",   "content",      "eventDelay",    "host",           "id",
        "implementation", "inNursery",    "innerWindowID", "isJS",           "length",
        "memoryAddress",  "nativeSymbol", "relevantForJS", "responsiveness", "sourceMapURL",
        "startColumn",    "startLine",    "subcategory",   "threadCPUDelta", "threadId",
        "type",           "typeName",     "weightType",
    };
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        if (span_is(name, names[i]))
            return true;
    }
    return false;
}

/* Sets each field's position in the object, which is a processed table or a Gecko schema. */
static void locate_fields(struct firefox_source *source, const struct firefox_field *fields,
                          size_t count, size_t *positions)
{
    struct json_reader *json = &source->json;
    struct span key;
    for (json_enter_object(json); json_next_member(json, &key); json_skip(json)) {
        size_t i = 0;
        while (i < count && !span_is(key, fields[i].name))
            i++;
        if (i < count && json_peek(json) != JSON_TYPE_NULL)
            positions[i] = json_position(json);
        else if (i == count && source->is_newer && !is_unused_column(key))
            json_fail(json, "the column \"%.*s\" is new", (int)MIN(key.length, 40), key.data);
    }
    json_need(json, positions[0], fields[0].name);
}

static double read_cell(struct json_reader *json)
{
    return json_take_null(json) ? NAN : json_read_double(json);
}

static void read_rows(struct firefox_source *source, const struct firefox_field *fields,
                      size_t count)
{
    struct json_reader *json = &source->json;
    size_t schema = 0;
    size_t data = 0;
    JSON_LOCATE(json, {"schema", &schema}, {"data", &data});
    size_t positions[FIREFOX_MAX_FIELDS] = {0};
    json_need(json, schema, "schema");
    locate_fields(source, fields, count, positions);
    int64_t places[FIREFOX_MAX_FIELDS];
    for (size_t i = 0; i < count; i++)
        places[i] = positions[i] ? json_read_int(json_at(json, positions[i])) : -1;

    for (json_enter_array(json_need(json, data, "data")); json_next_item(json);) {
        for (size_t i = 0; i < count; i++) {
            if (positions[i])
                vector_push(fields[i].column, NAN);
        }
        json_enter_array(json);
        for (int64_t place = 0; json_next_item(json); place++) {
            size_t i = 0;
            while (i < count && places[i] != place)
                i++;
            if (i < count)
                vector_last(fields[i].column) = read_cell(json);
            else
                json_skip(json);
        }
    }
}

static void read_columns(struct firefox_source *source, const struct firefox_field *fields,
                         size_t count)
{
    struct json_reader *json = &source->json;
    size_t positions[FIREFOX_MAX_FIELDS] = {0};
    locate_fields(source, fields, count, positions);
    for (size_t i = 0; i < count; i++) {
        if (!positions[i])
            continue;
        for (json_enter_array(json_at(json, positions[i])); json_next_item(json);)
            vector_push(fields[i].column, read_cell(json));
    }
}

void firefox_table_read(struct firefox_source *source, size_t table,
                        const struct firefox_field *fields, size_t count)
{

    if (!table)
        return;
    json_seek(&source->json, table);
    if (source->is_gecko)
        read_rows(source, fields, count);
    else
        read_columns(source, fields, count);
}
