#include "server/guard.h"

#include <gnutls/gnutls.h>
#include <inttypes.h>
#include <microhttpd.h>
#include <pthread.h>
#include <stdatomic.h>
#include <strings.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/map.h"
#include "server/keys_file.h"
#include "server/loopback.h"
#include "server/rate_limit.h"

enum {
    KEYLESS_CALLER = 1
};

struct guard {
    struct key_store *store;
    int64_t uploads_per_minute;
    atomic_bool asks_for_keys;

    pthread_mutex_t lock; /* for what follows */
    struct keys_file file;
    struct map rates; /* of struct rate_limit, by caller */
};

struct credentials {
    bool given;
    bool is_basic; /* which a browser sends by itself, whoever's page makes the request */
    struct key_hash hash;
};

static struct error *list_keys(struct guard *guard, key_vector *keys)
{
    if (guard->store)
        TRY(key_store_list(guard->store, keys));
    if (guard->file.path) {
        pthread_mutex_lock(&guard->lock);
        log_error(keys_file_refresh(&guard->file));
        vector_append(keys, guard->file.keys.items, guard->file.keys.count);
        pthread_mutex_unlock(&guard->lock);
    }
    if (keys->count)
        guard->asks_for_keys = true;
    return NULL;
}

static struct error *read_first_keys(struct guard *guard)
{
    if (guard->file.path) {
        TRY(error_wrap(keys_file_refresh(&guard->file), "--keys-file"));
        guard->asks_for_keys = true;
    }
    CLEANUP(vector_deinit) key_vector keys = {0};
    return list_keys(guard, &keys);
}

struct error *guard_create(struct key_store *store, const char *keys_file,
                           int64_t uploads_per_minute, struct guard **guard)
{
    struct guard *made = xcalloc(1, sizeof(*made));
    made->store = store;
    made->uploads_per_minute = uploads_per_minute;
    made->file.path = keys_file;
    pthread_mutex_init(&made->lock, NULL);
    struct error *error = read_first_keys(made);
    if (error)
        guard_destroy(made);
    else
        *guard = made;
    return error;
}

void guard_destroy(struct guard *guard)
{
    map_for_each(entry, &guard->rates)
        free(entry->pointer);
    map_deinit(&guard->rates);
    keys_file_deinit(&guard->file);
    pthread_mutex_destroy(&guard->lock);
    free(guard);
}

bool guard_asks_for_keys(const struct guard *guard)
{
    return guard->asks_for_keys;
}

/* What follows `prefix`, in any case, and the spaces after it; or NULL. */
static const char *after_prefix(const char *text, const char *prefix)
{
    size_t length = strlen(prefix);
    if (!text || strncasecmp(text, prefix, length) != 0)
        return NULL;
    return text + length + strspn(text + length, " ");
}

/* The user's name is ignored. */
static struct credentials decode_basic(const char *encoded)
{
    struct credentials credentials = {.is_basic = true};
    gnutls_datum_t source = {(unsigned char *)encoded, (unsigned)strlen(encoded)};
    gnutls_datum_t decoded;
    if (gnutls_base64_decode2(&source, &decoded) != 0)
        return credentials;
    struct span password = {(const char *)decoded.data, decoded.size};
    struct span user;
    credentials.given = span_split(&password, ':', &user) && password.length;
    credentials.hash = key_hash_of(password);
    gnutls_free(decoded.data);
    return credentials;
}

/* Our own headers come first, since Authorization may be meant for a proxy. */
static struct credentials credentials_of(const struct request *request)
{
    const char *authorization = request_header(request, MHD_HTTP_HEADER_AUTHORIZATION);
    const char *const secrets[] = {
        request_header(request, "X-Smolder-API-Key"),
        request_header(request, "X-Sentinel-API-Key"),
        after_prefix(authorization, "Bearer "),
    };
    for (size_t i = 0; i < ARRAY_SIZE(secrets); i++) {
        if (secrets[i] && *secrets[i])
            return (struct credentials){.given = true, .hash = key_hash_of(span_of(secrets[i]))};
    }
    const char *basic = after_prefix(authorization, "Basic ");
    return basic ? decode_basic(basic) : (struct credentials){0};
}

/* Browsers send Sec-Fetch-Site only to HTTPS and loopback, and no Origin with a plain GET. */
static struct error *check_same_site(const struct request *request)
{
    const char *site = request_header(request, "Sec-Fetch-Site");
    const char *origin = request_header(request, MHD_HTTP_HEADER_ORIGIN);
    const char *host = request_header(request, MHD_HTTP_HEADER_HOST);
    bool is_own = site ? strcmp(site, "same-origin") == 0 || strcmp(site, "none") == 0
                       : !origin || origin_is_own(origin, host);
    if (is_own)
        return NULL;
    return error_create(ERROR_PERMISSION,
                        "the %s header is \"%s\", but only this server's own page may call it "
                        "from a browser",
                        site ? "Sec-Fetch-Site" : "Origin", site ? site : origin);
}

static struct error *check_key(const key_vector *keys, const struct credentials *credentials,
                               const struct route *route, struct response *response,
                               enum role *role)
{
    const struct key *known = NULL;
    bool allowed = false;
    vector_for_each(key, keys) {
        if (credentials->given && key_hash_equal(&key->hash, &credentials->hash)) {
            known = key;
            bool suffices = !route || key->role == ROLE_ADMIN || key->role == route->role;
            /* A keys file may give one key several roles. */
            if (suffices && *role != ROLE_ADMIN)
                *role = key->role;
            allowed |= suffices;
        }
    }
    if (allowed)
        return NULL;
    if (known)
        return error_create(ERROR_PERMISSION, "the key has the role %s, but this needs %s%s",
                            role_name(known->role), role_name(route->role),
                            route->role == ROLE_ADMIN ? "" : " or admin");
    response->status = MHD_HTTP_UNAUTHORIZED;
    if (credentials->given)
        return error_create(ERROR_PERMISSION, "the key is unknown or was revoked");
    return error_create(ERROR_PERMISSION,
                        "a key is needed: send it as \"Authorization: Bearer KEY\" or as the Basic "
                        "password, or set SMOLDER_API_KEY");
}

struct error *guard_admit(struct guard *guard, struct request *request, const struct route *route,
                          struct response *response, uint64_t *caller)
{
    *caller = KEYLESS_CALLER;
    CLEANUP(vector_deinit) key_vector keys = {0};
    struct error *error = list_keys(guard, &keys);
    if (error) {
        /* The cause names our files, and we do not know who is asking. */
        log_error(error);
        return error_create(ERROR_SYSTEM, "the server cannot read its keys; its log says why");
    }
    if (!guard->asks_for_keys)
        return loopback_check_request(request_header(request, MHD_HTTP_HEADER_HOST),
                                      request_header(request, MHD_HTTP_HEADER_ORIGIN));
    if (route && route->checks_origin)
        TRY(origin_check(request_header(request, MHD_HTTP_HEADER_ORIGIN),
                         request_header(request, MHD_HTTP_HEADER_HOST)));
    if (route && route->role == ROLE_ANYONE)
        return NULL;

    struct credentials credentials = credentials_of(request);
    if (credentials.is_basic || !credentials.given)
        TRY(check_same_site(request));
    TRY(check_key(&keys, &credentials, route, response, &request->role));
    memcpy(caller, credentials.hash.bytes, sizeof(*caller));
    return NULL;
}

struct error *guard_count_upload(struct guard *guard, uint64_t caller, struct response *response)
{
    pthread_mutex_lock(&guard->lock);
    struct map_entry *entry = map_put(&guard->rates, caller);
    if (!entry->pointer)
        entry->pointer = xcalloc(1, sizeof(struct rate_limit));
    struct rate_limit *rate = entry->pointer;
    rate->per_minute = guard->uploads_per_minute;
    int64_t wait = rate_limit_take(rate, clock_monotonic());
    pthread_mutex_unlock(&guard->lock);
    if (!wait)
        return NULL;
    response->status = MHD_HTTP_TOO_MANY_REQUESTS;
    response->retry_seconds = (wait + SECOND - 1) / SECOND;
    return error_create(ERROR_TOO_LARGE,
                        "over the rate limit of %" PRId64
                        " uploads a minute (--max-uploads-per-minute)",
                        guard->uploads_per_minute);
}
