#include <signal.h>
#include <unistd.h>

#include "base/file.h"
#include "base/units.h"
#include "capture/procfs.h"
#include "cli/ask.h"
#include "cli/doctor/checks.h"

struct doctor_settings {
    const char *pid;
    bool json;
    struct client client;
};

#define FIELD(name) offsetof(struct doctor_settings, name)

static const struct option_spec doctor_options[] = {
    {"pid", 'p', OPTION_TEXT, FIELD(pid), "PID", NULL, "Also check this running process"},
    {"json", 0, OPTION_SWITCH, FIELD(json), .help = "Answer in JSON"},
    {0},
};

static bool names_server(const struct client *client)
{
    const char *server = client->server ? client->server : getenv("SMOLDER_SERVER");
    return server && *server;
}

static void examine(const struct doctor_settings *settings, uint32_t pid, struct findings *findings)
{
    CLEANUP(closep) int proc = -1;
    CLEANUP(error_destroyp) struct error *error = procfs_open(&proc);
    if (error) {
        finding_add_fix(findings_add(findings, "processes", VERDICT_FAILED, "None can be read: %s.",
                                     error->message),
                        "Mount it, in this PID namespace's own mount namespace",
                        "sudo mount -t proc proc /proc");
        return;
    }
    CLEANUP(machine_deinit) struct machine machine;
    machine_init(&machine, proc, pid);
    machine_check(&machine, findings);
    check_samplers(&machine, findings);
    check_events(findings);
    check_libc(&machine, findings);
    CLEANUP(trial_deinit) struct trial trial = {0};
    if (pid && check_attaching(&machine, pid, findings, &trial))
        check_binaries(&machine, pid, &trial, findings);
    /* Last, since libcurl starts threads, and the trials fork. */
    if (names_server(&settings->client))
        check_server(&machine, &settings->client, findings);
}

static struct error *run_doctor(const void *untyped, const text_vector *operands, int *status)
{
    const struct doctor_settings *settings = untyped;
    if (operands->count)
        return error_create(ERROR_USAGE, "unexpected \"%s\"; name a process with -p PID",
                            operands->items[0]);
    int64_t pid = 0;
    if (settings->pid)
        TRY(error_wrap(parse_integer(settings->pid, 1, INT32_MAX, &pid), "--pid"));
    /* If our parent ignored it, we could not learn how a trial ended. */
    signal(SIGCHLD, SIG_DFL);

    CLEANUP(findings_deinit) struct findings findings = {0};
    examine(settings, (uint32_t)pid, &findings);
    CLEANUP(strbuf_deinit) struct strbuf text = {0};
    if (settings->json)
        findings_write_json(&findings, &text);
    else
        findings_write_text(&findings, wants_colour(STDOUT_FILENO), &text);
    *status = findings.sampler ? 0 : EXIT_FAILED;
    return file_write("-", strbuf_span(&text));
}

static const struct option_group groups[] = {
    {doctor_options},
    {client_flags, FIELD(client)},
    {0},
};

const struct command doctor_command = {
    .name = "doctor",
    .summary = "Say what works here, what does not, and how to fix it",
    .operands = "[-p PID]",
    .details = "Tries each sampler on a child of its own, and changes nothing. With -p, it also\n"
               "takes one stack of each of that process's threads, and looks at its runtime and\n"
               "its files. The server is tried only if --server or SMOLDER_SERVER names one.\n"
               "Exits with 0 if something can be sampled (with -p, that process), and else 1.",
    .options = {groups},
    .settings_size = sizeof(struct doctor_settings),
    .run = run_doctor,
};
