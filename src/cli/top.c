#include "analysis/top.h"
#include "cli/ask.h"

static struct error *run(const void *settings, const text_vector *operands, int *status UNUSED)
{
    return ask(&top_analysis, settings, operands);
}

const struct command top_command = {
    .name = "top",
    .summary = "List the functions that cost the most",
    .operands = "[SOURCE...]",
    .details = "\"self\" is what a function spends itself; \"total\" adds all that it calls, and\n"
               "counts recursion once. \"if free\" is Amdahl's bound: how many times faster or\n"
               "smaller the whole would be, at best, without that total.\n\n" SOURCES_HELP,
    .options.groups = ASK_OPTION_GROUPS(TOP_PARAMETERS),
    .settings_size = sizeof(struct ask_settings),
    .run = run,
};
