#include "analysis/top.h"
#include "cli/top_live.h"

struct top_command_settings {
    struct ask_settings ask; /* first, as ASK_OPTION_GROUPS expects */
    struct live_settings live;
};

#define FIELD(name) offsetof(struct top_command_settings, name)

static struct error *run(const void *untyped, const text_vector *operands, int *status UNUSED)
{
    const struct top_command_settings *settings = untyped;
    if (!settings->live.targets.pids.count) {
        if (live_settings_are_given(&settings->live))
            return error_create(ERROR_USAGE, "the flags for sampling need running processes; give "
                                             "-p PID, or leave them out");
        return ask(&top_analysis, &settings->ask, operands);
    }
    if (operands->count)
        return error_create(ERROR_USAGE, "give either a profile (\"%s\") or -p PID, not both",
                            operands->items[0]);
    if (settings->ask.remote.from || settings->ask.remote.to)
        return error_create(ERROR_USAGE, "--from and --to are for selectors; -p shows the present");
    if (settings->ask.request.sort || settings->ask.request.match)
        return error_create(ERROR_USAGE,
                            "--sort and --match are for profiles; with -p, try --focus");
    return top_live(&settings->ask, &settings->live);
}

const struct command top_command = {
    .name = "top",
    .summary = "List the functions that cost the most",
    .operands = "[SOURCE... | -p PID,...]",
    .details = "\"self\" is what a function spends itself; \"total\" adds all that it calls, and\n"
               "counts recursion once. \"if free\" is Amdahl's bound: how many times faster or\n"
               "smaller the whole would be, at best, without that total.\n\n" SOURCES_HELP "\n\n"
               "With -p it is live: it samples the processes and their descendants, as \"record\"\n"
               "does, until they end. A terminal shows one table that refreshes; anything else\n"
               "gets a report each interval, and -o FILE only the last.",
    .options.groups = ASK_OPTION_GROUPS(TOP_PARAMETERS, {target_options, FIELD(live.targets)},
                                        {live_options, FIELD(live)}, ),
    .settings_size = sizeof(struct top_command_settings),
    .run = run,
};
