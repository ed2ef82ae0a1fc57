/* Whether the server answers, and what our key may do there. */
#include "base/clock.h"
#include "base/json_reader.h"
#include "cli/doctor/checks.h"

#define TIME_LIMIT (10 * SECOND)

static void report_failure(const struct machine *machine, const struct error *error,
                           struct findings *findings)
{
    struct finding *finding =
        findings_add(findings, "server", VERDICT_FAILED, "It cannot be used: %s.", error->message);
    if (error->kind == ERROR_UNSUPPORTED)
        finding_add_fix(finding, "Install the library", "sudo apt-get install libcurl4");
    else if (error->kind == ERROR_PERMISSION)
        finding_add_fix(finding, "Trust the certificate, or the authority that signed it",
                        "export SMOLDER_SERVER_CA=PEM_FILE");
    else if (error->kind == ERROR_SYSTEM)
        finding_add_fix(finding, "Check the URL; and if no server runs there, start one",
                        "%s serve", machine->program);
}

/* An upload that names no service is refused, and nothing stored; but its key is judged first. */
static struct error *try_uploading(const struct client *client)
{
    CLEANUP(strbuf_deinit) struct strbuf reply = {0};
    CLEANUP(error_destroyp)
    struct error *error =
        client_post(client, "/api/v1/profiles", &(text_vector){0}, span_of(""), &reply);
    return error && error->kind != ERROR_INPUT ? MOVE(error) : NULL;
}

static void check_upload_key(const struct client *client, struct findings *findings)
{
    CLEANUP(error_destroyp) struct error *error = try_uploading(client);
    if (!error) {
        findings_add(findings, "server", VERDICT_OK,
                     "It answers. The key may upload, but not ask.");
        return;
    }
    struct finding *finding =
        findings_add(findings, "server", VERDICT_FAILED, "It cannot be used: %s.", error->message);
    if (error->kind == ERROR_PERMISSION)
        finding_add_fix(finding,
                        "Make a key on the server's machine, with its --data, and put it in "
                        "SMOLDER_API_KEY; --role read makes one for asking",
                        "smolder keys create --role ingest");
}

static char *read_member(struct span document, const char *name)
{
    CLEANUP(json_reader_deinit) struct json_reader json = {document};
    struct span text = json_find_member(&json, name) ? json_read_string(&json) : span_of("");
    return xasprintf("%.*s", (int)MIN(text.length, 64), text.length ? text.data : "");
}

void check_server(const struct machine *machine, const struct client *client,
                  struct findings *findings)
{
    struct client brief = *client;
    brief.time_limit = TIME_LIMIT;
    CLEANUP(strbuf_deinit) struct strbuf reply = {0};
    /* This route takes no key, so a refusal here is about the certificate. */
    CLEANUP(error_destroyp) struct error *error = client_get(&brief, "/readyz", &reply);
    if (error) {
        report_failure(machine, error, findings);
        return;
    }
    error = client_get(&brief, "/api/v1/about", &reply);
    if (error && error->kind == ERROR_PERMISSION) {
        check_upload_key(&brief, findings);
        return;
    }
    CLEANUP(freep) char *version = read_member(strbuf_span(&reply), "version");
    CLEANUP(freep) char *role = read_member(strbuf_span(&reply), "role");
    if (error)
        report_failure(machine, error, findings);
    else if (!*version)
        findings_add(findings, "server", VERDICT_FAILED, "It answers, but not as Smolder does.");
    else
        findings_add(findings, "server", VERDICT_OK, "Smolder %s answers. %s.", version,
                     !*role                      ? "It asks for no key"
                     : strcmp(role, "read") == 0 ? "The key may ask, but not upload"
                                                 : "The key may upload and ask");
}
