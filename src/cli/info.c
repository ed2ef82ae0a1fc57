#include "analysis/info.h"
#include "cli/ask.h"

static struct error *run(const void *settings, const text_vector *operands, int *status UNUSED)
{
    return ask(&info_analysis, settings, operands);
}

const struct command info_command = {
    .name = "info",
    .summary = "Summarise a profile: its types, labels, modules and gaps",
    .operands = "[SOURCE...]",
    .details = SOURCES_HELP,
    .options.groups = ASK_OPTION_GROUPS(INFO_PARAMETERS),
    .settings_size = sizeof(struct ask_settings),
    .run = run,
};
