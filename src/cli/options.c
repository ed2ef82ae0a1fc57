#include "cli/options.h"

#include <ctype.h>

#include "base/units.h"

/* A flag of one command, with its place in that command's settings. */
struct flag {
    const struct option_spec *spec;
    size_t offset;
    bool given;
};

typedef VECTOR(struct flag) flag_vector;

static flag_vector list_flags(const struct option_rules *rules)
{
    flag_vector flags = {0};
    for (const struct option_group *group = rules->groups; group && group->specs; group++) {
        for (const struct option_spec *spec = group->specs; spec->name; spec++)
            vector_push(&flags, (struct flag){spec, group->offset + spec->offset, false});
    }
    return flags;
}

static struct error *store(const struct flag *flag, const char *text, void *settings)
{
    void *field = (char *)settings + flag->offset;
    switch (flag->spec->kind) {
    case OPTION_SWITCH:
        return parse_switch(text, field);
    case OPTION_TEXT:
        *(const char **)field = text;
        return NULL;
    case OPTION_LIST:
        vector_push((text_vector *)field, text);
        return NULL;
    case OPTION_INTEGER:
        return parse_integer(text, 0, INT64_MAX, field);
    case OPTION_DURATION:
        return parse_duration(text, field);
    case OPTION_SIZE:
        return parse_size(text, field);
    case OPTION_PERCENTAGE:
        return parse_percentage(text, field);
    }
    return NULL;
}

/* Stores one flag. `value` is what was attached to it, if anything; else it is the next word. */
static struct error *take(struct flag *flag, const char *value, char *const **next, void *settings)
{
    if (!value && flag->spec->kind == OPTION_SWITCH)
        value = "true";
    if (!value && !**next)
        return error_create(ERROR_USAGE, "--%s needs a value: --%s %s", flag->spec->name,
                            flag->spec->name, flag->spec->argument);
    flag->given = true;
    return error_wrap(store(flag, value ? value : *(*next)++, settings), "--%s", flag->spec->name);
}

static struct error *take_word(flag_vector *flags, const char *word, char *const **next,
                               void *settings)
{
    bool is_long = word[1] == '-';
    struct span name = {word + 2, is_long ? strcspn(word + 2, "=") : 0};
    const char *attached = name.data + name.length;
    vector_for_each(flag, flags) {
        if (is_long ? span_is(name, flag->spec->name) : word[1] == flag->spec->letter)
            return take(flag, *attached ? attached + is_long : NULL, next, settings);
    }
    return error_create(ERROR_USAGE, "unknown flag %.*s", (int)(attached - word), word);
}

static char *variable_name(const struct option_spec *spec)
{
    char *name = xasprintf("SMOLDER_%s", spec->name);
    for (char *at = name; *at; at++)
        *at = (char)(*at == '-' ? '_' : toupper((unsigned char)*at));
    return name;
}

static struct error *fill_in(const struct option_rules *rules, const struct flag *flag,
                             void *settings)
{
    CLEANUP(freep) char *variable = variable_name(flag->spec);
    const char *value = rules->from_environment ? getenv(variable) : NULL;
    if (value && *value)
        return error_wrap(store(flag, value, settings), "%s", variable);
    return flag->spec->fallback ? store(flag, flag->spec->fallback, settings) : NULL;
}

struct error *options_parse(const struct option_rules *rules, char *const *arguments,
                            void *settings, struct parsed_arguments *parsed)
{
    CLEANUP(vector_deinit) flag_vector flags = list_flags(rules);
    bool in_flags = true;
    while (*arguments) {
        const char *word = *arguments++;
        if (!in_flags || word[0] != '-' || !word[1]) {
            vector_push(&parsed->operands, word);
            in_flags &= !rules->runs_command;
        } else if (strcmp(word, "--") == 0) {
            in_flags = false;
        } else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
            parsed->wants_help = true;
            return NULL;
        } else {
            TRY(take_word(&flags, word, &arguments, settings));
        }
    }
    vector_push(&parsed->operands, NULL);
    parsed->operands.count--;
    vector_for_each(flag, &flags) {
        if (!flag->given)
            TRY(fill_in(rules, flag, settings));
    }
    return NULL;
}

void options_deinit(const struct option_rules *rules, void *settings)
{
    CLEANUP(vector_deinit) flag_vector flags = list_flags(rules);
    vector_for_each(flag, &flags) {
        if (flag->spec->kind == OPTION_LIST)
            vector_deinit((char *)settings + flag->offset);
    }
}

option_spec_vector options_list(const struct option_rules *rules)
{
    CLEANUP(vector_deinit) flag_vector flags = list_flags(rules);
    option_spec_vector specs = {0};
    vector_for_each(flag, &flags)
        vector_push(&specs, flag->spec);
    return specs;
}

void options_describe(const struct option_rules *rules, struct strbuf *out)
{
    enum {
        HELP_COLUMN = 30
    };
    CLEANUP(vector_deinit) flag_vector flags = list_flags(rules);
    vector_for_each(flag, &flags) {
        const struct option_spec *spec = flag->spec;
        size_t start = out->length;
        if (spec->letter)
            strbuf_printf(out, "  -%c, --%s", spec->letter, spec->name);
        else
            strbuf_printf(out, "      --%s", spec->name);
        if (spec->argument)
            strbuf_printf(out, " %s", spec->argument);
        int width = (int)(out->length - start);
        if (width + 2 > HELP_COLUMN) {
            strbuf_add_char(out, '\n');
            width = 0;
        }
        strbuf_printf(out, "%*s%s", HELP_COLUMN - width, "", spec->help);
        if (spec->fallback)
            strbuf_printf(out, " (default: %s)", spec->fallback);
        strbuf_add_char(out, '\n');
    }
    if (rules->from_environment && flags.count) {
        CLEANUP(freep) char *variable = variable_name(flags.items[0].spec);
        strbuf_printf(out, "\nEach flag is also a variable: --%s is %s.\n",
                      flags.items[0].spec->name, variable);
    }
}
