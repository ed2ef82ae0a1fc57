#include "analysis/timeline.h"
#include "cli/ask.h"

static struct error *run(const void *settings, const text_vector *operands, int *status UNUSED)
{
    return ask(&timeline_analysis, settings, operands);
}

const struct command timeline_command = {
    .name = "timeline",
    .summary = "Show what each thread did, and when",
    .operands = "[SOURCE...]",
    .details = "It needs times, which \"smolder record --timeline\" keeps and traces have. Each\n"
               "letter is what took most of that column. --during zooms in, and takes the ranges\n"
               "that this prints; so does every other analysis, as in \"smolder top --during\n"
               "1.2s..1.5s --where tid=812\". It shows every type at once.\n\n" SOURCES_HELP,
    .options.groups = ASK_OPTION_GROUPS(TIMELINE_PARAMETERS),
    .settings_size = sizeof(struct ask_settings),
    .run = run,
};
