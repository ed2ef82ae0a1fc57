#include "query/question.h"

#include "base/units.h"

const char *question_text(const struct question *question, const char *name)
{
    const char *value = "";
    vector_for_each(parameter, &question->parameters) {
        if (strcmp(parameter->name, name) == 0)
            value = parameter->value;
    }
    return *value ? value : NULL;
}

struct error *question_time(const struct question *question, const char *name, int64_t *time)
{
    const char *text = question_text(question, name);
    return text ? error_wrap(parse_time(text, question->now, time), "%s", name) : NULL;
}

struct error *question_switch(const struct question *question, const char *name, bool *value)
{
    vector_for_each(parameter, &question->parameters) {
        const char *text = *parameter->value ? parameter->value : "true";
        if (strcmp(parameter->name, name) == 0)
            TRY(error_wrap(parse_switch(text, value), "%s", name));
    }
    return NULL;
}

struct error *question_count(const struct question *question, const char *name, int64_t least,
                             int64_t most, int64_t *count)
{
    const char *text = question_text(question, name);
    return text ? error_wrap(parse_integer(text, least, most, count), "%s", name) : NULL;
}

struct error *question_check_wanted(const struct question *question)
{
    if (question->is_abandoned && question->is_abandoned(question->context))
        return error_create(ERROR_USAGE, "the client hung up");
    return NULL;
}
