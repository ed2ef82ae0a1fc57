#include "cli/command.h"
#include "cli/serve_options.h"

static struct error *run(const void *settings, const text_vector *operands, int *status UNUSED)
{
    if (operands->count)
        return error_create(ERROR_USAGE, "serve takes only flags, not \"%s\"", operands->items[0]);
    sigset_t stoppers = serving_hold_signals();
    CLEANUP(serving_stop) struct serving serving = {0};
    TRY(serving_start(settings, &serving));
    int received;
    sigwait(&stoppers, &received);
    return NULL;
}

const struct command serve_command = {
    .name = "serve",
    .summary = "Keep uploaded profiles, and serve the API and the web page",
    .details = "Prints \"listening on URL\" once it is ready, and runs until SIGINT or SIGTERM.\n"
               "To upload a profile:\n\n"
               "  curl --data-binary @smolder.pb.gz 'URL/api/v1/profiles?service=NAME'",
    .options = {.groups = (const struct option_group[]){{serve_options, 0}, {0}},
                .from_environment = true},
    .settings_size = sizeof(struct serve_settings),
    .run = run,
};
