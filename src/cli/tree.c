#include "analysis/tree.h"
#include "cli/ask.h"

static struct error *run(const void *settings, const text_vector *operands, int *status UNUSED)
{
    return ask(&tree_analysis, settings, operands);
}

const struct command tree_command = {
    .name = "tree",
    .summary = "Show the flame graph as a text tree",
    .operands = "[SOURCE...]",
    .details = "Functions that only pass their total on share a line, as in \"a > b > c\". A path\n"
               "may begin at any function, and a part of a name will do if only one has it. In\n"
               "a name, write ; as \\; and \\ as \\\\.\n\n" SOURCES_HELP,
    .options.groups = ASK_OPTION_GROUPS(TREE_PARAMETERS),
    .settings_size = sizeof(struct ask_settings),
    .run = run,
};
