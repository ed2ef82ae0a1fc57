/* The SOURCE operands of a command: files, and selectors that are put to a server. */
#pragma once

#include "cli/options.h"
#include "client/client.h"
#include "profile/profile.h"

#define DEFAULT_PROFILE_PATH "smolder.pb.gz"

#define SOURCES_HELP                                                                    \
    "A SOURCE is a profile file in any readable format, plain or compressed; \"-\"\n"   \
    "is standard input, and none means " DEFAULT_PROFILE_PATH ". A selector, such as\n" \
    "'{service=\"cart\"}', is put to the server. Several sources merge."

#define RANGE_NEEDS_SELECTOR \
    "--from and --to are for selectors, and none is given; --during chooses a part of a file"

/* Where and for when selectors are answered. The times are as they were given, or NULL. */
struct remote {
    struct client client;
    const char *from, *to;
    bool keeps_times;         /* of the samples in files, as in struct read_limits */
    bool is_side;             /* of a comparison: see `comparable` in docs/querying.md */
    bool drops_ids;           /* as in struct store_query */
    const char *trace, *span; /* as in struct filter_request */
    bool wants_ratios;        /* an event comes with the others that make them */
};

/* --server and --server-ca; the group is a struct client. */
extern const struct option_spec client_flags[];
/* --from and --to; the group is a struct remote. */
extern const struct option_spec range_flags[];

/* The option groups for a struct remote at that offset. */
/* clang-format off */
#define REMOTE_OPTION_GROUPS(offset) \
    {range_flags, (offset)}, {client_flags, (offset) + offsetof(struct remote, client)}
/* clang-format on */

/* Finds a fault in the value of that flag, which may be NULL. */
MUST_USE struct error *time_flag_check(const char *flag, const char *value);
/* Checks the selector and the range, and appends them and the type as parameters. Any may be NULL.
 */
MUST_USE struct error *remote_add_scope(const struct remote *remote, const char *selector,
                                        const char *type, struct strbuf *target);

bool source_is_standard_input(const char *source);
/* It begins with a brace, and no file has that name. */
bool source_is_selector(const char *source);
bool sources_have_selector(const text_vector *sources);
/* For messages. */
const char *source_name(const char *source);
MUST_USE struct error *source_read_file(const char *path, struct strbuf *bytes);
/* For when no source is given: says what to do if the default file is not there. */
MUST_USE struct error *sources_check_default(void);

/* Reads one file as format_read_timeline does, and reports as sources_load does. */
MUST_USE struct error *source_load_timeline(const char *source, struct profile *profile,
                                            struct profile *timeline);

/*
 * Reads them all and merges them into `profile`, which must be empty and needs its deinit in any
 * case. Skipped lines are reported on standard error. Sources with unlike types merge only if
 * each has `type` or, if that is NULL, the same default; the result then has no other. With a
 * selector among them, the default is `cpu`. With no source, an id is put to the server if that was
 * named, or if there is no default file.
 */
MUST_USE struct error *sources_load(const text_vector *sources, const struct remote *remote,
                                    const char *type, struct profile *profile);
