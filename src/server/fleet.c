#include "server/fleet.h"

#include "query/overview.h"
#include "query/version_checks.h"
#include "server/query.h"

static const char *const no_parameters[] = {NULL};

static struct error *end_answer(struct response *response)
{
    response->content_type = "application/json";
    strbuf_add_char(&response->body, '\n');
    return NULL;
}

struct error *handle_overview(const struct request *request, struct response *response)
{
    TRY(scope_check_parameters(request, no_parameters));
    CLEANUP(scope_deinit) struct scope scope = {0};
    TRY(scope_read(request, SCOPE_RECENT, &scope));
    CLEANUP(overview_deinit) struct overview overview = {0};
    TRY(overview_build(request->store, &scope.query, &overview));
    overview_write_json(&overview, &response->body);
    return end_answer(response);
}

struct error *handle_versions(const struct request *request, struct response *response)
{
    TRY(scope_check_parameters(request, no_parameters));
    CLEANUP(scope_deinit) struct scope scope = {0};
    TRY(scope_read(request, SCOPE_UNTIL_NOW, &scope));
    CLEANUP(version_list_deinit) struct version_list list = {0};
    TRY(version_list_build(request->store, &scope.query, &list));
    version_list_write_json(&list, &response->body);
    return end_answer(response);
}

struct error *handle_regressions(const struct request *request, struct response *response)
{
    TRY(scope_check_parameters(request, (const char *const[]){"threshold", "limit", NULL}));
    CLEANUP(scope_deinit) struct scope scope = {0};
    TRY(scope_read(request, SCOPE_RECENT, &scope));
    CLEANUP(version_checks_deinit) struct version_checks checks = {0};
    TRY(version_checks_run(request->store, &scope.query, request_parameter(request, "threshold"),
                           request_parameter(request, "limit"), &checks));
    version_checks_write_json(&checks, &response->body);
    return end_answer(response);
}
