#include <errno.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/json_writer.h"
#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/serve_options.h"
#include "store/sqlite/sqlite_keys.h"

struct keys_settings {
    const char *role;
    const char *name;
    const char *data;
    bool json;
};

#define FIELD(name) offsetof(struct keys_settings, name)

static const struct option_spec keys_options[] = {
    {"role", 0, OPTION_TEXT, FIELD(role), "ingest|read|admin", NULL, "What the new key allows"},
    {"name", 0, OPTION_TEXT, FIELD(name), "NAME", NULL,
     "The new key's name (default: its role and some digits)"},
    {"data", 0, OPTION_TEXT, FIELD(data), "DIR", NULL,
     "The store's folder (default: SMOLDER_DATA, or else as for serve)"},
    {"json", 0, OPTION_SWITCH, FIELD(json), NULL, NULL, "List as JSON"},
    {0},
};

static struct error *create_key(struct key_store *store, const struct keys_settings *settings)
{
    enum role role;
    if (!settings->role || !role_parse(span_of(settings->role), &role))
        return error_create(ERROR_USAGE, "--role must be ingest, read or admin");
    struct key key;
    CLEANUP(strbuf_deinit) struct strbuf line = {0};
    TRY(key_store_create_key(store, role, settings->name, &key, &line));
    strbuf_add_char(&line, '\n');
    struct error *error = file_write("-", strbuf_span(&line));
    /* A key that nobody has seen would only lock people out. */
    if (error)
        log_error(key_store_revoke(store, key.name));
    else
        log_message("created the %s key \"%s\"; it is shown only once", role_name(role), key.name);
    return error;
}

static void add_json(const key_vector *keys, struct strbuf *out)
{
    struct json_writer json = {out};
    json_begin_object(&json);
    json_begin_array(json_key(&json, "keys"));
    vector_for_each(key, keys) {
        json_begin_object(&json);
        json_add_text(json_key(&json, "name"), key->name);
        json_add_text(json_key(&json, "role"), role_name(key->role));
        json_add_int(json_key(&json, "created"), key->created / SECOND);
        json_end_object(&json);
    }
    json_end_array(&json);
    json_end_object(&json);
    strbuf_add_char(out, '\n');
}

static void add_table(const key_vector *keys, struct strbuf *out)
{
    strbuf_printf(out, "%-8s%-22s%s\n", "role", "created", "name");
    vector_for_each(key, keys) {
        strbuf_printf(out, "%-8s%-22s", role_name(key->role), format_time(key->created).text);
        text_add_printable(out, span_of(key->name));
        strbuf_add_char(out, '\n');
    }
}

static struct error *list_keys(struct key_store *store, bool json)
{
    CLEANUP(vector_deinit) key_vector keys = {0};
    TRY(key_store_list(store, &keys));
    CLEANUP(strbuf_deinit) struct strbuf out = {0};
    (json ? add_json : add_table)(&keys, &out);
    return file_write("-", strbuf_span(&out));
}

static bool is_action(const text_vector *operands, const char *action, size_t arguments)
{
    return operands->count == 1 + arguments && strcmp(operands->items[0], action) == 0;
}

static struct error *run(const void *untyped, const text_vector *operands, int *status UNUSED)
{
    const struct keys_settings *settings = untyped;
    const char *variable = getenv("SMOLDER_DATA");
    const char *given = !settings->data && variable && *variable ? variable : settings->data;
    CLEANUP(freep) char *folder = NULL;
    TRY(choose_store_folder(given, &folder));
    CLEANUP(key_store_closep) struct key_store *store = sqlite_keys_open(folder);
    if (is_action(operands, "create", 0))
        return create_key(store, settings);

    bool lists = is_action(operands, "list", 0);
    if (!lists && !is_action(operands, "revoke", 1))
        return error_create(ERROR_USAGE, "keys takes create, list or revoke NAME");
    if (settings->role || settings->name)
        return error_create(ERROR_USAGE, "--role and --name are only for keys create");
    struct stat found;
    if (stat(folder, &found) != 0)
        return error_from_errno(errno, "cannot open the store in %s", folder);
    return lists ? list_keys(store, settings->json) : key_store_revoke(store, operands->items[1]);
}

const struct command keys_command = {
    .name = "keys",
    .summary = "Create, list and revoke the server's keys",
    .operands = "create | list | revoke NAME",
    .details = "An ingest key uploads, a read key asks, and an admin key does both. `create`\n"
               "prints the key once; the store keeps only its hash. Once a key exists, the\n"
               "server asks for one. A running server sees each change at its next request.",
    .options = {.groups = (const struct option_group[]){{keys_options, 0}, {0}}},
    .settings_size = sizeof(struct keys_settings),
    .run = run,
};
