/* Finds the command, parses its flags, runs it, and turns its error into an exit status. */
#include "base/file.h"
#include "base/log.h"
#include "cli/command.h"

static void describe_program(struct strbuf *out)
{
    strbuf_add_text(out, "Smolder is a continuous profiler for Linux.\n\n"
                         "Usage: smolder COMMAND [FLAGS]\n\n");
    for (const struct command *const *command = all_commands; *command; command++)
        strbuf_printf(out, "  %-10s %s\n", (*command)->name, (*command)->summary);
    strbuf_add_text(out, "\n\"smolder COMMAND --help\" describes a command; \"smolder --version\" "
                         "prints the version.\n");
}

static void describe_command(const struct command *command, struct strbuf *out)
{
    strbuf_printf(out, "%s.\n\nUsage: smolder %s [FLAGS] %s\n\n", command->summary, command->name,
                  command->operands ? command->operands : "");
    if (command->details)
        strbuf_printf(out, "%s\n\n", command->details);
    options_describe(&command->options, out);
}

static int report(struct error *error, int status)
{
    if (error && !status)
        status = error->kind == ERROR_USAGE ? EXIT_WRONG_CALL : EXIT_FAILED;
    log_error(error);
    return status;
}

static int print(const struct strbuf *text)
{
    return report(file_write("-", strbuf_span(text)), 0);
}

static int run_command(const struct command *command, char *const *arguments)
{
    CLEANUP(freep) void *settings = xcalloc(1, command->settings_size);
    struct parsed_arguments parsed = {0};
    int status = 0;
    struct error *error = options_parse(&command->options, arguments, settings, &parsed);
    if (error) {
        log_message("%s; see \"smolder %s --help\"", error->message, command->name);
        error_destroy(error);
        status = EXIT_WRONG_CALL;
    } else if (parsed.wants_help) {
        CLEANUP(strbuf_deinit) struct strbuf help = {0};
        describe_command(command, &help);
        status = print(&help);
    } else {
        error = command->run(settings, &parsed.operands, &status);
        if (error && !status && error->kind != ERROR_USAGE && command->options.runs_command &&
            parsed.operands.count)
            status = EXIT_OWN_FAILURE;
        status = report(error, status);
    }
    options_deinit(&command->options, settings);
    vector_deinit(&parsed.operands);
    return status;
}

int main(int argc, char **argv)
{
    CLEANUP(strbuf_deinit) struct strbuf text = {0};
    if (argc < 2) {
        describe_program(&text);
        fputs(strbuf_text(&text), stderr);
        return EXIT_WRONG_CALL;
    }
    struct span word = span_of(argv[1]);
    if (span_is(word, "--version") || span_is(word, "version")) {
        strbuf_add_text(&text, "smolder " SMOLDER_VERSION "\n");
        return print(&text);
    }
    bool wants_help = span_is(word, "help") || span_is(word, "--help") || span_is(word, "-h");
    if (wants_help && argc == 2) {
        describe_program(&text);
        return print(&text);
    }
    const char *name = argv[1 + wants_help];
    for (const struct command *const *command = all_commands; *command; command++) {
        if (strcmp(name, (*command)->name) == 0)
            return run_command(*command, wants_help ? (char *[]){"--help", NULL} : argv + 2);
    }
    return report(error_create(ERROR_USAGE, "unknown command \"%s\"; see \"smolder --help\"", name),
                  0);
}
