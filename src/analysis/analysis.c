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

static struct error *read_normalization(const struct analysis_request *request,
                                        enum normalization *normalization)
{
    const char *name = request->normalize && *request->normalize ? request->normalize : "none";
    for (*normalization = 0; *normalization < NORMALIZATION_COUNT; ++*normalization) {
        if (strcmp(name, normalization_name(*normalization)) == 0)
            return NULL;
    }
    return error_create(ERROR_USAGE, "normalize: \"%s\" is not none, rate or share", name);
}

bool analysis_reads_ids(const struct analysis *analysis, const struct analysis_request *request)
{
    return analysis->reads_ids && analysis->reads_ids(request);
}

struct error *analysis_check(const struct analysis *analysis,
                             const struct analysis_request *request)
{
    TRY(filter_check(&request->filter));
    TRY(read_normalization(request, &(enum normalization){0}));
    return analysis->check(request);
}

struct filter_request analysis_take_filter(const struct analysis *analysis,
                                           struct analysis_request *request)
{
    struct filter_request taken = request->filter;
    request->filter = (struct filter_request){0};
    if (analysis->shows_times)
        request->filter.during = MOVE(taken.during);
    return taken;
}

struct error *analysis_run(const struct analysis *analysis, const struct analysis_request *request,
                           const struct profile *profile, struct strbuf *out)
{
    size_t column;
    TRY(profile_find_type(profile, request->type, &column));
    TRY(filter_check_ids(&request->filter, profile, request->type));
    CLEANUP(profile_deinit) struct profile storage = {0};
    struct analysis_request rest = *request;
    struct filter_request filter = analysis_take_filter(analysis, &rest);
    TRY(filter_apply(&filter, profile, &storage, &profile));
    TRY(analysis->run(analysis->shows_times ? &rest : request, profile, column, out));
    if (request->rendering == RENDER_JSON)
        strbuf_add_char(out, '\n');
    return NULL;
}

void analysis_sides_deinit(struct analysis_sides *sides)
{
    comparison_deinit(&sides->comparison);
    for (enum side side = 0; side < SIDE_COUNT; side++)
        profile_deinit(&sides->storage[side]);
}

struct error *analysis_pair(const struct analysis_request *request, const struct profile *base,
                            const struct profile *new, struct analysis_sides *sides)
{
    enum normalization normalization;
    TRY(read_normalization(request, &normalization));
    TRY(error_wrap(filter_check_ids(&request->filter, base, request->type), "BASE"));
    TRY(error_wrap(filter_check_ids(&request->filter, new, request->type), "NEW"));
    const struct profile *filtered[SIDE_COUNT];
    TRY(filter_apply(&request->filter, base, &sides->storage[SIDE_BASE], &filtered[SIDE_BASE]));
    TRY(filter_apply(&request->filter, new, &sides->storage[SIDE_NEW], &filtered[SIDE_NEW]));
    TRY(comparison_build(filtered, request->type, normalization, &sides->comparison));
    sides->comparison.rate_basis = request->rate_basis;
    return NULL;
}

struct error *analysis_compare(const struct analysis *analysis,
                               const struct analysis_request *request, const struct profile *base,
                               const struct profile *new, struct strbuf *out, bool *failed)
{
    CLEANUP(analysis_sides_deinit) struct analysis_sides sides = {0};
    TRY((analysis->pair ? analysis->pair : analysis_pair)(request, base, new, &sides));
    *failed = false;
    return analysis->compare(request, &sides.comparison, out, failed);
}

struct error *analysis_limit(const struct analysis_request *request, size_t fallback, size_t *limit)
{
    int64_t parsed = (int64_t)fallback;
    if (request->limit && *request->limit)
        TRY(error_wrap(parse_integer(request->limit, 0, INT64_MAX, &parsed), "limit"));
    *limit = (size_t)parsed;
    return NULL;
}
