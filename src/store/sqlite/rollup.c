#include "store/sqlite/rollup.h"

#include "base/log.h"
#include "store/columns.h"
#include "store/span_ids.h"
#include "store/sqlite/parts.h"
#include "store/totals.h"

enum {
    FAN_OUT = 8, /* each span is this many of the next shorter */
    MIN_PARTS_SAVED = FAN_OUT - 1,
    UPLOADS_PER_PASS = 16,
    /* Uploads in order leave a seventh of this to do; the rest is for catching up. */
    PARTS_PER_PASS = 128,
    MAX_TRACKED_SERIES = 1 << 18,
};

/* About 74 seconds. */
#define SHORTEST_SPAN (DICTIONARY_PERIOD / FAN_OUT / FAN_OUT / FAN_OUT / FAN_OUT / FAN_OUT)

/* One series' turn. */
struct pass {
    struct database *database;
    struct dictionary_cache *cache;
    struct packer *packer;
    struct due_series series;
    int64_t horizon;
    size_t parts_read;
};

/* A roll-up before it is stored. */
struct draft {
    struct part part;
    entry_vector entries;
};

typedef VECTOR(struct draft) draft_vector;

static void drafts_deinit(draft_vector *drafts)
{
    vector_for_each(draft, drafts)
        vector_deinit(&draft->entries);
    vector_deinit(drafts);
}

void roller_deinit(struct roller *roller)
{
    map_deinit(&roller->uploads);
    vector_deinit(&roller->due);
}

static int64_t span_start(int64_t time, int64_t length)
{
    return time - time % length;
}

struct error *roller_note_profile(struct roller *roller, struct database *database, int64_t series,
                                  int64_t time)
{
    /* Series come and go. One that is forgotten is merely due early. */
    if (roller->uploads.count >= MAX_TRACKED_SERIES)
        map_deinit(&roller->uploads);
    if (map_put(&roller->uploads, (uint64_t)series)->value++ % UPLOADS_PER_PASS == 0)
        vector_push(&roller->due, (struct due_series){series, time});
    for (int64_t length = SHORTEST_SPAN; length <= DICTIONARY_PERIOD; length *= FAN_OUT)
        TRY(database_run(
            database, "DELETE FROM rollups WHERE series = ? AND first_time = ? AND last_time >= ?",
            SQL_INT(series), SQL_INT(span_start(time, length)), SQL_INT(time)));
    return NULL;
}

/* Returns false if a sum leaves the range: a level's mean could not be had from it. */
static bool add_exactly(struct totals *sums, uint64_t key, int64_t value, int64_t scale)
{
    int64_t *sum = &totals_at(sums, key)->whole;
    return !__builtin_mul_overflow(value, scale, &value) &&
           !__builtin_add_overflow(*sum, value, sum);
}

/* Joins the sums that differ only in their ids. That may add label sets to the dictionary. */
static struct error *drop_ids(struct pass *pass, struct part *part, struct totals *sums,
                              bool *is_exact)
{
    CLEANUP(dictionary_returnp) struct cached_dictionary *cached = NULL;
    TRY(dictionary_borrow(pass->cache, pass->database, part->dictionary, &cached));
    struct profile *tables = &cached->dictionary.tables;
    struct dictionary_extent before = dictionary_extent(&cached->dictionary);
    CLEANUP(totals_deinit) struct totals whole = *sums;
    *sums = (struct totals){0};
    uint32_t label_set = 0;
    uint32_t stripped = 0;
    vector_for_each(sum, &whole.list) {
        if (entry_key_labels(sum->key) != label_set) {
            label_set = entry_key_labels(sum->key);
            if (label_set > before.label_sets) {
                *is_exact = false;
                break;
            }
            stripped = labels_without_ids(tables, tables, label_set);
            part->lacks_ids |= stripped != label_set;
        }
        *is_exact &=
            add_exactly(sums, entry_key(stripped, entry_key_stack(sum->key)), sum->whole, 1);
    }
    return dictionary_store_growth(cached, before, pass->database, pass->packer);
}

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left;
    const struct entry *b = right;
    return COMPARE(a->key, b->key);
}

/* Sums those of the parts that belong to the draft's dictionary. */
static struct error *fill_draft(struct pass *pass, const struct part *parts, size_t count,
                                struct draft *draft, bool *is_exact)
{
    CLEANUP(totals_deinit) struct totals sums = {0};
    CLEANUP(vector_deinit) entry_vector entries = {0};
    bool has_labels = false;
    for (const struct part *part = parts; part < parts + count; part++) {
        if (part->dictionary != draft->part.dictionary)
            continue;
        digest_add(&draft->part.digest, &part->digest);
        draft->part.lacks_ids |= part->lacks_ids;
        TRY(part_read(pass->database, pass->packer, part, &entries));
        vector_for_each(entry, &entries) {
            *is_exact &= add_exactly(&sums, entry->key, entry->value, part->scale);
            has_labels |= entry_key_labels(entry->key) != 0;
        }
    }
    if (has_labels)
        TRY(drop_ids(pass, &draft->part, &sums, is_exact));
    vector_for_each(sum, &sums.list) {
        if (sum->whole)
            vector_push(&draft->entries, (struct entry){sum->key, sum->whole});
    }
    vector_sort(&draft->entries, compare_entries);
    draft->part.scale = entries_reduce(&draft->entries);
    return NULL;
}

static struct error *store_draft(struct pass *pass, int64_t first, int64_t last,
                                 struct draft *draft)
{
    CLEANUP(strbuf_deinit) struct strbuf plain = {0};
    entries_encode(&draft->entries, &plain);
    struct span packed;
    TRY(packer_pack(pass->packer, strbuf_span(&plain), &packed));
    struct part *part = &draft->part;
    const struct digest *digest = &part->digest;
    TRY(database_run(pass->database,
                     "INSERT INTO rollups (series, first_time, last_time, lacks_ids, dictionary,"
                     " scale, profiles, total, duration, period, first_seen, last_seen, end_time,"
                     " data) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                     SQL_INT(pass->series.id), SQL_INT(first), SQL_INT(last),
                     SQL_INT(part->lacks_ids), SQL_INT(part->dictionary), SQL_INT(part->scale),
                     SQL_INT(digest->profiles), SQL_INT(digest->total), SQL_INT(digest->duration),
                     SQL_INT(digest->period), SQL_INT(digest->first_seen),
                     SQL_INT(digest->last_seen), SQL_INT(digest->end), SQL_BLOB(packed)));
    part->id = database_last_id(pass->database);
    return NULL;
}

/* An empty draft for each dictionary among the parts. */
static void start_drafts(const struct part *parts, size_t count, draft_vector *drafts)
{
    CLEANUP(map_deinit) struct map seen = {0};
    for (const struct part *part = parts; part < parts + count; part++) {
        if (!map_put(&seen, (uint64_t)part->dictionary)->value++)
            vector_push(drafts, (struct draft){
                                    .part = {.dictionary = part->dictionary, .is_rollup = true}});
    }
}

/* Appends to `coarser` the roll-ups of a span's parts; or the parts, if it is not rolled up. */
static struct error *roll_span(struct pass *pass, int64_t length, const struct part *parts,
                               size_t count, part_vector *coarser)
{
    CLEANUP(drafts_deinit) draft_vector drafts = {0};
    start_drafts(parts, count, &drafts);
    int64_t first = span_start(parts->digest.first_seen, length);
    /* The next upload would likely drop this one's roll-up again. */
    bool is_filling = first == span_start(pass->series.time, length);
    bool rolls = count - drafts.count >= MIN_PARTS_SAVED && pass->parts_read < PARTS_PER_PASS &&
                 first >= pass->horizon && !is_filling && first <= INT64_MAX - length;
    if (rolls)
        pass->parts_read += count;
    bool lacks_ids = false;
    for (size_t i = 0; rolls && i < drafts.count; i++) {
        CLEANUP(error_destroyp)
        struct error *error = fill_draft(pass, parts, count, &drafts.items[i], &rolls);
        /* Damage is for the queries that meet it to report. It must not stop the other spans. */
        if (error_is_damage(error))
            rolls = false;
        else if (error)
            return MOVE(error);
        lacks_ids |= drafts.items[i].part.lacks_ids;
    }
    if (!rolls) {
        vector_append(coarser, parts, count);
        return NULL;
    }
    vector_for_each(draft, &drafts) {
        draft->part.lacks_ids = lacks_ids; /* a query takes all of a span's roll-ups, or none */
        TRY(store_draft(pass, first, first + length - 1, draft));
        vector_push(coarser, draft->part);
    }
    return NULL;
}

/* Replaces the parts with what they are once the spans of this length are rolled up. */
static struct error *roll_spans(struct pass *pass, int64_t length, part_vector *parts)
{
    CLEANUP(vector_deinit) part_vector finer = *parts;
    *parts = (part_vector){0};
    const struct part *items = finer.items;
    for (size_t first = 0, end = 0; first < finer.count; first = end) {
        int64_t span = items[first].digest.first_seen / length;
        while (end < finer.count && items[end].digest.first_seen / length == span)
            end++;
        TRY(roll_span(pass, length, items + first, end - first, parts));
    }
    return NULL;
}

static struct error *roll_series(struct pass *pass)
{
    TRY(database_script(pass->database, "BEGIN IMMEDIATE"));
    CLEANUP(vector_deinit) part_vector parts = {0};
    struct part_range all = {.series = pass->series.id, .to = INT64_MAX};
    TRY(parts_select(pass->database, all, &parts));
    for (int64_t length = SHORTEST_SPAN; length <= DICTIONARY_PERIOD; length *= FAN_OUT)
        TRY(roll_spans(pass, length, &parts));
    return database_script(pass->database, "COMMIT");
}

void roller_run(struct roller *roller, struct database *database, struct dictionary_cache *cache,
                struct packer *packer, int64_t horizon)
{
    /* One large request can make a series due many times over. Its latest note is the one. */
    CLEANUP(map_deinit) struct map done = {0};
    while (roller->due.count) {
        const struct due_series *series = &roller->due.items[--roller->due.count];
        if (map_put(&done, (uint64_t)series->id)->value++)
            continue;
        struct pass pass = {database, cache, packer, *series, horizon};
        CLEANUP(error_destroyp) struct error *error = roll_series(&pass);
        if (error) {
            database_roll_back(database);
            dictionary_cache_clear(cache);
            log_message("cannot roll up a series: %s", error->message);
        }
    }
}
