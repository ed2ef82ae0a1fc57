#include "analysis/diff.h"
#include "cli/ask.h"
#include "formats/format.h"

static struct error *run(const void *opaque, const text_vector *operands, int *status)
{
    struct ask_settings settings = *(const struct ask_settings *)opaque;
    if (settings.json && settings.request.format)
        return error_create(ERROR_USAGE, "give --json or --format, not both");
    const struct format *picture = format_find_picture(NULL, settings.output);
    if (picture && !settings.json && !settings.request.format)
        settings.request.format = picture->name;
    return ask_both(&diff_analysis, &settings, operands, status);
}

const struct command diff_command = {
    .name = "diff",
    .summary = "Show what grew and what shrank between two profiles",
    .operands = "BASE NEW",
    .details =
        "Functions match by name. Each has its self and its total in BASE, in NEW, the\n"
        "change, and that as a share of all of BASE; \"~\" marks what may be noise.\n"
        "An output that ends in .svg or .html gets a red and blue flame graph.\n\n" SIDES_HELP,
    .options.groups = ASK_BOTH_OPTION_GROUPS(DIFF_PARAMETERS),
    .settings_size = sizeof(struct ask_settings),
    .run = run,
};
