#include "agent/service.h"

#include "capture/procfs.h"
#include "store/store.h"

char *service_from_environment(struct span environment)
{
    static const char *const prefixes[] = {"SMOLDER_SERVICE=", "OTEL_SERVICE_NAME="};
    for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
        size_t skipped = strlen(prefixes[i]);
        struct span rest = environment;
        for (struct span entry; span_split(&rest, '\0', &entry);) {
            if (entry.length > skipped && span_starts_with(entry, prefixes[i]))
                return xmemdup(entry.data + skipped, MIN(entry.length - skipped, STORE_MAX_VALUE));
        }
    }
    return NULL;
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

bool service_find(int proc, uint32_t pid, char **service)
{
    /* An environment reads as empty in mid-exec and mid-exit, so ask before and after. */
    if (!procfs_has_environment(proc, pid))
        return false;
    CLEANUP(strbuf_deinit) struct strbuf environment = {0};
    error_destroy(procfs_read(proc, pid, "environ", &environment));
    *service = service_from_environment(strbuf_span(&environment));
    bool known = *service || (environment.length ? !is_overwritten(strbuf_span(&environment))
                                                 : procfs_has_environment(proc, pid));
    /* It may hold secrets, which should not linger in our heap. */
    if (environment.length)
        explicit_bzero(environment.data, environment.length);
    return known;
}
