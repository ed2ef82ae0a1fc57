#include "store/sqlite/backup.h"

#include <signal.h>

#include "base/log.h"
#include "cli/command.h"
#include "cli/serve_options.h"

struct backup_settings {
    const char *data;
};

static const struct option_spec options[] = {
    {"data", 0, OPTION_TEXT, offsetof(struct backup_settings, data), "DIR", NULL,
     "The store's folder (default: the same as for serve)"},
    {0},
};

static struct error *run(const void *context, const text_vector *operands, int *status UNUSED)
{
    const struct backup_settings *settings = context;
    if (operands->count != 1 || !*operands->items[0])
        return error_create(ERROR_USAGE, "name one folder to back up to");
    /* A limit on file size then fails the write, and the partial copy is removed. */
    signal(SIGXFSZ, SIG_IGN);
    CLEANUP(freep) char *folder = NULL;
    TRY(choose_store_folder(settings->data, &folder));
    TRY(sqlite_store_back_up(folder, operands->items[0]));
    log_message("backed up %s to %s", folder, operands->items[0]);
    return NULL;
}

const struct command backup_command = {
    .name = "backup",
    .summary = "Copy a store, even while it is being served",
    .operands = "FOLDER",
    .details = "The copy has every upload that was acknowledged before the command began. It is a\n"
               "store itself: to restore it, run `smolder serve --data FOLDER`.",
    .options = {.groups = (const struct option_group[]){{options, 0}, {0}},
                .from_environment = true},
    .settings_size = sizeof(struct backup_settings),
    .run = run,
};
