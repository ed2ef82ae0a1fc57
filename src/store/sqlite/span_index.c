#include "store/sqlite/span_index.h"

#include <ctype.h>

#include "analysis/span_choice.h"
#include "store/span_ids.h"

/* All but the first two are part of the format. bounds.c drops old rows. */
enum {
    IDS_PER_RUN = 1 << 18,
    LEAST_LIST_WEIGHT = IDS_PER_RUN / 1024, /* so that a run has at most that many uploads */
    PAGE_BITS = 10,
    PAGE_COUNT = 1 << PAGE_BITS,
};

struct __attribute__((packed)) page_entry {
    uint32_t check;  /* the bits of the hash that follow its page's number */
    uint16_t upload; /* its place among the run's */
};

struct upload_place {
    int64_t time, dictionary;
};

typedef VECTOR(uint64_t) hash_vector;

/* FNV-1a, mixed so that its upper bits depend on the last digits too. */
static uint64_t hash_of_id(struct span id)
{
    id = span_id_digits(id);
    uint64_t hash = 0xcbf29ce484222325;
    for (size_t i = 0; i < id.length; i++)
        hash = (hash ^ (uint8_t)tolower((unsigned char)id.data[i])) * 0x100000001b3;
    return (hash ^ hash >> 32) * 0x9e3779b97f4a7c15;
}

static int64_t page_of(uint64_t hash)
{
    return (int64_t)(hash >> (64 - PAGE_BITS));
}

static uint32_t check_of(uint64_t hash)
{
    return (uint32_t)(hash >> (32 - PAGE_BITS));
}

/* Copies the next item of an array off `rest`, which need not be aligned. */
static bool take(struct span *rest, void *item, size_t size)
{
    if (rest->length < size)
        return false;
    memcpy(item, rest->data, size);
    *rest = (struct span){rest->data + size, rest->length - size};
    return true;
}

/* Adding. */

struct run {
    struct strbuf uploads;
    struct strbuf *pages;
    int64_t first_time, last_time;
};

static void run_deinit(struct run *run)
{
    for (size_t i = 0; i < PAGE_COUNT; i++)
        strbuf_deinit(&run->pages[i]);
    free(run->pages);
    strbuf_deinit(&run->uploads);
}

static struct error *gather_lists(struct database *database, struct run *run)
{
    CLEANUP(rows_deinit) struct rows rows = {0};
    database_select_values(database, "SELECT time, dictionary, hashes FROM id_lists", NULL, &rows);
    for (uint16_t number = 0; rows_next(&rows); number++) {
        struct upload_place place = {rows_int(&rows, 0), rows_int(&rows, 1)};
        strbuf_add(&run->uploads, &place, sizeof(place));
        run->first_time = MIN(run->first_time, place.time);
        run->last_time = MAX(run->last_time, place.time);
        uint64_t hash;
        for (struct span rest = rows_bytes(&rows, 2); take(&rest, &hash, sizeof(hash));) {
            struct page_entry entry = {check_of(hash), number};
            strbuf_add(&run->pages[page_of(hash)], &entry, sizeof(entry));
        }
    }
    return rows_check(&rows);
}

static struct error *make_run(struct database *database)
{
    CLEANUP(run_deinit)
    struct run run = {.pages = xcalloc(PAGE_COUNT, sizeof(*run.pages)), .first_time = INT64_MAX};
    TRY(gather_lists(database, &run));
    TRY(database_script(database, "DELETE FROM id_lists"));
    TRY(database_run(
        database, "INSERT INTO id_runs (first_time, last_time, uploads) VALUES (?, ?, ?)",
        SQL_INT(run.first_time), SQL_INT(run.last_time), SQL_BLOB(strbuf_span(&run.uploads))));
    int64_t id = database_last_id(database);
    for (int64_t page = 0; page < PAGE_COUNT; page++) {
        if (run.pages[page].length)
            TRY(database_run(database, "INSERT INTO id_pages (id, data) VALUES (?, ?)",
                             SQL_INT(id * PAGE_COUNT + page),
                             SQL_BLOB(strbuf_span(&run.pages[page]))));
    }
    return NULL;
}

static void list_hashes(const struct profile *profile, hash_vector *hashes)
{
    CLEANUP(map_deinit) struct map seen = {0};
    for (uint32_t set = 1; set < interner_count(&profile->label_sets); set++) {
        struct label_list labels = profile_labels(profile, set);
        for (size_t i = 0; i < labels.count; i++) {
            struct label label = labels.items[i];
            if (label.text && is_span_id_key(profile_string(profile, label.key)) &&
                !map_put(&seen, label.text)->value++)
                vector_push(hashes, hash_of_id(profile_string(profile, label.text)));
        }
    }
}

struct error *span_index_add(struct database *database, const struct profile *profile, int64_t time,
                             int64_t dictionary)
{
    CLEANUP(vector_deinit) hash_vector hashes = {0};
    list_hashes(profile, &hashes);
    if (!hashes.count)
        return NULL;
    int64_t weight = 0;
    TRY(database_run_values(database, "SELECT weight FROM id_lists ORDER BY id DESC LIMIT 1", NULL,
                            &weight));
    value_add(&weight, (int64_t)MAX(hashes.count, LEAST_LIST_WEIGHT));
    struct span bytes = {(const char *)hashes.items, hashes.count * sizeof(*hashes.items)};
    TRY(database_run(database,
                     "INSERT INTO id_lists (time, dictionary, weight, hashes) VALUES (?, ?, ?, ?)",
                     SQL_INT(time), SQL_INT(dictionary), SQL_INT(weight), SQL_BLOB(bytes)));
    return weight < IDS_PER_RUN ? NULL : make_run(database);
}

/* Finding. */

/* Some of a dictionary's profiles, which may have an id. */
struct lead {
    int64_t dictionary, first_time, last_time;
};

struct search {
    struct database *database;
    const struct store_query *query;
    hash_vector hashes;
    VECTOR(struct lead) leads;
    struct packer packer;
    entry_vector entries;
};

static void search_deinit(struct search *search)
{
    vector_deinit(&search->hashes);
    vector_deinit(&search->leads);
    packer_deinit(&search->packer);
    vector_deinit(&search->entries);
}

static void add_lead(struct search *search, int64_t dictionary, int64_t first, int64_t last)
{
    first = MAX(first, search->query->from);
    last = MIN(last, search->query->to - 1);
    if (first <= last)
        vector_push(&search->leads, (struct lead){dictionary, first, last});
}

static struct error *search_lists(struct search *search)
{
    CLEANUP(rows_deinit) struct rows rows = {0};
    database_select(search->database, &rows,
                    "SELECT time, dictionary, hashes FROM id_lists WHERE time >= ? AND time < ?",
                    SQL_INT(search->query->from), SQL_INT(search->query->to));
    while (rows_next(&rows)) {
        uint64_t hash;
        for (struct span rest = rows_bytes(&rows, 2); take(&rest, &hash, sizeof(hash));) {
            vector_for_each(wanted, &search->hashes) {
                if (hash == *wanted)
                    add_lead(search, rows_int(&rows, 1), rows_int(&rows, 0), rows_int(&rows, 0));
            }
        }
    }
    return rows_check(&rows);
}

static struct error *follow_entry(struct search *search, int64_t run, uint16_t upload)
{
    struct upload_place place;
    CLEANUP(rows_deinit) struct rows rows = {0};
    database_select(search->database, &rows, "SELECT substr(uploads, ?) FROM id_runs WHERE id = ?",
                    SQL_INT((int64_t)(upload * sizeof(place)) + 1), SQL_INT(run));
    struct span rest = rows_next(&rows) ? rows_bytes(&rows, 0) : (struct span){0};
    TRY(rows_check(&rows));
    if (!take(&rest, &place, sizeof(place)))
        return error_damaged("the index of ids refers to an upload that it lacks");
    add_lead(search, place.dictionary, place.time, place.time);
    return NULL;
}

static struct error *search_runs(struct search *search, uint64_t hash)
{
    CLEANUP(rows_deinit) struct rows rows = {0};
    database_select(search->database, &rows,
                    "SELECT id_runs.id, data FROM id_runs CROSS JOIN id_pages"
                    " ON id_pages.id = id_runs.id * ? + ? WHERE last_time >= ? AND first_time < ?",
                    SQL_INT(PAGE_COUNT), SQL_INT(page_of(hash)), SQL_INT(search->query->from),
                    SQL_INT(search->query->to));
    while (rows_next(&rows)) {
        struct page_entry entry;
        for (struct span rest = rows_bytes(&rows, 1); take(&rest, &entry, sizeof(entry));) {
            if (entry.check == check_of(hash))
                TRY(follow_entry(search, rows_int(&rows, 0), entry.upload));
        }
    }
    return rows_check(&rows);
}

/* Those that format 1 wrote. */
static struct error *search_unindexed(struct search *search)
{
    CLEANUP(rows_deinit) struct rows rows = {0};
    database_select_values(search->database,
                           "SELECT id, first_time, newest FROM dictionaries WHERE NOT is_indexed",
                           NULL, &rows);
    while (rows_next(&rows))
        add_lead(search, rows_int(&rows, 0), rows_int(&rows, 1), rows_int(&rows, 2));
    return rows_check(&rows);
}

static struct error *find_label_sets(struct search *search, struct dictionary_cache *cache,
                                     int64_t dictionary, struct map *sets)
{
    CLEANUP(dictionary_returnp) struct cached_dictionary *cached = NULL;
    TRY(dictionary_borrow(cache, search->database, dictionary, &cached));
    const struct profile *tables = &cached->dictionary.tables;
    for (uint32_t set = 1; set < interner_count(&tables->label_sets); set++) {
        if (labels_have_id(tables, set, &search->query->ids))
            map_put(sets, set)->value = 1;
    }
    return NULL;
}

/* Keeps those of its profiles that do have a sample with one of those label sets. */
static struct error *follow_lead(struct search *search, const struct lead *lead,
                                 const struct map *sets, found_vector *found)
{
    CLEANUP(rows_deinit) struct rows rows = {0};
    database_select(search->database, &rows,
                    "SELECT " PART_COLUMNS ", series FROM profiles"
                    " WHERE time >= ? AND time <= ? AND dictionary = ?",
                    SQL_INT(lead->first_time), SQL_INT(lead->last_time), SQL_INT(lead->dictionary));
    while (rows_next(&rows)) {
        struct part part = part_of_row(&rows);
        TRY(part_read(search->database, &search->packer, &part, &search->entries));
        bool has_id = false;
        vector_for_each(entry, &search->entries)
            has_id |= map_find(sets, entry_key_labels(entry->key)) != NULL;
        if (has_id)
            vector_push(found, (struct found_part){rows_int(&rows, PART_COLUMN_COUNT), part});
    }
    return rows_check(&rows);
}

static int compare_leads(const void *left, const void *right)
{
    const struct lead *a = left;
    const struct lead *b = right;
    return a->dictionary != b->dictionary ? COMPARE(a->dictionary, b->dictionary)
                                          : COMPARE(a->first_time, b->first_time);
}

static int compare_found(const void *left, const void *right)
{
    const struct found_part *a = left;
    const struct found_part *b = right;
    int order = COMPARE(a->series, b->series);
    order = order ? order : COMPARE(a->part.digest.first_seen, b->part.digest.first_seen);
    return order ? order : COMPARE(a->part.id, b->part.id);
}

/* A dictionary goes some time after its last profile, and a run may outlast both. */
static struct error *is_in_use(struct search *search, const struct lead *lead, int64_t *in_use)
{
    return database_get(search->database, in_use,
                        "SELECT 1 FROM dictionaries WHERE id = ?"
                        " AND newest >= (SELECT min(time) FROM profiles)",
                        SQL_INT(lead->dictionary));
}

struct error *span_index_find(struct database *database, struct dictionary_cache *cache,
                              const struct store_query *query, found_vector *found)
{
    CLEANUP(search_deinit) struct search search = {database, query};
    vector_for_each(id, &query->ids) {
        vector_push(&search.hashes, hash_of_id(span_of(*id)));
        TRY(search_runs(&search, vector_last(&search.hashes)));
    }
    TRY(search_lists(&search));
    TRY(search_unindexed(&search));
    vector_sort(&search.leads, compare_leads);
    CLEANUP(map_deinit) struct map sets = {0};
    vector_for_each(lead, &search.leads) {
        if (lead == search.leads.items || lead[-1].dictionary != lead->dictionary) {
            int64_t in_use = 0;
            map_deinit(&sets);
            TRY(is_in_use(&search, lead, &in_use));
            if (in_use)
                TRY(find_label_sets(&search, cache, lead->dictionary, &sets));
        } else if (lead[-1].first_time == lead->first_time) {
            continue;
        }
        if (sets.count)
            TRY(follow_lead(&search, lead, &sets, found));
    }
    vector_sort(found, compare_found);
    return NULL;
}

void found_parts_of(const found_vector *found, int64_t series, part_vector *parts)
{
    size_t low = 0;
    for (size_t high = found->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (found->items[middle].series < series)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < found->count && found->items[low].series == series; low++)
        vector_push(parts, found->items[low].part);
}
