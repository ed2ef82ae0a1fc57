#include "analysis/analysis.h"

#include "base/units.h"

static const struct analysis *const analyses[] = {
#define ANALYSIS(name) &name##_analysis,
#include "analysis/analyses.def"
#undef ANALYSIS
};

static const struct parameter common_parameters[] = {COMMON_PARAMETERS(PARAMETER){0}};

const struct analysis *analysis_find(const char *name)
{
    for (size_t i = 0; i < ARRAY_SIZE(analyses); i++) {
        if (strcmp(analyses[i]->name, name) == 0)
            return analyses[i];
    }
    return NULL;
}

static bool is_called(const struct parameter *parameter, const char *name)
{
    const char *own = parameter->name;
    for (; *own && (*own == *name || (*own == '-' && *name == '_')); own++)
        name++;
    return !*own && !*name;
}

static struct error *store(const struct parameter *parameter, const char *value,
                           struct analysis_request *request)
{
    void *field = (char *)request + parameter->offset;
    if (parameter->kind == PARAMETER_SWITCH)
        return error_wrap(parse_switch(value && *value ? value : "true", field), "%s",
                          parameter->name);
    *(const char **)field = value;
    return NULL;
}

struct error *analysis_request_set(const struct analysis *analysis, const char *name,
                                   const char *value, struct analysis_request *request)
{
    const struct parameter *tables[] = {analysis->parameters, common_parameters};
    CLEANUP(strbuf_deinit) struct strbuf known = {0};
    for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
        for (const struct parameter *parameter = tables[i]; parameter->name; parameter++) {
            if (is_called(parameter, name))
                return store(parameter, value, request);
            strbuf_printf(&known, "%s%s", known.length ? ", " : "", parameter->name);
        }
    }
    return error_create(ERROR_USAGE, "%s has no parameter \"%s\"; it takes %s", analysis->name,
                        name, strbuf_text(&known));
}

struct error *analysis_check(const struct analysis *analysis,
                             const struct analysis_request *request)
{
    TRY(filter_check(&request->filter));
    return analysis->check(request);
}

struct error *analysis_run(const struct analysis *analysis, const struct analysis_request *request,
                           const struct profile *profile, struct strbuf *out)
{
    size_t column;
    TRY(profile_find_type(profile, request->type, &column));
    CLEANUP(profile_deinit) struct profile storage = {0};
    TRY(filter_apply(&request->filter, profile, &storage, &profile));
    TRY(analysis->run(request, profile, column, out));
    if (request->rendering == RENDER_JSON)
        strbuf_add_char(out, '\n');
    return NULL;
}

struct error *analysis_limit(const struct analysis_request *request, size_t fallback, size_t *limit)
{
    int64_t parsed = (int64_t)fallback;
    if (request->limit && *request->limit)
        TRY(error_wrap(parse_integer(request->limit, 0, INT64_MAX, &parsed), "limit"));
    *limit = (size_t)parsed;
    return NULL;
}
