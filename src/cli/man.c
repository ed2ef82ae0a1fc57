/* The manual page, made from the same tables as --help. */
#include "base/file.h"
#include "cli/command.h"

static const char opening[] =
    ".TH SMOLDER 1 \"\" \"Smolder " SMOLDER_VERSION "\" \"User Commands\"\n"
    ".nh\n.ad l\n"
    ".SH NAME\n"
    "smolder \\- continuous profiler for Linux\n"
    ".SH SYNOPSIS\n"
    "\\fBsmolder\\fR \\fICOMMAND\\fR [\\fIFLAGS\\fR] [\\fIOPERANDS\\fR]\n"
    ".SH DESCRIPTION\n"
    "Smolder samples programs without changing them, reads the profiles of other tools, and says\n"
    "where the time went and what changed.\n"
    "Results go to standard output, and messages to standard error.\n"
    ".PP\n"
    "A repeated flag takes its last value, unless it says otherwise.\n"
    "Durations read 500ms, 10s, 7d or bare seconds, and sizes 4MiB.\n"
    "A selector reads {service=\"cart\",version=~\"1.*\"}, with =, !=, =~ and !~.\n"
    "Regular expressions are PCRE2's.\n"
    ".SH COMMANDS\n";

static const char closing[] =
    ".SH EXIT STATUS\n"
    "0 is success, 1 a failure, 2 a wrong call, and 3 a regression found by \\fBcheck\\fR.\n"
    "Given a command to run, Smolder exits with that command's status, 125 for its own failure,\n"
    "and 126 or 127 if the command cannot run.\n"
    ".SH ENVIRONMENT\n"
    ".TP\n.B DEBUGINFOD_URLS\nServers to ask for the debug files that this machine lacks.\n"
    ".TP\n.B NO_COLOR\nTurns colours off.\n"
    ".TP\n.B SMOLDER_LISTENER\nIs set for a command, whose marker library finds Smolder by it.\n"
    ".TP\n.B SMOLDER_DEBUG\nShows why the kernel refused the BPF program.\n"
    ".SH EXAMPLES\n"
    ".nf\n"
    "smolder record \\-\\- ./program\n"
    "smolder top\n"
    "smolder sandwich \\-\\-function malloc\n"
    "smolder export recording.jfr \\-o flame.html\n"
    "smolder check main.pb.gz branch.pb.gz\n"
    ".fi\n";

/* A blank line starts a paragraph. */
static void add_roff(struct strbuf *out, const char *text)
{
    for (const char *at = text; *at; at++) {
        bool starts_line = out->data[out->length - 1] == '\n';
        if (starts_line && *at == '\n')
            strbuf_add_text(out, ".PP");
        if (starts_line && (*at == '.' || *at == '\''))
            strbuf_add_text(out, "\\&");
        if (*at == '\\' || *at == '-')
            strbuf_add_text(out, *at == '-' ? "\\-" : "\\e");
        else
            strbuf_add_char(out, *at);
    }
}

static void add_flag(struct strbuf *out, const struct option_spec *spec)
{
    strbuf_add_text(out, ".TP\n");
    if (spec->letter)
        strbuf_printf(out, "\\fB\\-%c\\fR, ", spec->letter);
    strbuf_add_text(out, "\\fB\\-\\-");
    add_roff(out, spec->name);
    strbuf_add_text(out, "\\fR \\fI");
    add_roff(out, spec->argument ? spec->argument : "");
    strbuf_add_text(out, "\\fR\n");
    add_roff(out, spec->help);
    if (spec->fallback) {
        strbuf_add_text(out, " (default: ");
        add_roff(out, spec->fallback);
        strbuf_add_char(out, ')');
    }
    strbuf_add_char(out, '\n');
}

static void add_command(struct strbuf *out, const struct command *command)
{
    strbuf_printf(out, ".SS smolder %s [FLAGS] ", command->name);
    add_roff(out, command->operands ? command->operands : "");
    strbuf_add_char(out, '\n');
    add_roff(out, command->summary);
    strbuf_add_text(out, ".\n");
    if (command->details) {
        strbuf_add_text(out, ".PP\n");
        add_roff(out, command->details);
        strbuf_add_char(out, '\n');
    }
    CLEANUP(vector_deinit) option_spec_vector specs = options_list(&command->options);
    vector_for_each(spec, &specs)
        add_flag(out, *spec);
    if (command->options.from_environment)
        strbuf_add_text(out, ".PP\nEach flag is also a variable: \\-\\-data is SMOLDER_DATA.\n");
}

static struct error *run(const void *settings UNUSED, const text_vector *operands,
                         int *status UNUSED)
{
    if (operands->count)
        return error_create(ERROR_USAGE, "man takes no operands; for one command, use its --help");
    CLEANUP(strbuf_deinit) struct strbuf page = {0};
    strbuf_add_text(&page, opening);
    for (const struct command *const *command = all_commands; *command; command++)
        add_command(&page, *command);
    strbuf_add_text(&page, closing);
    return file_write("-", strbuf_span(&page));
}

const struct command man_command = {
    .name = "man",
    .summary = "Print the manual page",
    .details = "\"make install\" installs it. To read it without that: smolder man | man -l -",
    .run = run,
};
