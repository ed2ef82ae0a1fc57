/*
 * Invariants:
 * - Only the leader touches the connection, the cache, the packer and the roller.
 * - A block is written in the same transaction as the first vector that needs it.
 * - Between transactions the cached dictionaries hold nothing that is not committed. They grow in
 *   place during one, so a rollback drops them all.
 */
#include "store/sqlite/writer.h"

#include "base/clock.h"
#include "base/log.h"
#include "profile/merge.h"
#include "store/sqlite/bounds.h"
#include "store/sqlite/dictionary_cache.h"
#include "store/sqlite/entries.h"
#include "store/sqlite/rollup.h"
#include "store/sqlite/schema.h"
#include "store/sqlite/span_index.h"

/* An upload that waits for its commit, or a task for its turn. It lives on its caller's stack. */
struct pending {
    const struct checked_upload *upload;
    writer_task *task;
    void *context;
    struct error *error;
    bool done;
};

typedef VECTOR(struct pending *) pending_vector;

struct writer {
    pthread_mutex_t lock; /* guards `queue`, `tasks`, `has_leader` and each `done` */
    pthread_cond_t committed;
    pending_vector queue;
    pending_vector tasks;
    bool has_leader;

    struct database database;
    struct dictionary_cache cache;
    struct packer packer;
    struct roller roller;
    struct sqlite_store_limits limits;
    char *path;
};

/* One of the upload's samples, under its key in the dictionary. */
struct keyed_sample {
    uint64_t key;
    size_t index;
};

/* What the columns of one upload share. */
struct insertion {
    const struct checked_upload *upload;
    int64_t dictionary;
    VECTOR(struct keyed_sample) samples; /* sorted by key, which may repeat */
    struct strbuf labels;
    /* Counts and CPU times reduce to the same vector, which is then stored once. */
    struct interner vectors;
    i64_vector vector_ids; /* of vector N, at N - 1 */
};

static void insertion_deinit(struct insertion *insertion)
{
    vector_deinit(&insertion->samples);
    strbuf_deinit(&insertion->labels);
    interner_deinit(&insertion->vectors);
    vector_deinit(&insertion->vector_ids);
}

static struct error *claim_receipt(struct database *database, const char *service, const char *key,
                                   int64_t time, bool *is_repeat)
{
    int64_t found = 0;
    TRY(database_get(database, &found, "SELECT 1 FROM receipts WHERE service = ? AND key = ?",
                     SQL_TEXT(service), SQL_TEXT(key)));
    *is_repeat = found;
    if (found)
        return NULL;
    return database_run(database, "INSERT INTO receipts (service, key, time) VALUES (?, ?, ?)",
                        SQL_TEXT(service), SQL_TEXT(key), SQL_INT(time));
}

static struct error *choose_dictionary(struct database *database, const char *service, int64_t time,
                                       int64_t *id)
{
    *id = 0;
    TRY(database_get(database, id,
                     "SELECT id FROM dictionaries WHERE service = ?1 AND sealed = 0"
                     " AND last_time >= ?2 AND first_time <= ?2 AND is_indexed LIMIT 1",
                     SQL_TEXT(service), SQL_INT(time)));
    if (*id)
        return database_run(database,
                            "UPDATE dictionaries SET newest = ?1 WHERE id = ?2 AND newest < ?1",
                            SQL_INT(time), SQL_INT(*id));
    int64_t first = time - time % DICTIONARY_PERIOD;
    int64_t last = first;
    value_add(&last, DICTIONARY_PERIOD - 1);
    TRY(database_run(database,
                     "INSERT INTO dictionaries"
                     " (service, first_time, last_time, sealed, newest, is_indexed)"
                     " VALUES (?, ?, ?, 0, ?, 1)",
                     SQL_TEXT(service), SQL_INT(first), SQL_INT(last), SQL_INT(time)));
    *id = database_last_id(database);
    return NULL;
}

static bool sample_is_zero(const struct profile *profile, size_t sample)
{
    for (size_t i = 0; i < profile->types.count; i++) {
        if (profile_values(profile, sample)[i])
            return false;
    }
    return true;
}

static int compare_keys(const void *left, const void *right)
{
    const struct keyed_sample *a = left;
    const struct keyed_sample *b = right;
    return a->key != b->key ? COMPARE(a->key, b->key) : COMPARE(a->index, b->index);
}

static void key_samples(struct insertion *insertion, struct dictionary *dictionary)
{
    const struct profile *profile = insertion->upload->profile;
    CLEANUP(profile_copier_deinit)
    struct profile_copier copier = profile_copier_init(&dictionary->tables, profile);
    CLEANUP(vector_deinit) u32_vector stacks = {0};
    for (size_t i = 0; i < profile->samples.count; i++) {
        if (!sample_is_zero(profile, i))
            vector_push(&stacks, profile->samples.items[i].stack);
    }
    profile_copy_frames(&copier, &stacks);
    for (size_t i = 0; i < profile->samples.count; i++) {
        if (sample_is_zero(profile, i))
            continue;
        struct sample sample = profile_copy_sample(&copier, profile->samples.items[i]);
        uint64_t key = entry_key(sample.labels, dictionary_number_stack(dictionary, sample.stack));
        vector_push(&insertion->samples, (struct keyed_sample){key, i});
    }
    vector_sort(&insertion->samples, compare_keys);
}

static struct error *seal_dictionary(struct database *database, int64_t id)
{
    return database_run(database, "UPDATE dictionaries SET sealed = 1 WHERE id = ?", SQL_INT(id));
}

/* Borrows the service's dictionary for that time. A damaged one gives way to a new one. */
static struct error *open_dictionary(struct writer *writer, const char *service, int64_t time,
                                     struct cached_dictionary **cached)
{
    struct database *database = &writer->database;
    int64_t id = 0;
    TRY(choose_dictionary(database, service, time, &id));
    struct error *error = dictionary_borrow(&writer->cache, database, id, cached);
    if (!error_is_damage(error))
        return error;
    log_error(error_wrap(error, "starting a new dictionary for the service \"%s\"", service));
    TRY(seal_dictionary(database, id));
    TRY(choose_dictionary(database, service, time, &id));
    return dictionary_borrow(&writer->cache, database, id, cached);
}

/* Keys the samples, and stores what that added to the dictionary. */
static struct error *extend_dictionary(struct writer *writer, const char *service,
                                       struct insertion *insertion)
{
    struct database *database = &writer->database;
    CLEANUP(dictionary_returnp) struct cached_dictionary *cached = NULL;
    TRY(open_dictionary(writer, service, insertion->upload->time, &cached));
    insertion->dictionary = cached->id;
    struct dictionary_extent before = dictionary_extent(&cached->dictionary);
    key_samples(insertion, &cached->dictionary);
    TRY(dictionary_store_growth(cached, before, database, &writer->packer));
    if (dictionary_size(&cached->dictionary) <= writer->limits.dictionary)
        return NULL;
    return seal_dictionary(database, cached->id);
}

static struct error *choose_series(struct database *database, const struct column *column,
                                   struct span labels, int64_t *id)
{
    *id = 0;
    TRY(database_get(database, id,
                     "SELECT id FROM series WHERE type = ? AND unit = ? AND labels = ?",
                     SQL_TEXT(column->type), SQL_TEXT(column->unit), SQL_BLOB(labels)));
    if (*id)
        return NULL;
    TRY(database_run(database, "INSERT INTO series (type, unit, labels) VALUES (?, ?, ?)",
                     SQL_TEXT(column->type), SQL_TEXT(column->unit), SQL_BLOB(labels)));
    *id = database_last_id(database);
    return NULL;
}

/* Returns their total. */
static int64_t gather_entries(const struct insertion *insertion, const struct column *column,
                              entry_vector *entries)
{
    int64_t total = 0;
    vector_for_each(sample, &insertion->samples) {
        const int64_t *values = profile_values(insertion->upload->profile, sample->index);
        int64_t value = value_multiply(values[column->source], column->factor);
        if (entries->count && vector_last(entries).key == sample->key)
            value_add(&vector_last(entries).value, value);
        else if (value)
            vector_push(entries, (struct entry){sample->key, value});
        value_add(&total, value);
    }
    return total;
}

static struct error *insert_vector(struct writer *writer, struct insertion *insertion,
                                   const entry_vector *entries, int64_t *id)
{
    CLEANUP(strbuf_deinit) struct strbuf plain = {0};
    entries_encode(entries, &plain);
    uint32_t number = interner_add(&insertion->vectors, strbuf_span(&plain));
    if (number > insertion->vector_ids.count) {
        struct span packed;
        TRY(packer_pack(&writer->packer, strbuf_span(&plain), &packed));
        TRY(database_run(&writer->database, "INSERT INTO vectors (data) VALUES (?)",
                         SQL_BLOB(packed)));
        vector_push(&insertion->vector_ids, database_last_id(&writer->database));
    }
    *id = insertion->vector_ids.items[number - 1];
    return NULL;
}

static struct error *insert_column(struct writer *writer, struct insertion *insertion,
                                   const struct column *column)
{
    const struct checked_upload *upload = insertion->upload;
    CLEANUP(vector_deinit) entry_vector entries = {0};
    int64_t total = gather_entries(insertion, column, &entries);
    int64_t scale = entries_reduce(&entries);
    int64_t vector = 0;
    int64_t series = 0;
    TRY(insert_vector(writer, insertion, &entries, &vector));
    TRY(choose_series(&writer->database, column, strbuf_span(&insertion->labels), &series));
    TRY(roller_note_profile(&writer->roller, &writer->database, series, upload->time));
    return database_run(&writer->database,
                        "INSERT INTO profiles"
                        " (series, time, vector, dictionary, scale, total, duration, period)"
                        " VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                        SQL_INT(series), SQL_INT(upload->time), SQL_INT(vector),
                        SQL_INT(insertion->dictionary), SQL_INT(scale), SQL_INT(total),
                        SQL_INT(MAX(upload->profile->duration, 0)), SQL_INT(column->period));
}

static struct error *insert_upload(struct writer *writer, const struct checked_upload *upload)
{
    const char *service =
        series_label_value(upload->labels.items, upload->labels.count, LABEL_SERVICE);
    bool is_repeat = false;
    if (upload->idempotency_key)
        TRY(claim_receipt(&writer->database, service, upload->idempotency_key, upload->time,
                          &is_repeat));
    if (is_repeat)
        return NULL;
    CLEANUP(insertion_deinit) struct insertion insertion = {.upload = upload};
    blob_add_labels(&insertion.labels, &upload->labels);
    TRY(extend_dictionary(writer, service, &insertion));
    vector_for_each(column, &upload->columns)
        TRY(insert_column(writer, &insertion, column));
    return span_index_add(&writer->database, upload->profile, upload->time, insertion.dictionary);
}

/* A refusal goes to the upload alone, and costs the others nothing. */
static struct error *insert_pending(struct writer *writer, struct pending *pending)
{
    struct database *database = &writer->database;
    struct error *error = bounds_admit(database, &writer->limits, pending->upload);
    if (error && error->kind == ERROR_SYSTEM)
        return error;
    pending->error = error;
    if (error)
        return NULL;
    int64_t size = 0;
    TRY(bounds_measure(database, &writer->limits, &size));
    for (const struct checked_upload *upload = pending->upload; upload; upload = upload->next)
        TRY(insert_upload(writer, upload));
    return bounds_check_growth(database, &writer->limits, size);
}

/* Sets errors only for the uploads that it refuses, and only if it succeeds. */
static struct error *transact(struct writer *writer, struct pending **group, size_t count)
{
    TRY(bounds_check_disk(writer->path));
    struct error *error = database_script(&writer->database, "BEGIN IMMEDIATE");
    for (size_t i = 0; i < count && !error; i++)
        error = insert_pending(writer, group[i]);
    if (!error)
        error = database_script(&writer->database, "COMMIT");
    if (error) {
        database_roll_back(&writer->database);
        dictionary_cache_clear(&writer->cache);
        for (size_t i = 0; i < count; i++)
            error_destroy(MOVE(group[i]->error));
    }
    return error;
}

static void write_group(struct writer *writer, const pending_vector *group)
{
    /* Upkeep meets the same fault, and reports it. */
    error_destroy(bounds_make_room(&writer->database, &writer->limits));
    /* When they fail together, one may be to blame, so each gets a try of its own. */
    CLEANUP(error_destroyp)
    struct error *shared = group->count > 1 ? transact(writer, group->items, group->count) : NULL;
    bool alone = group->count == 1 || shared;
    vector_for_each(pending, group) {
        struct error *error = alone ? transact(writer, pending, 1) : NULL;
        (*pending)->error =
            error_wrap(error ? error : (*pending)->error, "cannot store the profile");
    }
}

static void roll_up(struct writer *writer)
{
    int64_t horizon = 0;
    /* Not knowing it only wastes work. */
    error_destroy(bounds_find_horizon(&writer->database, &writer->limits, &horizon));
    roller_run(&writer->roller, &writer->database, &writer->cache, &writer->packer, horizon);
}

/* Called with the lock, which it gives up while it writes. */
static void lead(struct writer *writer)
{
    CLEANUP(vector_deinit) pending_vector group = writer->queue;
    CLEANUP(vector_deinit) pending_vector tasks = writer->tasks;
    writer->queue = writer->tasks = (pending_vector){0};
    writer->has_leader = true;
    pthread_mutex_unlock(&writer->lock);
    if (group.count)
        write_group(writer, &group);
    roll_up(writer);
    vector_for_each(pending, &tasks)
        (*pending)->error = (*pending)->task(&writer->database, (*pending)->context);
    pthread_mutex_lock(&writer->lock);
    vector_for_each(pending, &group)
        (*pending)->done = true;
    vector_for_each(pending, &tasks)
        (*pending)->done = true;
    writer->has_leader = false;
    pthread_cond_broadcast(&writer->committed);
}

static struct error *submit(struct writer *writer, pending_vector *queue, struct pending *pending)
{
    pthread_mutex_lock(&writer->lock);
    vector_push(queue, pending);
    while (!pending->done) {
        if (writer->has_leader)
            pthread_cond_wait(&writer->committed, &writer->lock);
        else
            lead(writer);
    }
    pthread_mutex_unlock(&writer->lock);
    return pending->error;
}

struct error *writer_add(struct writer *writer, const struct checked_upload *upload)
{
    return submit(writer, &writer->queue, &(struct pending){.upload = upload});
}

struct error *writer_run(struct writer *writer, writer_task *task, void *context)
{
    return submit(writer, &writer->tasks, &(struct pending){.task = task, .context = context});
}

struct error *writer_create(const char *path, struct sqlite_store_limits limits,
                            struct writer **writer)
{
    struct writer *created = xcalloc(1, sizeof(*created));
    pthread_mutex_init(&created->lock, NULL);
    pthread_cond_init(&created->committed, NULL);
    dictionary_cache_init(&created->cache, limits.cache);
    created->path = xstrdup(path);
    created->limits = limits;
    /* A dictionary can only be dropped whole, so it must be a small part of the store. */
    if (limits.disk)
        created->limits.dictionary = MIN(limits.dictionary, (size_t)limits.disk / 4);
    struct error *error = database_open(path, true, &created->database);
    if (!error)
        error = schema_prepare(&created->database);
    if (!error)
        error = database_limit_log(&created->database, bounds_log_size(&limits));
    if (error)
        writer_destroy(created);
    else
        *writer = created;
    return error;
}

void writer_destroy(struct writer *writer)
{
    if (!writer)
        return;
    database_close(&writer->database);
    dictionary_cache_deinit(&writer->cache);
    packer_deinit(&writer->packer);
    roller_deinit(&writer->roller);
    pthread_cond_destroy(&writer->committed);
    pthread_mutex_destroy(&writer->lock);
    free(writer->path);
    free(writer);
}
