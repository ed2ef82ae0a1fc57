/*
 * Where keys are kept, by their hashes alone. Unlike a store of profiles, it may be used by many
 * processes at once, so keys come and go while a server runs. Thread-safe.
 */
#pragma once

#include "base/error.h"
#include "base/strbuf.h"
#include "base/vector.h"
#include "store/role.h"

enum {
    KEY_MAX_NAME = 64, /* bytes */
    KEYS_MAX = 1000,
};

struct key_hash {
    uint8_t bytes[32];
};

struct key {
    char name[KEY_MAX_NAME + 1];
    enum role role;
    struct key_hash hash;
    int64_t created;
};

typedef VECTOR(struct key) key_vector;

/* SHA-256. A key is random, so a salt or a slow hash would add nothing. */
struct key_hash key_hash_of(struct span secret);
/* Takes the same time wherever they differ. */
bool key_hash_equal(const struct key_hash *a, const struct key_hash *b);

struct key_store {
    const struct key_store_operations *operations;
};

/* What a kind of store implements. `add` refuses a name in use, and more than KEYS_MAX keys. */
struct key_store_operations {
    struct error *(*add)(struct key_store *store, const struct key *key);
    struct error *(*list)(struct key_store *store, key_vector *keys);
    struct error *(*revoke)(struct key_store *store, const char *name);
    void (*close)(struct key_store *store);
};

/* Makes a key, and appends its secret, which is kept nowhere. A NULL `name` makes one up. */
MUST_USE struct error *key_store_create_key(struct key_store *store, enum role role,
                                            const char *name, struct key *key,
                                            struct strbuf *secret);
/* Appends the keys as they are now, oldest first. */
MUST_USE struct error *key_store_list(struct key_store *store, key_vector *keys);
/* An unknown name is ERROR_NOT_FOUND. */
MUST_USE struct error *key_store_revoke(struct key_store *store, const char *name);

void key_store_close(struct key_store *store);
DEFINE_POINTER_CLEANUP(struct key_store, key_store_close)
