#include "analysis/lines.h"
#include "cli/ask.h"

/* clang-format off */
#define LINES_FLAGS(X) \
    LINES_PARAMETERS(X) \
    X("source-path", source_paths, LIST, "DIR", "Look for source here too; repeat, or join with :")
/* clang-format on */

static struct error *run(const void *opaque, const text_vector *operands, int *status UNUSED)
{
    struct ask_settings settings = *(const struct ask_settings *)opaque;
    settings.request.trusts_paths = true;
    return ask(&lines_analysis, &settings, operands);
}

const struct command lines_command = {
    .name = "lines",
    .summary = "Show what each line of a function costs",
    .operands = "--function NAME [SOURCE...]",
    .details = "The text comes from the file whose path ends most like the recorded one: as it\n"
               "stands, under a --source-path, or under the working folder.\n\n" SOURCES_HELP,
    .options.groups = ASK_OPTION_GROUPS(LINES_FLAGS),
    .settings_size = sizeof(struct ask_settings),
    .run = run,
};
