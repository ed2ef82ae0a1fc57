/* list_services: what there is to ask about. */
#include "base/units.h"
#include "mcp/emptiness.h"
#include "mcp/link.h"
#include "query/overview.h"

#define TYPES_NAMED 12
#define LANGUAGES_NAMED 3
#define VERSIONS_NAMED 3
#define USUAL_SERVICES 50

struct work {
    struct overview overview;
    bool of_files;
};

static void work_deinit(struct work *work)
{
    overview_deinit(&work->overview);
}

static void add_versions(const struct overview_service *service, struct strbuf *out)
{
    for (size_t i = 0; i < MIN(service->versions.count, VERSIONS_NAMED); i++) {
        const struct version *version = &service->versions.items[i];
        strbuf_add_text(out, i ? ", " : "\n  versions, newest first: ");
        add_short(out, span_of(version->name));
        if (service->versions.count == 1)
            continue;
        strbuf_printf(out, " (from %s", format_time(version->first_seen).text);
        if (version->last_seen < service->last_seen - VERSION_RUNNING_SLACK)
            strbuf_printf(out, ", stopped %s", format_time(version->last_seen).text);
        strbuf_add_char(out, ')');
    }
    if (service->versions.count > VERSIONS_NAMED)
        strbuf_printf(out, " and %zu more", service->versions.count - VERSIONS_NAMED);
}

static void add_service(const struct overview_service *service, bool of_files, struct strbuf *out)
{
    struct measure measure = measure_of_stored(service->type, service->unit);
    add_short(out, span_of(service->name));
    strbuf_printf(out, ": %s of ", measure_format(&measure, service->total).text);
    add_printable(out, service->type);
    strbuf_add_text(out, service->languages.count ? "; " : "");
    add_some(out, &service->languages, LANGUAGES_NAMED);
    if (service->hosts.count)
        strbuf_printf(out, "; %zu host%s", service->hosts.count,
                      service->hosts.count == 1 ? "" : "s");
    strbuf_add_text(out, "; types ");
    add_some(out, &service->types, TYPES_NAMED);
    if (!of_files) {
        int64_t first = INT64_MAX;
        vector_for_each(series, &service->series)
            first = MIN(first, series->first_seen);
        strbuf_add_text(out, "; ");
        add_range(out, first, service->last_seen + 1);
    }
    add_versions(service, out);
    strbuf_add_char(out, '\n');
}

static struct error *render(void *context, const char *limit, struct strbuf *out)
{
    const struct work *work = context;
    const struct overview *overview = &work->overview;
    size_t shown;
    TRY(analysis_limit(&(struct analysis_request){.limit = limit}, USUAL_SERVICES, &shown));
    shown = MIN(shown, overview->services.count);
    for (size_t i = 0; i < shown; i++)
        add_service(&overview->services.items[i], work->of_files, out);
    size_t more = overview->services.count - shown + overview->omitted;
    if (more)
        strbuf_printf(
            out,
            "%zu cheaper ones are not shown; find one with query, as in service=~\".*cart.*\"\n",
            more);
    return NULL;
}

struct error *answer_services(struct call *call)
{
    const struct question *question = &call->question;
    CLEANUP(scope_deinit) struct scope scope = {0};
    TRY(scope_read(question, SCOPE_EVERYTHING, &scope));
    CLEANUP(work_deinit) struct work work = {.of_files = question->is_of_files};
    TRY(overview_build(question->store, &scope.query, &work.overview));
    if (!work.overview.services.count)
        return explain_emptiness(question, &scope);
    if (work.of_files)
        strbuf_add_text(&call->head, "Each file is a service. They are merged unless query picks "
                                     "one, as in service=\"NAME\".\n");
    else
        strbuf_printf(&call->head, "It is %s. The costliest first, over all that is listed:\n",
                      format_time(question->now).text);
    CLEANUP(strbuf_deinit) struct strbuf link = {0};
    link_begin(call, "overview", NULL, &link);
    link_copy(call, "from", &link);
    link_copy(call, "to", &link);
    link_write(call, &link, &call->foot);
    return call_fit(call, render, &work);
}
