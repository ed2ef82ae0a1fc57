#include "analysis/check.h"
#include "cli/ask.h"

static struct error *run(const void *settings, const text_vector *operands, int *status)
{
    return ask_both(&check_analysis, settings, operands, status);
}

const struct command check_command = {
    .name = "check",
    .summary = "Fail if a function grew between two profiles",
    .operands = "BASE NEW",
    .details =
        "Exits 3 if a function grew by more than the threshold and by more than noise,\n"
        "and names the deepest that explain the growth. Exits 1 if a side is empty.\n\n" SIDES_HELP,
    .options.groups = ASK_BOTH_OPTION_GROUPS(CHECK_PARAMETERS),
    .settings_size = sizeof(struct ask_settings),
    .run = run,
};
