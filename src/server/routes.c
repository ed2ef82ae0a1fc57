#include "server/routes.h"

#include "analysis/span_choice.h"
#include "server/about.h"
#include "server/ingest.h"
#include "server/mcp.h"
#include "server/metrics.h"
#include "server/page.h"
#include "server/querier.h"
#include "server/query.h"
#include "server/rpc.h"
#include "server/senders.h"

static struct error *handle_health(const struct request *request UNUSED, struct response *response)
{
    response->content_type = "text/plain; charset=utf-8";
    strbuf_add_text(&response->body, "ok\n");
    return NULL;
}

static struct error *handle_readiness(const struct request *request, struct response *response)
{
    if (request->stopping)
        return error_create(ERROR_SYSTEM, "the server is shutting down");
    return handle_health(request, response);
}

static struct error *handle_page(const struct request *request, struct response *response)
{
    struct page_asset asset;
    if (!page_find(request->path, &asset))
        return error_create(ERROR_NOT_FOUND, "the page has no file %s", request->path);
    response->content_type = asset.content_type;
    strbuf_add_span(&response->body, asset.bytes);
    return NULL;
}

#define TRACE_PATH "/trace/"
#define SPAN_PATH "/span/"

/* For a tracing tool to link to. The address is relative, so that a proxy may add a prefix. */
static struct error *handle_id_link(const struct request *request, struct response *response)
{
    bool is_trace = span_starts_with(span_of(request->path), TRACE_PATH);
    const char *id = request->path + strlen(is_trace ? TRACE_PATH : SPAN_PATH);
    if (!*id)
        return error_create(ERROR_USAGE, "an id has to follow %s", request->path);
    struct span_choice choice;
    TRY(span_choice_parse(is_trace ? id : NULL, is_trace ? NULL : id, &choice));
    response->status = 302;
    snprintf(response->location, sizeof(response->location), "../#%s=%s",
             is_trace ? "trace" : "span", is_trace ? choice.trace : choice.span);
    return NULL;
}

static const struct {
    const char *path;
    struct route route;
} routes[] = {
    {"/api/v1/profiles", {ROUTE_UPLOAD, handle_upload, ROLE_INGEST}},
    {"/otlp/v1/profiles/pprof", {ROUTE_UPLOAD, handle_sentinel_upload, ROLE_INGEST}},
    {"/ingest", {ROUTE_UPLOAD, handle_pyroscope_ingest, ROLE_INGEST}},
    {"/pyroscope/ingest", {ROUTE_UPLOAD, handle_pyroscope_ingest, ROLE_INGEST}},
    {"/push.v1.PusherService/Push",
     {ROUTE_UPLOAD, handle_pyroscope_push, ROLE_INGEST, rpc_reword_for_connect}},
    {"/v1development/profiles",
     {ROUTE_UPLOAD, handle_otlp_export, ROLE_INGEST, rpc_reword_for_otlp}},
    {"/api/v1/about", {ROUTE_QUERY, handle_about, ROLE_READ}},
    {"/api/v1/export", {ROUTE_QUERY, handle_export, ROLE_READ}},
    {"/mcp", {ROUTE_CALL, handle_mcp, ROLE_READ, .checks_origin = true}},
    {"/metrics", {ROUTE_PAGE, handle_metrics, ROLE_READ}},
    {"/healthz", {ROUTE_PROBE, handle_health, ROLE_ANYONE}},
    {"/readyz", {ROUTE_PROBE, handle_readiness, ROLE_ANYONE}},
};

const struct route *route_find(const char *path)
{
    static const struct route question = {ROUTE_QUERY, handle_question, ROLE_READ};
    static const struct route call = {ROUTE_CALL, handle_querier, ROLE_READ,
                                      rpc_reword_for_connect};
    static const struct route unknown_call = {ROUTE_CALL, handle_querier, ROLE_READ,
                                              rpc_reword_for_connect, .has_many_paths = true};
    static const struct route page = {ROUTE_PAGE, handle_page, ROLE_ANYONE};
    static const struct route id_link = {ROUTE_PAGE, handle_id_link, ROLE_ANYONE,
                                         .has_many_paths = true};
    for (size_t i = 0; i < ARRAY_SIZE(routes); i++) {
        if (strcmp(path, routes[i].path) == 0)
            return &routes[i].route;
    }
    if (span_starts_with(span_of(path), QUERIER_PATH))
        return querier_has_method(path) ? &call : &unknown_call;
    if (span_starts_with(span_of(path), TRACE_PATH) || span_starts_with(span_of(path), SPAN_PATH))
        return &id_link;
    if (is_question_path(path))
        return &question;
    struct page_asset asset;
    return page_find(path, &asset) ? &page : NULL;
}
