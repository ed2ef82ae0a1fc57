#include "store/sqlite/reader.h"

#include "profile/merge.h"
#include "store/sqlite/dictionary_cache.h"
#include "store/sqlite/entries.h"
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
    pthread_mutex_t lock; /* guards each `busy` */
    pthread_cond_t released;
    struct reader readers[READER_COUNT];
    struct dictionary_cache cache;
    char *path;
};

/* One stored profile's share of a merge: its vector, times `scale`, divided by `divisor`. */
struct term {
    int64_t dictionary;
    int64_t vector;
    int64_t scale;
    int64_t divisor;
};

/* What a query selects. */
struct selection {
    struct series_list *list;
    bool wants_terms;
    VECTOR(struct term) terms;
    int64_t start, end, period;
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

static struct reader *reader_claim(struct readers *readers)
{
    pthread_mutex_lock(&readers->lock);
    for (;;) {
        for (size_t i = 0; i < READER_COUNT; i++) {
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
    pthread_cond_signal(&reader->pool->released);
    pthread_mutex_unlock(&reader->pool->lock);
}
DEFINE_POINTER_CLEANUP(struct reader, reader_release)

/* Counts the series' profiles in the range into `series`, and notes them in the selection. */
static struct error *select_profiles(struct database *database, const struct store_query *query,
                                     int64_t id, struct selection *selection, struct series *series)
{
    size_t first_term = selection->terms.count;
    CLEANUP(rows_deinit) struct rows rows = {0};
    database_select(database, &rows,
                    "SELECT time, total, duration, period, dictionary, vector, scale FROM profiles"
                    " WHERE series = ? AND time >= ? AND time < ?",
                    SQL_INT(id), SQL_INT(query->from), SQL_INT(query->to));
    while (rows_next(&rows)) {
        int64_t time = rows_int(&rows, 0);
        series->profiles++;
        series->last_seen = MAX(series->last_seen, time);
        value_add(&series->total, rows_int(&rows, 1));
        if (!selection->wants_terms)
            continue;
        int64_t end = time;
        int64_t period = rows_int(&rows, 3);
        value_add(&end, rows_int(&rows, 2));
        selection->start = MIN(selection->start, time);
        selection->end = MAX(selection->end, end);
        selection->period = MAX(selection->period, period);
        vector_push(&selection->terms,
                    (struct term){rows_int(&rows, 4), rows_int(&rows, 5), rows_int(&rows, 6), 1});
    }
    if (selection->wants_terms && type_is_level(query->type)) {
        for (size_t i = first_term; i < selection->terms.count; i++)
            selection->terms.items[i].divisor = series->profiles;
    }
    return rows_check(&rows);
}

static const char *copy_span(struct arena *arena, struct span text)
{
    return arena_copy(arena, text.data, text.length);
}

static const struct series_label *copy_labels(struct arena *arena,
                                              const series_label_vector *labels)
{
    struct series_label *copy = arena_alloc(arena, labels->count * sizeof(*copy));
    for (size_t i = 0; i < labels->count; i++) {
        copy[i].key = copy_span(arena, span_of(labels->items[i].key));
        copy[i].value = copy_span(arena, span_of(labels->items[i].value));
    }
    return copy;
}

static struct error *select_series(struct database *database, const struct store_query *query,
                                   struct selection *selection)
{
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
        struct series series = {.label_count = labels.count};
        TRY(select_profiles(database, query, rows_int(&rows, 0), selection, &series));
        if (!series.profiles)
            continue;
        struct arena *arena = &selection->list->arena;
        series.labels = copy_labels(arena, &labels);
        series.type = copy_span(arena, rows_bytes(&rows, 2));
        series.unit = copy_span(arena, rows_bytes(&rows, 3));
        vector_push(&selection->list->series, series);
    }
    return rows_check(&rows);
}

struct error *readers_list(struct readers *readers, const struct store_query *query,
                           struct series_list *list)
{
    CLEANUP(reader_releasep) struct reader *reader = reader_claim(readers);
    TRY(reader_begin(reader));
    return select_series(&reader->database, query, &(struct selection){.list = list});
}

static struct error *read_vector(struct database *database, int64_t id, struct packer *packer,
                                 entry_vector *entries)
{
    CLEANUP(rows_deinit) struct rows rows = {0};
    database_select(database, &rows, "SELECT data FROM vectors WHERE id = ?", SQL_INT(id));
    if (!rows_next(&rows)) {
        TRY(rows_check(&rows));
        return error_damaged("a profile's vector is missing");
    }
    struct span plain;
    TRY(packer_unpack(packer, rows_bytes(&rows, 0), &plain));
    return entries_decode(plain, entries);
}

/* Sums terms of one dictionary, under its keys. */
static struct error *sum_terms(struct database *database, const struct term *terms, size_t count,
                               struct totals *totals)
{
    CLEANUP(packer_deinit) struct packer packer = {0};
    CLEANUP(vector_deinit) entry_vector entries = {0};
    for (const struct term *term = terms; term < terms + count; term++) {
        TRY(read_vector(database, term->vector, &packer, &entries));
        vector_for_each(entry, &entries)
            total_add(totals_at(totals, entry->key), value_multiply(entry->value, term->scale),
                      term->divisor);
    }
    return NULL;
}

/*
 * Adds terms of one dictionary to `merged`, under the ids that their stacks and labels get in
 * `result`. Summing comes first, so each stack is translated once and the dictionary is held
 * briefly.
 */
static struct error *merge_terms(struct reader *reader, const struct term *terms, size_t count,
                                 struct totals *merged, struct profile *result)
{
    CLEANUP(totals_deinit) struct totals sums = {0};
    TRY(sum_terms(&reader->database, terms, count, &sums));
    CLEANUP(dictionary_returnp) struct cached_dictionary *cached = NULL;
    TRY(dictionary_borrow(&reader->pool->cache, &reader->database, terms->dictionary, &cached));
    const struct dictionary *dictionary = &cached->dictionary;
    struct dictionary_extent extent = dictionary_extent(dictionary);
    CLEANUP(profile_copier_deinit)
    struct profile_copier copier = profile_copier_init(result, &dictionary->tables);
    vector_for_each(sum, &sums.list) {
        uint32_t number = entry_key_stack(sum->key);
        uint32_t label_set = entry_key_labels(sum->key);
        if (number > extent.stacks || label_set > extent.label_sets)
            return error_damaged("a vector refers to something that its dictionary lacks");
        struct sample sample = {dictionary_stack_node(dictionary, number), label_set, 0};
        sample = profile_copy_sample(&copier, sample);
        struct total *total = totals_at(merged, entry_key(sample.labels, sample.stack));
        value_add(&total->whole, sum->whole);
        total->fraction += sum->fraction;
    }
    return NULL;
}

static int compare_terms(const void *left, const void *right)
{
    const struct term *a = left;
    const struct term *b = right;
    return a->dictionary != b->dictionary ? COMPARE(a->dictionary, b->dictionary)
                                          : COMPARE(a->vector, b->vector);
}

/* Gives the result its type and its times. */
static struct error *describe_result(const struct selection *selection, const char *type,
                                     struct profile *result)
{
    const struct series_list *list = selection->list;
    const char *unit = list->series.count ? list->series.items[0].unit : type_usual_unit(type);
    vector_for_each(series, &list->series) {
        if (strcmp(series->unit, unit) != 0)
            return error_create(ERROR_USAGE,
                                "the selected series measure \"%s\" in both \"%s\" and \"%s\"; "
                                "narrow the selector or the time range",
                                type, unit, series->unit);
    }
    profile_add_type(result, span_of(type), span_of(unit));
    if (list->series.count) {
        result->start = selection->start;
        result->duration = selection->end - selection->start;
    }
    if (selection->period) {
        result->period_type = result->types.items[0];
        result->period = selection->period;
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
    struct selection selection = {.list = &list, .wants_terms = true, .start = INT64_MAX};
    TRY(select_series(&reader->database, query, &selection));
    TRY(describe_result(&selection, query->type, result));

    vector_sort(&selection.terms, compare_terms);
    const struct term *terms = selection.terms.items;
    CLEANUP(totals_deinit) struct totals merged = {0};
    for (size_t first = 0, end = 0; first < selection.terms.count; first = end) {
        while (end < selection.terms.count && terms[end].dictionary == terms[first].dictionary)
            end++;
        TRY(merge_terms(reader, terms + first, end - first, &merged, result));
    }
    totals_round(&merged);
    vector_for_each(total, &merged.list) {
        struct sample sample = {entry_key_stack(total->key), entry_key_labels(total->key), 0};
        if (total->whole)
            *profile_add_sample(result, sample) = total->whole;
    }
    return NULL;
}
