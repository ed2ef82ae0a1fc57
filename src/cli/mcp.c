#include <sys/stat.h>
#include <unistd.h>

#include "analysis/source_file.h"
#include "base/clock.h"
#include "base/log.h"
#include "cli/command.h"
#include "cli/file_store.h"
#include "cli/serve_options.h"
#include "cli/sources.h"
#include "mcp/stream.h"

/* Later messages wait for a call, so a server that hangs must not hold them for long. */
#define CALL_TIME_LIMIT (120 * SECOND)

struct mcp_settings {
    text_vector source_paths;
    struct client client;
};

static const struct option_spec mcp_options[] = {
    SOURCE_PATH_OPTION(offsetof(struct mcp_settings, source_paths)),
    {0},
};

static struct error *serve(const struct mcp_session *session)
{
    if (isatty(STDIN_FILENO))
        log_message("waiting for MCP messages; an assistant is meant to start this command. "
                    "Ctrl-D ends it");
    signal(SIGPIPE, SIG_IGN);
    return mcp_serve_stream(session, STDIN_FILENO, STDOUT_FILENO);
}

static struct error *serve_from_server(const struct mcp_settings *settings)
{
    if (settings->source_paths.count)
        return error_create(ERROR_USAGE, "--source-path is for files; a server shows source from "
                                         "the --source-path that it was started with");
    struct client server = settings->client;
    server.time_limit = CALL_TIME_LIMIT;
    TRY(client_check(&server));
    return serve(&(struct mcp_session){.server = &server});
}

/* By any name, such as /dev/stdin. */
static bool is_standard_input(const char *path)
{
    struct stat file;
    struct stat input;
    return source_is_standard_input(path) ||
           (stat(path, &file) == 0 && fstat(STDIN_FILENO, &input) == 0 &&
            file.st_dev == input.st_dev && file.st_ino == input.st_ino);
}

static struct error *serve_from_files(const struct mcp_settings *settings, const text_vector *files)
{
    if (settings->client.server || settings->client.trusted)
        return error_create(ERROR_USAGE, "give either files or --server%s, not both",
                            settings->client.server ? "" : "-ca");
    vector_for_each(file, files) {
        if (is_standard_input(*file))
            return error_create(ERROR_USAGE,
                                "\"%s\" is standard input, which carries the protocol; save the "
                                "profile to a file first",
                                *file);
    }
    text_vector source_paths = source_paths_or_variable(settings->source_paths);
    TRY(error_wrap(source_check_folders(&source_paths), "--source-path"));

    CLEANUP(store_closep) struct store *store = NULL;
    TRY(file_store_open(files, &store));
    struct question question = {.store = store, .is_of_files = true, .source_paths = source_paths};
    return serve(&(struct mcp_session){.source = {question}});
}

static struct error *run(const void *settings, const text_vector *files, int *status UNUSED)
{
    return files->count ? serve_from_files(settings, files) : serve_from_server(settings);
}

static const struct option_group groups[] = {
    {mcp_options, 0},
    {client_flags, offsetof(struct mcp_settings, client)},
    {0},
};

const struct command mcp_command = {
    .name = "mcp",
    .summary = "Let an AI assistant explore profiles, over MCP",
    .operands = "[FILE...]",
    .details = "Speaks the Model Context Protocol on standard input and output, until the input\n"
               "ends. Each FILE is a profile in any readable format, and becomes a service of\n"
               "that name. With no FILE, each call is put to the server, with the read key in\n"
               "SMOLDER_API_KEY if it asks for one. The tools only read, and nothing is written\n"
               "to disk.",
    .options.groups = groups,
    .settings_size = sizeof(struct mcp_settings),
    .run = run,
};
