#include "analysis/spans.h"
#include "cli/ask.h"

static struct error *run(const void *settings, const text_vector *operands, int *status UNUSED)
{
    return ask(&spans_analysis, settings, operands);
}

const struct command spans_command = {
    .name = "spans",
    .summary = "List the traces' spans that cost the most",
    .operands = "[SOURCE...]",
    .details = "Samples belong to a span by their labels span_id, trace_id and span_name. Any\n"
               "analysis then takes --span ID or --trace ID; on a server those search all that\n"
               "is stored, unless --from is given.\n\n" SOURCES_HELP,
    .options.groups = ASK_OPTION_GROUPS(SPANS_PARAMETERS),
    .settings_size = sizeof(struct ask_settings),
    .run = run,
};
