#include "cli/browser.h"
#include "cli/command.h"
#include "cli/file_store.h"
#include "cli/serve_options.h"
#include "cli/sources.h"

struct view_settings {
    const char *listen;
    text_vector source_paths;
    bool no_open;
};

#define FIELD(name) offsetof(struct view_settings, name)

static const struct option_spec view_options[] = {
    {"listen", 0, OPTION_TEXT, FIELD(listen), "HOST:PORT", NULL,
     "On loopback (default: " USUAL_ADDRESS ", or a free port if that is taken)"},
    SOURCE_PATH_OPTION(FIELD(source_paths)),
    {"no-open", 0, OPTION_SWITCH, FIELD(no_open), .help = "Do not open a browser"},
    {0},
};

static struct error *run(const void *opaque, const text_vector *files, int *status UNUSED)
{
    const struct view_settings *settings = opaque;
    /* SMOLDER_LISTEN is for a server, so this alone comes from the environment. */
    text_vector source_paths = source_paths_or_variable(settings->source_paths);
    TRY(serving_check_view(settings->listen, &source_paths));

    struct store *store = NULL;
    TRY(file_store_open(files, &store));
    sigset_t stoppers = serving_hold_signals();
    CLEANUP(serving_stop) struct serving serving = {0};
    TRY(serving_start_view(store, settings->listen, &source_paths, &serving));
    if (!settings->no_open)
        browser_open(strbuf_text(&serving.url));
    sigwait(&stoppers, &(int){0});
    return NULL;
}

const struct command view_command = {
    .name = "view",
    .summary = "Show profile files in the web page",
    .operands = "[FILE...]",
    .details = "Each FILE is a profile in any readable format, and becomes a service of that\n"
               "name; \"-\" is standard input, and none means " DEFAULT_PROFILE_PATH
               ". Nothing is\nwritten to disk. Prints \"listening on URL\", opens that in a "
               "browser if there is\na terminal and a display, and runs until SIGINT or SIGTERM.",
    .options.groups = (const struct option_group[]){{view_options, 0}, {0}},
    .settings_size = sizeof(struct view_settings),
    .run = run,
};
