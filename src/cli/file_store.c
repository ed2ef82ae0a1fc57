#include "cli/file_store.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/sources.h"
#include "server/ingest.h"
#include "store/memory/memory_store.h"

#define INPUT_SERVICE "stdin"
#define NAMELESS_TYPE "unnamed"

/* Valid UTF-8, since a name that JSON had to repair could not be asked for again. */
static void add_cut(struct strbuf *out, struct span text, size_t limit)
{
    for (size_t start = out->length; text.length;) {
        size_t before = out->length;
        uint32_t character = utf8_next(&text);
        utf8_add(out, character ? character : REPLACEMENT_CHARACTER);
        if (out->length - start > limit) {
            strbuf_set_length(out, before);
            return;
        }
    }
}

/* `wanted` within `limit` bytes, and numbered if that is taken. It lasts as long as `taken`. */
static const char *choose_name(struct span wanted, size_t limit, struct interner *taken)
{
    CLEANUP(strbuf_deinit) struct strbuf name = {0};
    for (size_t number = 1;; number++) {
        char suffix[32] = "";
        if (number > 1)
            snprintf(suffix, sizeof(suffix), " (%zu)", number);
        strbuf_set_length(&name, 0);
        add_cut(&name, wanted, limit - strlen(suffix));
        strbuf_add_text(&name, suffix);
        if (!interner_find(taken, strbuf_span(&name), &(uint32_t){0}))
            return interner_get(taken, interner_add(taken, strbuf_span(&name))).data;
    }
}

/* A store knows a type by its name alone, where a file may leave that out or repeat it. It says so
 * if it has a `source`. */
static void mend_types(const char *source, struct profile *profile)
{
    size_t usual = 0;
    CLEANUP(error_destroyp) struct error *none = profile_find_type(profile, NULL, &usual);
    if (none || profile->types.count > STORE_MAX_TYPES)
        return;
    CLEANUP(interner_deinit) struct interner taken = {0};
    vector_for_each(type, &profile->types) {
        struct span own = profile_string(profile, type->name);
        const char *name =
            choose_name(own.length ? own : span_of(NAMELESS_TYPE), STORE_MAX_NAME, &taken);
        if (source && !span_is(own, name))
            log_message("%s: its sample type \"%.200s\" is shown as \"%s\"", source_name(source),
                        own.data, name);
        type->name = profile_add_text(profile, name);
    }
    profile->default_type = profile->types.items[usual].name;
}

static int64_t time_of(const char *source, const struct profile *profile)
{
    if (profile_is_dated(profile))
        return profile->start;
    struct stat status;
    int failed =
        source_is_standard_input(source) ? fstat(STDIN_FILENO, &status) : stat(source, &status);
    if (failed || !S_ISREG(status.st_mode) || status.st_mtim.tv_sec >= STORE_LATEST_TIME / SECOND)
        return clock_wall();
    return status.st_mtim.tv_sec < 0 ? 0 : status.st_mtim.tv_sec * SECOND + status.st_mtim.tv_nsec;
}

static struct error *add_file(const char *source, struct interner *services, struct store *store)
{
    CLEANUP(profile_deinit) struct profile profile = {0};
    CLEANUP(profile_deinit) struct profile timeline = {0};
    TRY(source_load_timeline(source, &profile, &timeline));
    mend_types(source, &profile);
    mend_types(NULL, &timeline);
    const char *wanted = source_is_standard_input(source) ? INPUT_SERVICE : path_basename(source);
    struct series_label service = {LABEL_SERVICE,
                                   choose_name(span_of(wanted), STORE_MAX_VALUE, services)};
    struct upload upload = {&profile,
                            &service,
                            1,
                            time_of(source, &profile),
                            .given_up = &profile,
                            .timeline = &timeline};
    return error_wrap(store_add(store, &upload), "%s", source_name(source));
}

static struct error *check_sources(const text_vector *sources)
{
    size_t inputs = 0;
    vector_for_each(source, sources) {
        if (source_is_selector(*source))
            return error_create(ERROR_USAGE,
                                "%s is a selector, and this reads only files; ask the server "
                                "itself, or first save it with \"smolder export SELECTOR -o FILE\"",
                                *source);
        inputs += source_is_standard_input(*source);
    }
    if (inputs > 1)
        return error_create(ERROR_USAGE, "only one file can be standard input");
    return sources->count ? NULL : sources_check_default();
}

struct error *file_store_open(const text_vector *sources, struct store **store)
{
    TRY(check_sources(sources));
    CLEANUP(store_closep) struct store *opened = memory_store_create();
    CLEANUP(interner_deinit) struct interner services = {0};
    if (!sources->count)
        TRY(add_file(DEFAULT_PROFILE_PATH, &services, opened));
    vector_for_each(source, sources)
        TRY(add_file(*source, &services, opened));
    memory_store_limit(opened, FILE_STORE_ROOM);
    *store = MOVE(opened);
    return NULL;
}
