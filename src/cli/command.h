/*
 * A command is a const table in its own file. To add one: define `NAME_command` in NAME.c, add it
 * to commands.def, and add the file to meson.build.
 */
#pragma once

#include "cli/options.h"

enum exit_status {
    EXIT_FAILED = 1,
    EXIT_WRONG_CALL = 2,
    EXIT_REGRESSION = 3,
    /* Given a command to run, the low statuses are that command's. */
    EXIT_OWN_FAILURE = 125,
    EXIT_CANNOT_RUN = 126,
    EXIT_NO_SUCH_COMMAND = 127,
};

struct command {
    const char *name;
    const char *summary;  /* one line, for the list of commands */
    const char *operands; /* for the usage line, such as "[SOURCE...]" */
    const char *details;  /* paragraphs for --help, wrapped to 80 columns; or NULL */
    struct option_rules options;
    size_t settings_size;
    /*
     * `status` starts as 0. An error is printed for the command; unless it also set `status`, the
     * error's kind decides it.
     */
    struct error *(*run)(const void *settings, const text_vector *operands, int *status);
};

#define COMMAND(name) extern const struct command name##_command;
#include "cli/commands.def"
#undef COMMAND

/* Ends with NULL. */
extern const struct command *const all_commands[];
