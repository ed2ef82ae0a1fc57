#include "analysis/sandwich.h"
#include "cli/ask.h"

static struct error *run(const void *settings, const text_vector *operands, int *status UNUSED)
{
    return ask(&sandwich_analysis, settings, operands);
}

const struct command sandwich_command = {
    .name = "sandwich",
    .summary = "Show a function's callers and callees",
    .operands = "--function NAME [SOURCE...]",
    .details =
        "Both trees start from the function's outermost calls, so recursion counts once.\n"
        "\"a < b\" means that a is called by b, and \"a > b\" that a calls b.\n\n" SOURCES_HELP,
    .options.groups = ASK_OPTION_GROUPS(SANDWICH_PARAMETERS),
    .settings_size = sizeof(struct ask_settings),
    .run = run,
};
