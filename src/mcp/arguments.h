/* The arguments that tools take: their schemas, and reading them into a question's parameters. */
#pragma once

#include "base/json_writer.h"
#include "query/question.h"

enum argument_kind {
    ARGUMENT_TEXT,
    ARGUMENT_COUNT,
    ARGUMENT_SWITCH,
    ARGUMENT_PATH, /* text, or an array of names */
};

/* A list of them ends with `{0}`. */
struct argument {
    const char *name;
    enum argument_kind kind;
    const char *description;
    const char
        *of_files; /* the description over files, if that differs; "" if it is of no use there */
    bool is_required;
};

/* Writes a JSON Schema. */
void arguments_add_schema(const struct argument *arguments, bool of_files,
                          struct json_writer *json);
/*
 * Appends the members of `object` as the parameters that a URL would have, with their text in
 * `arena`. `-` in a name stands for `_`, and null for nothing. Faults are ERROR_USAGE.
 */
MUST_USE struct error *arguments_read(const struct argument *arguments, struct span object,
                                      struct arena *arena, parameter_vector *parameters);
