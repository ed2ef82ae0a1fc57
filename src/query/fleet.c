#include "query/fleet.h"

#include "query/overview.h"
#include "query/scope.h"
#include "query/version_checks.h"

static const char *const no_parameters[] = {NULL};

struct error *overview_answer(const struct question *question, struct strbuf *out)
{
    TRY(scope_check_parameters(question, no_parameters));
    CLEANUP(scope_deinit) struct scope scope = {0};
    TRY(scope_read(question, SCOPE_RECENT, &scope));
    CLEANUP(overview_deinit) struct overview overview = {0};
    TRY(overview_build(question->store, &scope.query, &overview));
    overview_write_json(&overview, out);
    return NULL;
}

struct error *versions_answer(const struct question *question, struct strbuf *out)
{
    TRY(scope_check_parameters(question, no_parameters));
    CLEANUP(scope_deinit) struct scope scope = {0};
    TRY(scope_read(question, SCOPE_UNTIL_NOW, &scope));
    CLEANUP(version_list_deinit) struct version_list list = {0};
    TRY(version_list_build(question->store, &scope.query, &list));
    version_list_write_json(&list, out);
    return NULL;
}

struct error *regressions_answer(const struct question *question, struct strbuf *out)
{
    TRY(scope_check_parameters(question, (const char *const[]){"threshold", "limit", NULL}));
    CLEANUP(scope_deinit) struct scope scope = {0};
    TRY(scope_read(question, SCOPE_RECENT, &scope));
    CLEANUP(version_checks_deinit) struct version_checks checks = {0};
    struct analysis_request request = {RENDER_JSON,
                                       .threshold = question_text(question, "threshold"),
                                       .limit = question_text(question, "limit")};
    TRY(version_checks_run(question->store, &scope.query, &request, &checks));
    version_checks_write_json(&checks, out);
    return NULL;
}
