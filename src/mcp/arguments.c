#include "mcp/arguments.h"

#include "base/json_reader.h"
#include "profile/call_tree.h"

static const struct {
    const char *schema;
    const char *words;
} kinds[] = {
    [ARGUMENT_TEXT] = {"string", "a string"},
    [ARGUMENT_COUNT] = {"integer", "a whole number"},
    [ARGUMENT_SWITCH] = {"boolean", "true or false"},
    [ARGUMENT_PATH] = {"string", "a string, such as \"main;serve\""},
};

void arguments_add_schema(const struct argument *arguments, bool of_files, struct json_writer *json)
{
    json_begin_object(json);
    json_add_text(json_key(json, "type"), "object");
    json_begin_object(json_key(json, "properties"));
    for (const struct argument *argument = arguments; argument->name; argument++) {
        const char *description =
            of_files && argument->of_files ? argument->of_files : argument->description;
        if (!*description)
            continue;
        json_begin_object(json_key(json, argument->name));
        json_add_text(json_key(json, "type"), kinds[argument->kind].schema);
        json_add_text(json_key(json, "description"), description);
        json_end_object(json);
    }
    json_end_object(json);
    json_begin_array(json_key(json, "required"));
    for (const struct argument *argument = arguments; argument->name; argument++) {
        if (argument->is_required)
            json_add_text(json, argument->name);
    }
    json_end_array(json);
    json_add_bool(json_key(json, "additionalProperties"), false);
    json_end_object(json);
}

static bool is_called(const struct argument *argument, struct span name)
{
    size_t i = 0;
    for (; i < name.length && argument->name[i]; i++) {
        if (argument->name[i] != (name.data[i] == '-' ? '_' : name.data[i]))
            return false;
    }
    return i == name.length && !argument->name[i];
}

static struct error *refuse_name(const struct argument *arguments, struct span name)
{
    CLEANUP(strbuf_deinit) struct strbuf known = {0};
    for (const struct argument *argument = arguments; argument->name; argument++)
        strbuf_printf(&known, "%s%s", known.length ? ", " : "", argument->name);
    return error_create(ERROR_USAGE,
                        "there is no argument \"%.*s\"; this tool takes %s. Labels go in query, as "
                        "in service=checkout,host=web-1",
                        (int)MIN(name.length, 100), name.data, strbuf_text(&known));
}

/* A number or a switch in quotes is taken too, since models often write them so. */
static bool read_value(enum argument_kind kind, struct json_reader *json, struct strbuf *value)
{
    enum json_type type = json_peek(json);
    if (type == JSON_TYPE_STRING) {
        strbuf_add_span(value, json_read_string(json));
    } else if (type == JSON_TYPE_NUMBER && kind != ARGUMENT_SWITCH) {
        strbuf_add_span(value, json_read_number(json));
    } else if (type == JSON_TYPE_BOOL && kind == ARGUMENT_SWITCH) {
        strbuf_add_text(value, json_read_bool(json) ? "true" : "false");
    } else if (type == JSON_TYPE_ARRAY && kind == ARGUMENT_PATH) {
        for (json_enter_array(json); json_next_item(json);)
            call_path_add(value, json_read_string(json));
    } else {
        return false;
    }
    return !json->fault;
}

static struct error *read_member(const struct argument *arguments, struct span name,
                                 struct json_reader *json, struct arena *arena,
                                 parameter_vector *parameters)
{
    const struct argument *argument = arguments;
    while (argument->name && !is_called(argument, name))
        argument++;
    if (!argument->name)
        return refuse_name(arguments, name);
    if (json_take_null(json))
        return NULL;
    CLEANUP(strbuf_deinit) struct strbuf value = {0};
    if (!read_value(argument->kind, json, &value))
        return error_create(ERROR_USAGE, "%s must be %s", argument->name,
                            kinds[argument->kind].words);
    if (strlen(strbuf_text(&value)) != value.length)
        return error_create(ERROR_USAGE, "%s contains a NUL character", argument->name);
    if (value.length)
        vector_push(parameters, (struct question_parameter){
                                    argument->name, arena_copy(arena, value.data, value.length)});
    return NULL;
}

struct error *arguments_read(const struct argument *arguments, struct span object,
                             struct arena *arena, parameter_vector *parameters)
{
    CLEANUP(json_reader_deinit) struct json_reader json = {object};
    if (object.length && !json_take_null(&json)) {
        if (json_peek(&json) != JSON_TYPE_OBJECT)
            return error_create(ERROR_USAGE, "the arguments must be a JSON object");
        struct span name;
        for (json_enter_object(&json); json_next_member(&json, &name);)
            TRY(read_member(arguments, name, &json, arena, parameters));
    }
    struct question given = {.parameters = *parameters};
    for (const struct argument *argument = arguments; argument->name; argument++) {
        if (argument->is_required && !question_text(&given, argument->name))
            return error_create(ERROR_USAGE, "the argument %s is needed. %s", argument->name,
                                argument->description);
    }
    return NULL;
}
