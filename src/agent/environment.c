#include "agent/environment.h"

#include "base/encoding.h"
#include "base/text.h"
#include "capture/procfs.h"
#include "recorder/labels.h"
#include "store/store.h"

#define ATTRIBUTES "OTEL_RESOURCE_ATTRIBUTES"

/* Of a label's sources, the first that has a value counts. */
static const struct source {
    const char *label;
    const char *variable;
    const char *attribute; /* if the variable is a list of them */
} sources[] = {
    {LABEL_SERVICE, "SMOLDER_SERVICE"},
    {LABEL_SERVICE, "OTEL_SERVICE_NAME"},
    {LABEL_SERVICE, ATTRIBUTES, "service.name"},
    {LABEL_SERVICE, "SENTINEL_SERVICE"},
    {"version", "SMOLDER_VERSION"},
    {"version", ATTRIBUTES, "service.version"},
    {"env", "SMOLDER_ENV"},
    {"env", ATTRIBUTES, "deployment.environment.name"},
    {"env", ATTRIBUTES, "deployment.environment"},
    {"env", "SENTINEL_ENV"},
};

/* The list is KEY=VALUE,KEY=VALUE, where the last of a key counts. */
static void add_attribute(struct span list, const char *name, struct strbuf *out)
{
    struct span found = {0};
    for (struct span value, key; span_split(&list, ',', &value);) {
        if (span_split(&value, '=', &key) && span_is(text_trim(key), name))
            found = text_trim(value);
    }
    url_decode(found, out);
}

/* To the store's limit, and never in the middle of a character. */
static struct span shorten(struct span value)
{
    size_t length = MIN(value.length, STORE_MAX_VALUE);
    while (length && length < value.length && (value.data[length] & 0xc0) == 0x80)
        length--;
    return (struct span){value.data, length};
}

void environment_add_labels(struct span environment, struct strbuf *labels)
{
    const char *done = "";
    for (const struct source *source = sources; source < sources + ARRAY_SIZE(sources); source++) {
        if (strcmp(source->label, done) == 0)
            continue;
        struct span value = labels_find(environment, source->variable);
        CLEANUP(strbuf_deinit) struct strbuf decoded = {0};
        if (source->attribute) {
            add_attribute(value, source->attribute, &decoded);
            value = span_of(strbuf_text(&decoded));
        }
        /* A file of variables may have CRLF, and a Secret's value often ends in a line feed. */
        value = shorten(text_trim(value));
        if (value.length) {
            labels_add(labels, source->label, value);
            done = source->label;
        }
    }
}

/* Servers that show their state in `ps` write it over their environment, and pad it out. */
static bool is_overwritten(struct span environment)
{
    for (struct span entry; span_split(&environment, '\0', &entry);) {
        if (!memchr(entry.data, '=', entry.length))
            return true;
    }
    return false;
}

bool environment_find_labels(int proc, uint32_t pid, struct strbuf *labels)
{
    CLEANUP(strbuf_deinit) struct strbuf environment = {0};
    error_destroy(procfs_read(proc, pid, "environ", &environment));
    /* It reads as empty in mid-exec and mid-exit too, so read it again between two checks. */
    if (!environment.length) {
        if (!procfs_has_environment(proc, pid))
            return false;
        error_destroy(procfs_read(proc, pid, "environ", &environment));
    }
    size_t before = labels->length;
    environment_add_labels(strbuf_span(&environment), labels);
    bool known =
        labels->length > before || (environment.length ? !is_overwritten(strbuf_span(&environment))
                                                       : procfs_has_environment(proc, pid));
    /* It may hold secrets, which should not linger in our heap. */
    if (environment.length)
        explicit_bzero(environment.data, environment.length);
    return known;
}
