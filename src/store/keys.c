#include "store/keys.h"

#include <gnutls/crypto.h>
#include <gnutls/gnutls.h>

#include "base/clock.h"
#include "base/text.h"

/* Lets people and scanners tell a leaked key for what it is. */
#define SECRET_PREFIX "smolder_"

enum {
    SECRET_BYTES = 24,
    NAME_SUFFIX_BYTES = 4,
};

struct key_hash key_hash_of(struct span secret)
{
    struct key_hash hash;
    /* Only a broken library fails, and going on would make all keys equal. */
    if (gnutls_hash_fast(GNUTLS_DIG_SHA256, secret.data, secret.length, hash.bytes) != 0)
        abort();
    return hash;
}

bool key_hash_equal(const struct key_hash *a, const struct key_hash *b)
{
    return gnutls_memcmp(a->bytes, b->bytes, sizeof(a->bytes)) == 0;
}

static void add_hex(struct strbuf *out, const uint8_t *bytes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        strbuf_printf(out, "%02x", bytes[i]);
}

static struct error *set_name(struct key *key, const char *name)
{
    CLEANUP(strbuf_deinit) struct strbuf text = {0};
    if (name) {
        text_add_printable(&text, span_of(name));
    } else {
        strbuf_printf(&text, "%s-", role_name(key->role));
        add_hex(&text, key->hash.bytes, NAME_SUFFIX_BYTES);
    }
    if (!text.length || text.length > KEY_MAX_NAME || (name && strcmp(name, text.data) != 0))
        return error_create(ERROR_USAGE, "a key's name must be 1 to %d bytes of printable text",
                            KEY_MAX_NAME);
    memcpy(key->name, text.data, text.length + 1);
    return NULL;
}

struct error *key_store_create_key(struct key_store *store, enum role role, const char *name,
                                   struct key *key, struct strbuf *secret)
{
    uint8_t random[SECRET_BYTES];
    int failure = gnutls_rnd(GNUTLS_RND_KEY, random, sizeof(random));
    if (failure)
        return error_create(ERROR_SYSTEM, "cannot make a key: %s", gnutls_strerror(failure));
    CLEANUP(strbuf_deinit) struct strbuf text = {0};
    strbuf_add_text(&text, SECRET_PREFIX);
    add_hex(&text, random, sizeof(random));

    struct key made = {.role = role, .hash = key_hash_of(strbuf_span(&text))};
    made.created = clock_wall();
    TRY(set_name(&made, name));
    TRY(store->operations->add(store, &made));
    *key = made;
    strbuf_add_span(secret, strbuf_span(&text));
    return NULL;
}

struct error *key_store_list(struct key_store *store, key_vector *keys)
{
    return store->operations->list(store, keys);
}

struct error *key_store_revoke(struct key_store *store, const char *name)
{
    return store->operations->revoke(store, name);
}

void key_store_close(struct key_store *store)
{
    store->operations->close(store);
}
