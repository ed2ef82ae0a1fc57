#include "store/sqlite/reader.h"

#include "analysis/filter.h"
#include "base/units.h"
#include "profile/merge.h"
#include "store/backend.h"
#include "store/levels.h"
#include "store/span_ids.h"
#include "store/sqlite/dictionary_cache.h"
#include "store/sqlite/entries.h"
#include "store/sqlite/parts.h"
#include "store/sqlite/span_index.h"
#include "store/totals.h"

enum {
    READER_COUNT = 4
};

struct reader {
    struct readers *pool;
    struct database database; /* opened at its first use */
    bool busy;
};

struct readers {
    pthread_mutex_t lock; /* guards `pauses` and each `busy` */
    pthread_cond_t released;
    int pauses;
    struct reader readers[READER_COUNT];
    struct dictionary_cache cache;
    char *path;
};

/* One part's share of a merge: its values, divided by `divisor`, times `weight`. */
struct term {
    struct part part;
    size_t series; /* its index in the list */
    int64_t divisor;
    double weight;
};

/* What a query selects. */
struct selection {
    struct series_list *list;
    int64_t step; /* 0 if no points are wanted */
    bool wants_terms;
    VECTOR(struct term) terms;
    struct digest digest; /* of the terms */
};

struct readers *readers_create(const char *path, size_t cache_limit)
{
    struct readers *readers = xcalloc(1, sizeof(*readers));
    pthread_mutex_init(&readers->lock, NULL);
    pthread_cond_init(&readers->released, NULL);
    for (size_t i = 0; i < READER_COUNT; i++)
        readers->readers[i].pool = readers;
    dictionary_cache_init(&readers->cache, cache_limit);
    readers->path = xstrdup(path);
    return readers;
}

void readers_destroy(struct readers *readers)
{
    if (!readers)
        return;
    for (size_t i = 0; i < READER_COUNT; i++)
        database_close(&readers->readers[i].database);
    dictionary_cache_deinit(&readers->cache);
    pthread_cond_destroy(&readers->released);
    pthread_mutex_destroy(&readers->lock);
    free(readers->path);
    free(readers);
}

void readers_pause(struct readers *readers)
{
    pthread_mutex_lock(&readers->lock);
    readers->pauses++;
    for (size_t i = 0; i < READER_COUNT; i++) {
        while (readers->readers[i].busy)
            pthread_cond_wait(&readers->released, &readers->lock);
    }
    pthread_mutex_unlock(&readers->lock);
}

void readers_resume(struct readers *readers)
{
    pthread_mutex_lock(&readers->lock);
    readers->pauses--;
    pthread_cond_broadcast(&readers->released);
    pthread_mutex_unlock(&readers->lock);
}

static struct reader *reader_claim(struct readers *readers)
{
    pthread_mutex_lock(&readers->lock);
    for (;;) {
        for (size_t i = 0; i < READER_COUNT && !readers->pauses; i++) {
            if (!readers->readers[i].busy) {
                readers->readers[i].busy = true;
                pthread_mutex_unlock(&readers->lock);
                return &readers->readers[i];
            }
        }
        pthread_cond_wait(&readers->released, &readers->lock);
    }
}

/* Takes the snapshot, which lasts until the reader is released. */
static struct error *reader_begin(struct reader *reader)
{
    if (!reader->database.handle)
        TRY(database_open(reader->pool->path, false, &reader->database));
    return database_script(&reader->database, "BEGIN");
}

static void reader_release(struct reader *reader)
{
    if (reader->database.handle)
        database_roll_back(&reader->database);
    pthread_mutex_lock(&reader->pool->lock);
    reader->busy = false;
    pthread_cond_broadcast(&reader->pool->released);
    pthread_mutex_unlock(&reader->pool->lock);
}
DEFINE_POINTER_CLEANUP(struct reader, reader_release)

/* They are of the series that was listed last. */
static void add_terms(const part_vector *parts, struct selection *selection)
{
    vector_for_each(part, parts) {
        digest_add(&selection->digest, &part->digest);
        vector_push(&selection->terms, (struct term){*part, selection->list->series.count - 1});
    }
}

static struct error *select_series(struct reader *reader, const struct store_query *query,
                                   struct selection *selection)
{
    struct database *database = &reader->database;
    CLEANUP(vector_deinit) found_vector found = {0};
    if (query->ids.count)
        TRY(span_index_find(database, &reader->pool->cache, query, &found));
    int64_t origin = store_query_origin(query, selection->step);
    CLEANUP(vector_deinit) series_label_vector labels = {0};
    CLEANUP(rows_deinit) struct rows rows = {0};
    if (query->type)
        database_select(database, &rows, "SELECT id, labels, type, unit FROM series WHERE type = ?",
                        SQL_TEXT(query->type));
    else
        database_select_values(database, "SELECT id, labels, type, unit FROM series", NULL, &rows);
    while (rows_next(&rows)) {
        TRY(blob_read_labels(rows_bytes(&rows, 1), &labels));
        bool matches = false;
        TRY(store_query_match(query, labels.items, labels.count, &matches));
        if (!matches)
            continue;
        struct part_range range = {rows_int(&rows, 0),
                                   query->from,
                                   query->to,
                                   selection->step,
                                   origin,
                                   .needs_ids = selection->wants_terms && !query->drops_ids};
        CLEANUP(vector_deinit) part_vector parts = {0};
        if (query->ids.count)
            found_parts_of(&found, range.series, &parts);
        else
            TRY(parts_select(database, range, &parts));
        if (!parts.count)
            continue;
        CLEANUP(vector_deinit) digest_vector digests = {0};
        vector_for_each(part, &parts)
            vector_push(&digests, part->digest);
        struct series_name name = {&labels, rows_bytes(&rows, 2), rows_bytes(&rows, 3)};
        series_list_add(selection->list, name, &digests, origin, selection->step);
        if (selection->wants_terms)
            add_terms(&parts, selection);
    }
    return rows_check(&rows);
}

struct error *readers_list(struct readers *readers, const struct store_query *query, int64_t step,
                           struct series_list *list)
{
    CLEANUP(reader_releasep) struct reader *reader = reader_claim(readers);
    TRY(reader_begin(reader));
    return select_series(reader, query, &(struct selection){.list = list, .step = step});
}

struct error *readers_outline(struct readers *readers, struct store_outline *outline)
{
    CLEANUP(reader_releasep) struct reader *reader = reader_claim(readers);
    TRY(reader_begin(reader));
    int64_t last = -1;
    TRY(database_run_values(&reader->database, "SELECT time FROM profiles ORDER BY time LIMIT 1",
                            NULL, &outline->first_seen));
    TRY(database_run_values(&reader->database,
                            "SELECT time FROM profiles ORDER BY time DESC LIMIT 1", NULL, &last));
    outline->has_profiles = last >= 0;
    outline->last_seen = MAX(last, 0);
    return NULL;
}

static struct error *check_size(const struct store_query *query, const struct totals *totals)
{
    if (query->drops_ids || totals->list.count <= STORE_MAX_SAMPLES_WITH_IDS)
        return NULL;
    return error_create(ERROR_TOO_LARGE,
                        "with trace and span ids that is more than the limit of %s distinct "
                        "samples; narrow the range or the selector, or choose a trace or a span. "
                        "spans by name has no limit, nor has an export with drop_ids",
                        format_count(STORE_MAX_SAMPLES_WITH_IDS).text);
}

typedef VECTOR(bool) flag_vector;

/* By label set of the dictionary: whether the query leaves it out. */
static struct error *find_unwanted(struct reader *reader, int64_t dictionary,
                                   const struct store_query *query, flag_vector *unwanted)
{
    CLEANUP(dictionary_returnp) struct cached_dictionary *cached = NULL;
    TRY(dictionary_borrow(&reader->pool->cache, &reader->database, dictionary, &cached));
    const struct profile *tables = &cached->dictionary.tables;
    for (uint32_t id = 0; id < interner_count(&tables->label_sets); id++) {
        bool matches = !query->ids.count || labels_have_id(tables, id, &query->ids);
        if (matches && query->where && !query->drops_ids)
            TRY(filter_match_labels(query->where, tables, profile_labels(tables, id), &matches));
        vector_push(unwanted, !matches);
    }
    return NULL;
}

/* Sums terms of one dictionary, under its keys. */
static struct error *sum_terms(struct reader *reader, const struct store_query *query,
                               const struct term *terms, size_t count, struct totals *totals)
{
    CLEANUP(vector_deinit) flag_vector unwanted = {0};
    if (query->ids.count || (query->where && !query->drops_ids))
        TRY(find_unwanted(reader, terms->part.dictionary, query, &unwanted));
    CLEANUP(packer_deinit) struct packer packer = {0};
    CLEANUP(vector_deinit) entry_vector entries = {0};
    for (const struct term *term = terms; term < terms + count; term++) {
        TRY(part_read(&reader->database, &packer, &term->part, &entries));
        vector_for_each(entry, &entries) {
            uint32_t labels = entry_key_labels(entry->key);
            if (labels >= unwanted.count || !unwanted.items[labels])
                total_add(totals_at(totals, entry->key),
                          value_multiply(entry->value, term->part.scale), term->divisor,
                          term->weight);
        }
        TRY(check_size(query, totals));
    }
    return NULL;
}

/*
 * Adds terms of one dictionary to `merged`, under the ids that their stacks and labels get in
 * `result`. Summing comes first, so each stack is translated once and the dictionary is held
 * briefly.
 */
static struct error *merge_terms(struct reader *reader, const struct term *terms, size_t count,
                                 const struct store_query *query, struct totals *merged,
                                 struct profile *result)
{
    bool drops_ids = query->drops_ids;
    CLEANUP(totals_deinit) struct totals sums = {0};
    TRY(sum_terms(reader, query, terms, count, &sums));
    CLEANUP(dictionary_returnp) struct cached_dictionary *cached = NULL;
    TRY(dictionary_borrow(&reader->pool->cache, &reader->database, terms->part.dictionary,
                          &cached));
    const struct dictionary *dictionary = &cached->dictionary;
    struct dictionary_extent extent = dictionary_extent(dictionary);
    CLEANUP(profile_copier_deinit)
    struct profile_copier copier = profile_copier_init(result, &dictionary->tables);
    CLEANUP(map_deinit) struct map stripped = {0}; /* label sets: the result's id, plus one */
    vector_for_each(sum, &sums.list) {
        uint32_t number = entry_key_stack(sum->key);
        uint32_t label_set = entry_key_labels(sum->key);
        if (number > extent.stacks || label_set > extent.label_sets)
            return error_damaged("a vector refers to something that its dictionary lacks");
        struct sample sample = {dictionary_stack_node(dictionary, number),
                                drops_ids ? 0 : label_set, 0};
        sample = profile_copy_sample(&copier, sample);
        if (drops_ids && label_set) {
            struct map_entry *known = map_put(&stripped, label_set);
            if (!known->value)
                known->value = labels_without_ids(result, &dictionary->tables, label_set) + 1;
            sample.labels = (uint32_t)known->value - 1;
        }
        struct total *total = totals_at(merged, entry_key(sample.labels, sample.stack));
        value_add(&total->whole, sum->whole);
        total->fraction += sum->fraction;
    }
    return check_size(query, merged);
}

static int compare_terms(const void *left, const void *right)
{
    const struct part *a = &((const struct term *)left)->part;
    const struct part *b = &((const struct term *)right)->part;
    if (a->dictionary != b->dictionary)
        return COMPARE(a->dictionary, b->dictionary);
    return a->is_rollup != b->is_rollup ? COMPARE(b->is_rollup, a->is_rollup)
                                        : COMPARE(a->id, b->id);
}

/* Gives the result its type and its times, and brings the terms to its unit. */
static struct error *describe_result(struct selection *selection, const struct store_query *query,
                                     struct profile *result)
{
    const char *unit = NULL;
    TRY(series_list_describe(selection->list, &selection->digest, query, result, &unit));
    vector_for_each(term, &selection->terms) {
        const struct series *series = &selection->list->series.items[term->series];
        struct conversion conversion = unit_conversion(series->unit, unit);
        term->part.scale = value_multiply(term->part.scale, conversion.times);
        term->divisor = value_multiply(series_divisor(series), conversion.over);
        term->weight = series->weight;
    }
    return NULL;
}

static void selection_deinit(struct selection *selection)
{
    vector_deinit(&selection->terms);
}

struct error *readers_merge(struct readers *readers, const struct store_query *query,
                            struct profile *result)
{
    CLEANUP(reader_releasep) struct reader *reader = reader_claim(readers);
    TRY(reader_begin(reader));
    CLEANUP(series_list_deinit) struct series_list list = {0};
    CLEANUP(selection_deinit)
    struct selection selection = {.list = &list, .wants_terms = true};
    TRY(select_series(reader, query, &selection));
    TRY(describe_result(&selection, query, result));

    vector_sort(&selection.terms, compare_terms);
    const struct term *terms = selection.terms.items;
    CLEANUP(totals_deinit) struct totals merged = {0};
    for (size_t first = 0, end = 0; first < selection.terms.count; first = end) {
        while (end < selection.terms.count &&
               terms[end].part.dictionary == terms[first].part.dictionary)
            end++;
        TRY(merge_terms(reader, terms + first, end - first, query, &merged, result));
    }
    totals_round(&merged);
    vector_for_each(total, &merged.list) {
        struct sample sample = {entry_key_stack(total->key), entry_key_labels(total->key), 0};
        if (total->whole)
            *profile_add_sample(result, sample) = total->whole;
    }
    return NULL;
}
