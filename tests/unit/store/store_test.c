/* Both stores, through the store interface. */
#include "../unit.h"

#include <ftw.h>
#include <inttypes.h>
#include <math.h>
#include <pthread.h>
#include <sys/stat.h>

#include "analysis/selector.h"
#include "base/clock.h"
#include "base/strbuf.h"
#include "base/units.h"
#include "store/memory/memory_store.h"
#include "store/sqlite/database.h"
#include "store/sqlite/rollup.h"
#include "store/sqlite/sqlite_store.h"

#define EPOCH (1700000000 * SECOND)

/* Each test starts with an empty store. */
static char *folder; /* NULL for the store in memory */
static struct store *store;

static void reopen(struct sqlite_store_limits limits)
{
    if (!folder)
        return;
    if (store)
        store_close(MOVE(store));
    assert_ok(sqlite_store_open(folder, limits, &store));
}

static int set_up(void **state UNUSED)
{
    folder = xstrdup("/tmp/smolder-store-XXXXXX");
    assert_non_null(mkdtemp(folder));
    reopen(SQLITE_STORE_LIMITS);
    return 0;
}

static int set_up_memory(void **state UNUSED)
{
    store = memory_store_create();
    return 0;
}

static int remove_entry(const char *path, const struct stat *status UNUSED, int flag UNUSED,
                        struct FTW *place UNUSED)
{
    return remove(path);
}

static int tear_down(void **state UNUSED)
{
    if (store)
        store_close(MOVE(store));
    int status = folder ? nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS) : 0;
    free(MOVE(folder));
    return status;
}

/* Changes or reads the database behind the store's back. */
static int64_t run_sql(const char *sql)
{
    CLEANUP(freep) char *path = xasprintf("%s/smolder.db", folder);
    CLEANUP(database_close) struct database database = {0};
    int64_t number = 0;
    assert_ok(database_open(path, true, &database));
    assert_ok(database_run_values(&database, sql, NULL, &number));
    return number;
}

static struct profile profile_of_type(const char *type, const char *unit)
{
    struct profile profile = {0};
    profile_add_type(&profile, span_of(type), span_of(unit));
    return profile;
}

/* Adds to the first column of a stack such as "main;work". */
static void add_stack(struct profile *profile, const char *names, int64_t value)
{
    uint32_t stack = 0;
    for (struct span rest = span_of(names), name; span_split(&rest, ';', &name);) {
        struct frame frame = {.name = profile_add_string(profile, name)};
        stack = profile_add_stack(profile, stack, profile_add_frame(profile, frame));
    }
    value_add(profile_add_sample(profile, (struct sample){.stack = stack}), value);
}

static struct error *upload_as(const struct profile *profile, const char *service, const char *host,
                               int64_t time, const char *key)
{
    struct series_label labels[] = {{"service", service}, {"host", host}};
    return store_add(store, &(struct upload){profile, labels, ARRAY_SIZE(labels), time, key});
}

static struct error *upload_cpu(const char *service, const char *stack, int64_t value,
                                const char *key)
{
    CLEANUP(profile_deinit) struct profile profile = profile_of_type("cpu", "nanoseconds");
    add_stack(&profile, stack, value);
    return upload_as(&profile, service, "a", EPOCH, key);
}

static struct error *merge(const char *text, const char *type, int64_t from, int64_t to,
                           struct profile *result)
{
    CLEANUP(selector_deinit) struct selector selector = {0};
    TRY(selector_parse(text, &selector));
    return store_merge(store, &(struct store_query){&selector, type, from, to}, result);
}

static int64_t total_of(const char *selector, const char *type)
{
    CLEANUP(profile_deinit) struct profile result = {0};
    assert_ok(merge(selector, type, 0, INT64_MAX, &result));
    return profile_total(&result, 0);
}

/* The property test. */

enum {
    UPLOAD_COUNT = 520,
    STACK_COUNT = 60000,
};

struct past_upload {
    struct profile profile;
    int service, host;
    int64_t time;
};

static const char *const services[] = {"cart", "search"};
static const char *const hosts[] = {"", "one", "two"};
static const char *const types[] = {"samples", "cpu", "inuse_space"};

/* Stack N spells N in base 16, so stacks share callers and some are prefixes of others. */
static uint32_t generate_stack(struct profile *profile, uint64_t number)
{
    uint32_t stack = 0;
    for (uint32_t depth = 0; number; number /= 16, depth++) {
        char name[] = {'f', (char)(number % 16), (char)('0' + depth)}; /* may hold a NUL */
        struct frame frame = {
            .name = profile_add_string(profile, (struct span){name, sizeof(name)}),
            .file = profile_add_text(profile, depth % 2 ? "a.c" : ""),
            .module = profile_add_text(profile, number % 2 ? "/lib/x.so" : "/bin/y"),
            .build_id = profile_add_text(profile, number % 4 ? "c0ffee" : ""),
            .line = (uint32_t)(number % 16) * 1000,
            .start_line = depth,
            .kind = (uint16_t)(number % 16 % FRAME_KIND_COUNT),
            .inlined = depth % 2,
        };
        stack = profile_add_stack(profile, stack, profile_add_frame(profile, frame));
    }
    return stack;
}

static uint32_t generate_labels(struct profile *profile, uint64_t *seed)
{
    bool is_traced = random_below(seed, 400) == 0; /* so that some roll-ups have no ids to lose */
    struct label labels[] = {
        {profile_add_text(profile, "span_id"),
         profile_add_text(profile, random_below(seed, 2) ? "a1" : "b2")},
        {profile_add_text(profile, "thread"),
         profile_add_text(profile, random_below(seed, 2) ? "main" : "worker")},
        {profile_add_text(profile, "size"), 0, (int64_t)random_below(seed, 3) - 1,
         profile_add_text(profile, "bytes")},
    };
    return profile_add_labels(profile, labels + !is_traced, is_traced + random_below(seed, 3));
}

/* Times cluster at every scale, tie, and fall on both sides of the spans' edges. */
static int64_t generate_time(uint64_t *seed)
{
    int64_t time = (EPOCH / DICTIONARY_PERIOD + (int64_t)random_below(seed, 2)) * DICTIONARY_PERIOD;
    int64_t length = DICTIONARY_PERIOD >> 3 * (1 + random_below(seed, 6));
    return time + (int64_t)random_below(seed, 12) * length - (int64_t)random_below(seed, 2);
}

static void generate_upload(uint64_t *seed, struct past_upload *upload)
{
    struct profile *profile = &upload->profile;
    /* One series has most of them, and so many roll-ups. */
    bool is_busy = random_below(seed, 2);
    upload->service = is_busy ? 0 : (int)random_below(seed, ARRAY_SIZE(services));
    upload->host = is_busy ? 0 : (int)random_below(seed, ARRAY_SIZE(hosts));
    upload->time = generate_time(seed);
    profile->duration = (int64_t)random_below(seed, 20) * SECOND;
    profile_add_type(profile, span_of("samples"), span_of("count"));
    profile_add_type(profile, span_of("cpu"), span_of("nanoseconds"));
    profile_add_type(profile, span_of("inuse_space"), span_of("bytes"));
    for (uint64_t left = random_below(seed, 8) ? random_below(seed, 300) : 0; left; left--) {
        uint64_t number = random_below(seed, random_below(seed, 2) ? STACK_COUNT : 50);
        struct sample sample = {generate_stack(profile, number)};
        sample.labels = generate_labels(profile, seed);
        sample.time = (int64_t)random_below(seed, 2) * upload->time;
        int64_t count = (int64_t)random_below(seed, 12) - 1;
        int64_t *values = profile_add_sample(profile, sample);
        values[0] += count;
        values[1] += count * 10101010;
        values[2] += (int64_t)random_below(seed, 40) - 5;
    }
}

static void describe_string(const struct profile *profile, uint32_t id, struct strbuf *out)
{
    strbuf_add_span(out, profile_string(profile, id));
    strbuf_add_char(out, '|');
}

/* All that there is to a sample but its time, free of any profile's ids. */
static void describe_sample(const struct profile *profile, struct sample sample, bool with_ids,
                            struct strbuf *out)
{
    strbuf_set_length(out, 0);
    for (uint32_t id = sample.stack; id; id = profile_stack(profile, id).parent) {
        const struct frame *frame = profile_frame(profile, profile_stack(profile, id).frame);
        describe_string(profile, frame->name, out);
        describe_string(profile, frame->file, out);
        describe_string(profile, frame->module, out);
        describe_string(profile, frame->build_id, out);
        uint32_t numbers[] = {frame->line, frame->start_line, frame->kind, frame->inlined};
        strbuf_add(out, numbers, sizeof(numbers));
    }
    struct label_list labels = profile_labels(profile, sample.labels);
    const char *const keys[] = {"thread", "size", with_ids ? "span_id" : NULL, NULL};
    for (const char *const *key = keys; *key; key++) {
        for (size_t i = 0; i < labels.count; i++) {
            if (strcmp(profile_text(profile, labels.items[i].key), *key) != 0)
                continue;
            strbuf_printf(out, "%s=%" PRId64, *key, labels.items[i].number);
            describe_string(profile, labels.items[i].text, out);
            describe_string(profile, labels.items[i].unit, out);
        }
    }
}

/* Sums by description. Doubles hold the test's sums exactly. */
struct tally {
    struct interner samples;
    VECTOR(double) sums;
};

static void tally_add(struct tally *tally, const struct profile *profile, size_t column,
                      double weight, bool with_ids)
{
    CLEANUP(strbuf_deinit) struct strbuf text = {0};
    for (size_t i = 0; i < profile->samples.count; i++) {
        describe_sample(profile, profile->samples.items[i], with_ids, &text);
        uint32_t id = interner_add(&tally->samples, strbuf_span(&text));
        vector_resize(&tally->sums, interner_count(&tally->samples));
        tally->sums.items[id] += (double)profile_values(profile, i)[column] * weight;
    }
}

/* The listing's sums and points, against those of the selected uploads. */
static void check_listing(const struct store_query *query, const struct past_upload *uploads,
                          const bool *selected, size_t count, size_t type)
{
    int64_t step = (DICTIONARY_PERIOD >> count % 16) + (int64_t)(count % 2);
    CLEANUP(series_list_deinit) struct series_list list = {0};
    int64_t origin = query->aligns_steps ? 0 : query->from;
    assert_ok(store_list_steps(store, query, step, &list));
    int64_t unlisted = 0;
    for (size_t i = 0; i < count; i++)
        unlisted += selected[i];
    vector_for_each(series, &list.series) {
        const char *service = series_label_value(series->labels, series->label_count, "service");
        const char *host = series_label_value(series->labels, series->label_count, "host");
        struct series sum = {.first_seen = INT64_MAX};
        for (size_t at = 0; at < series->point_count; at++) {
            struct series_point point = series->points[at];
            assert_int_equal((point.time - origin) % step, 0);
            assert_true(!at || point.time > series->points[at - 1].time);
            struct series_point plain = {0};
            for (size_t i = 0; i < count; i++) {
                const struct past_upload *upload = &uploads[i];
                if (!selected[i] || strcmp(services[upload->service], service) != 0 ||
                    strcmp(hosts[upload->host], host) != 0 || upload->time < point.time ||
                    upload->time >= point.time + step)
                    continue;
                plain.profiles++;
                plain.value += profile_total(&upload->profile, type);
                plain.duration += upload->profile.duration;
                sum.first_seen = MIN(sum.first_seen, upload->time);
                sum.last_seen = MAX(sum.last_seen, upload->time);
            }
            assert_int_equal(point.profiles, plain.profiles);
            assert_int_equal(point.duration, plain.duration);
            assert_int_equal(point.total, plain.value);
            if (type != 2)
                assert_int_equal(point.value, plain.value);
            else if (list.series.count == 1)
                assert_int_equal(point.value,
                                 llround((double)plain.value / (double)plain.profiles));
            sum.profiles += plain.profiles;
            sum.total += plain.value;
            sum.duration += plain.duration;
        }
        assert_int_equal(series->profiles, sum.profiles);
        assert_int_equal(series->total, sum.total);
        assert_int_equal(series->duration, sum.duration);
        assert_int_equal(series->first_seen, sum.first_seen);
        assert_int_equal(series->last_seen, sum.last_seen);
        unlisted -= sum.profiles;
    }
    assert_int_equal(unlisted, 0);
}

static size_t count_stacks(const struct profile *profile)
{
    CLEANUP(map_deinit) struct map stacks = {0};
    vector_for_each(sample, &profile->samples)
        map_put(&stacks, sample->stack);
    return stacks.count;
}

/* The weights themselves are tested by the examples below. */
static double weight_of(const struct past_upload *upload, const struct series_list *list)
{
    vector_for_each(series, &list->series) {
        const char *service = series_label_value(series->labels, series->label_count, "service");
        const char *host = series_label_value(series->labels, series->label_count, "host");
        if (strcmp(services[upload->service], service) == 0 &&
            strcmp(hosts[upload->host], host) == 0)
            return series->weight;
    }
    return NAN;
}

/* A service or host of -1 means any. Returns how many distinct stacks the answer had. */
static size_t check_query(const struct past_upload *uploads, size_t count, int service, int host,
                          size_t type, int64_t from, int64_t to, bool drops_ids)
{
    bool is_level = type == 2;
    bool selected[UPLOAD_COUNT];
    int snapshots[ARRAY_SIZE(services)][ARRAY_SIZE(hosts)] = {0};
    for (size_t i = 0; i < count; i++) {
        const struct past_upload *upload = &uploads[i];
        selected[i] = (service < 0 || upload->service == service) &&
                      (host < 0 || upload->host == host) && upload->time >= from &&
                      upload->time < to;
        snapshots[upload->service][upload->host] += selected[i];
    }

    CLEANUP(freep)
    char *text = xasprintf("{service=~\"%s\",host=~\"%s\"}", service < 0 ? ".*" : services[service],
                           host < 0 ? ".*" : hosts[host]);
    CLEANUP(store_loan_deinit) struct store_loan loan = {0};
    CLEANUP(selector_deinit) struct selector selector = {0};
    assert_ok(selector_parse(text, &selector));
    struct store_query query = {&selector, types[type], from,
                                to,        drops_ids,   .aligns_steps = count % 3 == 0};
    assert_ok(store_borrow(store, &query, &loan));
    CLEANUP(series_list_deinit) struct series_list list = {0};
    assert_ok(store_list(store, &query, &list));
    struct tally difference = {0};
    for (size_t i = 0; i < count; i++) {
        const struct past_upload *upload = &uploads[i];
        if (selected[i])
            tally_add(&difference, &upload->profile, type,
                      is_level ? weight_of(upload, &list) / snapshots[upload->service][upload->host]
                               : 1,
                      !drops_ids);
    }
    tally_add(&difference, &loan.profile, 0, -1, true);
    check_listing(&query, uploads, selected, count, type);

    /* Amounts are exact. Each mean is rounded down or up, and their total to the nearest. */
    double total = 0;
    vector_for_each(sum, &difference.sums) {
        assert_true(is_level ? fabs(*sum) < 0.99999 : *sum == 0);
        total += *sum;
    }
    assert_true(fabs(total) < 0.50001);
    interner_deinit(&difference.samples);
    vector_deinit(&difference.sums);
    return count_stacks(&loan.profile);
}

static void check_random_query(uint64_t *seed, const struct past_upload *uploads, size_t count)
{
    int service = (int)random_below(seed, ARRAY_SIZE(services) + 1) - 1;
    int host = (int)random_below(seed, ARRAY_SIZE(hosts) + 1) - 1;
    size_t type = random_below(seed, ARRAY_SIZE(types));
    int64_t one = generate_time(seed);
    int64_t other = generate_time(seed);
    check_query(uploads, count, service, host, type, MIN(one, other), MAX(one, other),
                random_below(seed, 2));
}

TEST(any_query_equals_the_plain_merge_of_the_uploads)
{
    /* The small limits make dictionaries seal, and drop out of the caches, all the time. */
    const struct sqlite_store_limits limits[] = {SQLITE_STORE_LIMITS, {KiB(200), KiB(300)}};
    uint64_t seed = 2;
    struct past_upload *uploads = xcalloc(UPLOAD_COUNT, sizeof(*uploads));
    for (size_t count = 1; count <= UPLOAD_COUNT; count++) {
        struct past_upload *upload = &uploads[count - 1];
        generate_upload(&seed, upload);
        assert_ok(upload_as(&upload->profile, services[upload->service], hosts[upload->host],
                            upload->time, NULL));
        for (size_t i = 0; count == 1 && i < 2 * ARRAY_SIZE(types); i++)
            check_query(uploads, count, -1, -1, i / 2, 0, INT64_MAX, i % 2);
        if (count % 5 == 0)
            check_random_query(&seed, uploads, count);
        if (count % 65 == 0)
            reopen(limits[count / 65 % 2]);
    }
    for (size_t i = 0; i < 2 * ARRAY_SIZE(types); i++) {
        size_t stacks = check_query(uploads, UPLOAD_COUNT, -1, -1, i / 2, 0, INT64_MAX, i % 2);
        assert_true(stacks > (i / 2 == 2 ? 0 : 20000)); /* a rare stack's mean may round to 0 */
    }
    if (folder) {
        assert_int_equal(run_sql("SELECT count(DISTINCT lacks_ids) FROM rollups"), 2);
        assert_true(run_sql("SELECT count(DISTINCT last_time - first_time) FROM rollups") >= 3);
        assert_true(run_sql("SELECT count(*) FROM dictionaries WHERE sealed") > 0);
    }
    for (size_t i = 0; i < UPLOAD_COUNT; i++)
        profile_deinit(&uploads[i].profile);
    free(uploads);
}

/* Examples. */

TEST(levels_average_over_time_and_add_across_series)
{
    const struct {
        const char *host;
        int64_t value;
    } snapshots[] = {{"a", 100}, {"a", 200}, {"a", 0}, {"b", 7}};
    for (size_t i = 0; i < ARRAY_SIZE(snapshots); i++) {
        CLEANUP(profile_deinit) struct profile profile = profile_of_type("goroutine", "count");
        add_stack(&profile, "main", snapshots[i].value);
        assert_ok(upload_as(&profile, "cart", snapshots[i].host, EPOCH + (int64_t)i, NULL));
    }
    assert_int_equal(total_of("{}", "goroutine"), 100 + 7);
}

/* A series that holds one value, with a profile each `interval`. Times are in seconds. */
struct holding {
    int64_t value, first, last, interval;
};

static void upload_holdings(const char *service, const struct holding *holdings)
{
    for (size_t i = 0; holdings[i].interval; i++) {
        CLEANUP(profile_deinit) struct profile profile = profile_of_type("inuse_space", "bytes");
        add_stack(&profile, "main", holdings[i].value);
        for (int64_t at = holdings[i].first; at <= holdings[i].last; at += holdings[i].interval)
            assert_ok(upload_as(&profile, service, (char[]){(char)('a' + i), 0},
                                EPOCH + at * SECOND, NULL));
    }
}

TEST(a_level_counts_for_the_time_that_it_was_there)
{
    static const struct {
        const char *name;
        struct holding holdings[5];
        int64_t total;
        int64_t replicas; /* in thousandths */
    } cases[] = {
        {"deploy", {{220, 0, 90, 10}, {300, 100, 190, 10}}, 260, 1000},
        {"late", {{220, 0, 140, 10}, {300, 150, 190, 10}}, 240, 1000},
        {"rolling",
         {{110, 0, 90, 10}, {150, 100, 190, 10}, {110, 7, 97, 10}, {150, 107, 197, 10}},
         260,
         2000},
        {"phases",
         {{1000, 0, 90, 10}, {100, 9, 99, 10}, {10, 14, 84, 10}, {1, 40, 70, 30}},
         1111,
         4000},
        {"canary", {{1000, 0, 90, 10}, {400, 30, 50, 10}}, 1120, 1300},
        {"once", {{1000, 0, 90, 10}, {400, 50, 50, 10}}, 1040, 1100},
        {"outage", {{220, 0, 40, 10}, {300, 5000, 5040, 10}}, 260, 1000},
        {"files", {{220, 0, 0, 1}, {300, 5000, 5000, 1}}, 520, 2000},
        {"huge", {{INT64_MAX / 2 + 1, 0, 10, 10}, {0, 20, 30, 10}}, INT64_MAX / 4 + 1, 1000},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        upload_holdings(cases[i].name, cases[i].holdings);
        CLEANUP(freep) char *text = xasprintf("service=%s", cases[i].name);
        CLEANUP(selector_deinit) struct selector selector = {0};
        assert_ok(selector_parse(text, &selector));
        struct store_query query = {&selector, "inuse_space", 0, INT64_MAX, .for_rate = true};
        CLEANUP(profile_deinit) struct profile result = {0};
        assert_ok(store_merge(store, &query, &result));
        assert_int_equal(profile_total(&result, 0), cases[i].total);
        assert_int_equal(llround((double)result.duration / MILLISECOND), cases[i].replicas);
    }
}

TEST(a_long_range_is_read_from_few_vectors_and_a_late_upload_still_counts)
{
    const int64_t count = 1000;
    const int64_t gap = DICTIONARY_PERIOD / count;
    CLEANUP(profile_deinit) struct profile profile = profile_of_type("cpu", "nanoseconds");
    add_stack(&profile, "main", 1);
    for (int64_t i = 0; i < count; i++)
        assert_ok(upload_as(&profile, "cart", "a", EPOCH + i * gap, NULL));
    /* A query that read these one by one would now fail. */
    run_sql("DELETE FROM vectors WHERE id BETWEEN 100 AND 400");
    assert_int_equal(total_of("{}", "cpu"), count);
    assert_ok(upload_as(&profile, "cart", "a", EPOCH + 700 * gap, NULL));
    assert_int_equal(total_of("{}", "cpu"), count + 1);
}

/* Enough for one pass, with ten in each period. Without its id, each has a new label set. */
static void upload_traced(int64_t first_period)
{
    CLEANUP(profile_deinit) struct profile profile = profile_of_type("cpu", "nanoseconds");
    struct label labels[] = {
        {profile_add_text(&profile, "trace_id"), profile_add_text(&profile, "a1")},
        {profile_add_text(&profile, "round"), 0, first_period},
    };
    struct sample sample = {.labels = profile_add_labels(&profile, labels, ARRAY_SIZE(labels))};
    *profile_add_sample(&profile, sample) = 1;
    for (int64_t i = 0; i < 20; i++) {
        int64_t time = EPOCH + (first_period + i / 10) * DICTIONARY_PERIOD;
        assert_ok(upload_as(&profile, "cart", "a", time, NULL));
    }
}

TEST(a_roll_up_that_fails_costs_no_upload_and_is_made_later)
{
    run_sql(
        "CREATE TRIGGER trap BEFORE INSERT ON rollups BEGIN SELECT RAISE(ABORT, 'trapped'); END");
    upload_traced(0);
    run_sql("DROP TRIGGER trap");
    upload_traced(2);
    assert_int_equal(run_sql("SELECT sum(profiles) FROM rollups"), 30);
    reopen(SQLITE_STORE_LIMITS);
    CLEANUP(profile_deinit) struct profile result = {0};
    struct store_query query = {.type = "cpu", .to = INT64_MAX, .drops_ids = true};
    assert_ok(store_merge(store, &query, &result));
    assert_int_equal(result.samples.count, 2);
    assert_int_equal(profile_total(&result, 0), 40);
}

TEST(a_damaged_profile_keeps_only_its_own_spans_from_being_rolled_up)
{
    upload_traced(0);
    run_sql("UPDATE vectors SET data = x'01' WHERE id = 15");
    upload_traced(2);
    assert_int_equal(run_sql("SELECT sum(profiles) FROM rollups"), 20);
    CLEANUP(profile_deinit) struct profile result = {0};
    assert_fails(merge("{}", "cpu", 0, INT64_MAX, &result), ERROR_SYSTEM, "damaged");
}

TEST(levels_whose_sum_is_out_of_range_keep_their_mean)
{
    CLEANUP(profile_deinit) struct profile profile = profile_of_type("inuse_space", "bytes");
    add_stack(&profile, "main", INT64_MAX / 2);
    for (int64_t i = 0; i < 40; i++)
        assert_ok(upload_as(&profile, "cart", "a", EPOCH + i / 10 * DICTIONARY_PERIOD, NULL));
    assert_true(total_of("{}", "inuse_space") == INT64_MAX / 2);
}

TEST(counts_with_a_cpu_period_and_times_in_any_unit_are_all_cpu)
{
    const char *const counted[] = {"samples", "cpu"};
    for (size_t i = 0; i < ARRAY_SIZE(counted); i++) {
        CLEANUP(profile_deinit) struct profile profile = profile_of_type(counted[i], "count");
        profile.period_type.name = profile_add_text(&profile, "cpu");
        profile.period_type.unit = profile_add_text(&profile, "milliseconds");
        profile.period = 10;
        add_stack(&profile, "main", 3);
        assert_ok(upload_as(&profile, "cart", "a", EPOCH, NULL));
    }
    CLEANUP(profile_deinit) struct profile timed = profile_of_type("cpu", "microseconds");
    add_stack(&timed, "main", 5);
    assert_ok(upload_as(&timed, "cart", "a", EPOCH, NULL));
    assert_int_equal(total_of("{}", "cpu"), 60 * MILLISECOND + 5 * MICROSECOND);
    assert_int_equal(total_of("{}", "samples"), 3);
    if (folder)
        assert_int_equal(run_sql("SELECT count(*) FROM vectors"), 3);
}

TEST(different_units_are_never_added)
{
    CLEANUP(profile_deinit) struct profile cycles = profile_of_type("cpu", "cycles");
    add_stack(&cycles, "main", 5);
    assert_ok(upload_as(&cycles, "odd", "a", EPOCH, NULL));
    assert_ok(upload_cpu("cart", "main", 7, NULL));
    CLEANUP(profile_deinit) struct profile result = {0};
    assert_fails(merge("{}", "cpu", 0, INT64_MAX, &result), ERROR_USAGE, "cycles");
    assert_int_equal(total_of("{service=\"cart\"}", "cpu"), 7);
}

TEST(extreme_values_survive_and_sums_do_not_wrap)
{
    assert_ok(upload_cpu("low", "main", INT64_MIN, NULL));
    assert_ok(upload_cpu("high", "main", INT64_MAX, NULL));
    assert_ok(upload_cpu("high", "main", INT64_MAX, NULL));
    assert_true(total_of("{service=\"low\"}", "cpu") == INT64_MIN);
    assert_true(total_of("{service=\"high\"}", "cpu") == INT64_MAX);
}

TEST(a_repeated_key_counts_once_for_each_service)
{
    assert_ok(upload_cpu("cart", "main", 1, "key"));
    assert_ok(upload_cpu("cart", "main", 10, "key"));
    reopen(SQLITE_STORE_LIMITS);
    assert_ok(upload_cpu("cart", "main", 100, "key"));
    assert_ok(upload_cpu("search", "main", 1000, "key"));
    assert_int_equal(total_of("{}", "cpu"), 1001);
}

TEST(a_failed_upload_leaves_nothing_behind)
{
    const char *const tables[] = {"receipts", "dictionaries", "blocks",
                                  "vectors",  "series",       "profiles"};
    for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
        const char *service = tables[i];
        CLEANUP(freep)
        char *trap = xasprintf("CREATE TRIGGER trap BEFORE INSERT ON %s"
                               " BEGIN SELECT RAISE(ABORT, 'trapped'); END",
                               tables[i]);
        run_sql(trap);
        assert_fails(upload_cpu(service, "main;work", 1, "key"), ERROR_SYSTEM, "trapped");
        for (size_t j = 0; j < ARRAY_SIZE(tables); j++) {
            CLEANUP(freep) char *count = xasprintf("SELECT count(*) FROM %s", tables[j]);
            assert_int_equal(run_sql(count), i);
        }
        run_sql("DROP TRIGGER trap");
        assert_ok(upload_cpu(service, "main;work", 1, "key"));
        assert_int_equal(total_of("{}", "cpu"), i + 1);
    }
}

enum {
    THREAD_COUNT = 8,
    UPLOADS_PER_THREAD = 25,
};

/* Returns the first surprise, since only the main thread may assert. */
static void *upload_and_query(void *service)
{
    bool doomed = strcmp(service, "doomed") == 0 || !*(char *)service;
    for (int64_t i = 1; i <= UPLOADS_PER_THREAD; i++) {
        CLEANUP(freep) char *stack = xasprintf("main;%s;%" PRId64, (char *)service, i);
        CLEANUP(error_destroyp) struct error *error = upload_cpu(service, stack, 1, NULL);
        if (doomed != (error != NULL))
            return doomed ? error_create(ERROR_SYSTEM, "a doomed upload passed") : MOVE(error);
        CLEANUP(profile_deinit) struct profile result = {0};
        TRY(merge("{}", "cpu", 0, INT64_MAX, &result));
        if (!doomed && profile_total(&result, 0) < i)
            return error_create(ERROR_SYSTEM, "an acknowledged upload is not visible");
    }
    return NULL;
}

TEST(concurrent_uploads_all_count_and_one_that_fails_takes_no_other_with_it)
{
    if (folder)
        run_sql("CREATE TRIGGER trap BEFORE INSERT ON dictionaries WHEN new.service = 'doomed'"
                " BEGIN SELECT RAISE(ABORT, 'trapped'); END");
    pthread_t threads[THREAD_COUNT];
    for (size_t i = 0; i < THREAD_COUNT; i++) {
        const char *service = i ? services[i % 2] : folder ? "doomed" : "";
        assert_int_equal(pthread_create(&threads[i], NULL, upload_and_query, (void *)service), 0);
    }
    void *errors[THREAD_COUNT];
    for (size_t i = 0; i < THREAD_COUNT; i++)
        pthread_join(threads[i], &errors[i]);
    for (size_t i = 0; i < THREAD_COUNT; i++)
        assert_ok(errors[i]);
    reopen(SQLITE_STORE_LIMITS);
    assert_int_equal(total_of("{}", "cpu"), (THREAD_COUNT - 1) * UPLOADS_PER_THREAD);
}

TEST(an_open_snapshot_does_not_hold_up_an_upload)
{
    CLEANUP(freep) char *path = xasprintf("%s/smolder.db", folder);
    CLEANUP(database_close) struct database reader = {0};
    assert_ok(database_open(path, false, &reader));
    assert_ok(database_script(&reader, "BEGIN; SELECT * FROM profiles"));
    assert_ok(upload_cpu("cart", "main", 1, NULL));
    assert_int_equal(total_of("{}", "cpu"), 1);
}

TEST(labels_are_checked_sorted_and_listed)
{
    CLEANUP(profile_deinit) struct profile profile = profile_of_type("cpu", "nanoseconds");
    add_stack(&profile, "main", 4);
    struct series_label labels[] = {
        {"zone", "old"}, {"service", "it's"}, {"env", "gone"}, {"zone", "new"}, {"env", ""},
    };
    struct upload upload = {&profile, labels, ARRAY_SIZE(labels), EPOCH, NULL};
    assert_ok(store_add(store, &upload));
    upload.time += SECOND;
    assert_ok(store_add(store, &upload));

    CLEANUP(series_list_deinit) struct series_list list = {0};
    assert_ok(store_list(store, &(struct store_query){.to = EPOCH}, &list));
    assert_int_equal(list.series.count, 0);
    assert_ok(store_list(store, &(struct store_query){.to = INT64_MAX}, &list));
    assert_int_equal(list.series.count, 1);
    struct series series = list.series.items[0];
    assert_int_equal(series.label_count, 2);
    assert_string_equal(series.labels[0].value, "it's");
    assert_string_equal(series.labels[1].value, "new");
    assert_int_equal(series.profiles, 2);
    assert_int_equal(series.total, 8);
    assert_int_equal(series.last_seen, EPOCH + SECOND);

    upload.label_count = 1;
    assert_fails(store_add(store, &upload), ERROR_USAGE, "no service");
    labels[0].key = "a b";
    assert_fails(store_add(store, &upload), ERROR_USAGE, "not a label key");
}

TEST(damage_is_reported_and_never_misread)
{
    assert_ok(upload_cpu("cart", "main;work", 1, NULL));
    const char *const harms[] = {
        "UPDATE blocks SET data = substr(data, 1, length(data) - 4) || x'00000000'",
        "DELETE FROM blocks",
        "UPDATE vectors SET data = x'01'",
        "DELETE FROM vectors",
    };
    for (size_t i = 0; i < ARRAY_SIZE(harms); i++) {
        run_sql(harms[i]);
        CLEANUP(profile_deinit) struct profile result = {0};
        assert_fails(merge("{}", "cpu", 0, INT64_MAX, &result), ERROR_SYSTEM, "damaged");
    }
}

TEST(a_folder_in_use_or_in_another_format_is_refused)
{
    struct store *second = NULL;
    assert_fails(sqlite_store_open(folder, SQLITE_STORE_LIMITS, &second), ERROR_SYSTEM,
                 "another server");
    store_close(MOVE(store));
    run_sql("PRAGMA user_version = 99");
    assert_fails(sqlite_store_open(folder, SQLITE_STORE_LIMITS, &second), ERROR_UNSUPPORTED,
                 "format version 99");
    run_sql("PRAGMA application_id = 7");
    assert_fails(sqlite_store_open(folder, SQLITE_STORE_LIMITS, &second), ERROR_INPUT,
                 "not Smolder's");
}

TEST(a_new_database_can_give_space_back)
{
    assert_int_equal(run_sql("PRAGMA auto_vacuum"), 2);
    assert_int_equal(run_sql("PRAGMA page_size"), 8192);
}

TEST(the_outline_spans_all_series)
{
    struct store_outline outline = {0};
    assert_ok(store_outline(store, &outline));
    assert_false(outline.has_profiles);
    CLEANUP(profile_deinit) struct profile profile = profile_of_type("wall", "nanoseconds");
    assert_ok(upload_as(&profile, "cart", "a", EPOCH + 5, NULL));
    assert_ok(upload_as(&profile, "search", "a", 0, NULL));
    assert_ok(upload_cpu("cart", "main", 1, NULL));
    assert_ok(store_outline(store, &outline));
    assert_true(outline.has_profiles);
    assert_int_equal(outline.first_seen, 0);
    assert_int_equal(outline.last_seen, EPOCH + 5);
    assert_int_equal(outline.default_types.count, folder ? 0 : 2);
    vector_for_each(choice, &outline.default_types)
        assert_string_equal(choice->type, strcmp(choice->service, "cart") == 0 ? "cpu" : "wall");
    store_outline_deinit(&outline);
}

TEST(where_chooses_among_ids)
{
    CLEANUP(profile_deinit) struct profile profile = profile_of_type("cpu", "nanoseconds");
    const char *const ids[] = {"a1", "b2"};
    for (size_t i = 0; i < ARRAY_SIZE(ids); i++) {
        struct label label = {profile_add_text(&profile, "span_id"),
                              profile_add_text(&profile, ids[i])};
        struct sample sample = {.labels = profile_add_labels(&profile, &label, 1)};
        *profile_add_sample(&profile, sample) = 3 + (int64_t)i;
    }
    assert_ok(upload_as(&profile, "cart", "a", EPOCH, NULL));
    CLEANUP(selector_deinit) struct selector where = {0};
    assert_ok(selector_parse("span_id=b2", &where));
    for (int drops = 0; drops < 2; drops++) {
        struct store_query query = {
            .type = "cpu", .to = INT64_MAX, .drops_ids = drops, .where = &where};
        CLEANUP(store_loan_deinit) struct store_loan loan = {0};
        assert_ok(store_borrow(store, &query, &loan));
        assert_int_equal(loan.profile.samples.count, 1);
        assert_int_equal(profile_total(&loan.profile, 0), drops ? 7 : 4);
    }
}

TEST(a_profile_that_is_given_up_is_lent_without_a_copy)
{
    CLEANUP(profile_deinit) struct profile profile = profile_of_type("cpu", "microseconds");
    add_stack(&profile, "main;work", 3);
    add_stack(&profile, "main;idle", 0);
    *profile_add_sample(&profile, (struct sample){.stack = 2, .time = EPOCH}) = 4;
    vector_push(&profile.comments, profile_add_text(&profile, "not kept"));
    profile.duration = 9;
    const struct stack *stacks = profile.stacks.items;
    struct series_label service = {LABEL_SERVICE, "cart"};
    assert_ok(
        store_add(store, &(struct upload){&profile, &service, 1, EPOCH, .given_up = &profile}));

    CLEANUP(store_loan_deinit) struct store_loan loan = {0};
    assert_ok(store_borrow(store, &(struct store_query){.type = "cpu", .to = INT64_MAX}, &loan));
    assert_true(loan.is_lent);
    assert_ptr_equal(loan.profile.stacks.items, stacks);
    assert_int_equal(loan.profile.samples.count, 1);
    assert_int_equal(loan.profile.samples.items[0].time, 0);
    assert_int_equal(profile_total(&loan.profile, 0), 7 * MICROSECOND);
    assert_string_equal(profile_text(&loan.profile, loan.profile.types.items[0].unit),
                        "nanoseconds");
    assert_int_equal(loan.profile.comments.count, 0);
    assert_int_equal(loan.profile.start, EPOCH);
    assert_int_equal(loan.profile.duration, 9);
}

TEST(uploads_beyond_the_limit_are_refused_whole)
{
    CLEANUP(profile_deinit) struct profile small = profile_of_type("cpu", "nanoseconds");
    CLEANUP(profile_deinit) struct profile large = profile_of_type("cpu", "nanoseconds");
    add_stack(&small, "main", 1);
    for (uint64_t number = 1; number <= 10000; number++)
        *profile_add_sample(&large, (struct sample){generate_stack(&large, number)}) = 1;
    assert_ok(upload_as(&large, "first", "a", EPOCH, "old"));
    memory_store_limit(store, KiB(100));

    struct series_label service = {LABEL_SERVICE, "cart"};
    struct upload both[] = {{&small, &service, 1, EPOCH, "key"}, {&large, &service, 1, EPOCH}};
    assert_fails(store_add_all(store, both, 2), ERROR_TOO_LARGE, "of the 100 KiB that uploads");
    assert_int_equal(total_of("{}", "cpu"), 10000);
    assert_ok(upload_as(&large, "first", "a", EPOCH, "old"));
    both[1] = both[0];
    assert_ok(store_add_all(store, both, 2));
    assert_int_equal(total_of("{}", "cpu"), 10001);

    int64_t kept = 0;
    struct error *error = NULL;
    while (kept < 1000 && !(error = upload_as(&small, "more", "a", EPOCH, NULL)))
        kept++;
    assert_fails(error, ERROR_TOO_LARGE, "is left");
    assert_int_equal(total_of("{service=\"more\"}", "cpu"), kept);
}

static struct short_text id_of(size_t upload, size_t span)
{
    struct short_text id;
    snprintf(id.text, sizeof(id.text), "%08zX%08zX", upload + 1, span);
    return id;
}

/* Each span has a value of its own. */
static void upload_spans(size_t upload, size_t count, int64_t time)
{
    CLEANUP(profile_deinit) struct profile profile = profile_of_type("cpu", "nanoseconds");
    for (size_t i = 0; i < count; i++) {
        struct label id = {profile_add_text(&profile, "span_id"),
                           profile_add_text(&profile, id_of(upload, i).text)};
        *profile_add_sample(&profile, (struct sample){0, profile_add_labels(&profile, &id, 1)}) =
            (int64_t)(upload * 100000 + i + 1);
    }
    assert_ok(upload_as(&profile, services[upload % 2], hosts[upload % 3], time, NULL));
}

static int64_t total_of_span(size_t upload, size_t span, int64_t from, int64_t to)
{
    struct short_text id;
    snprintf(id.text, sizeof(id.text), "%zx%08zx", upload + 1, span);
    struct store_query query = {NULL, "cpu", from, to, .ids = {(const char *[]){id.text}, 1}};
    CLEANUP(profile_deinit) struct profile result = {0};
    CLEANUP(series_list_deinit) struct series_list list = {0};
    assert_ok(store_merge(store, &query, &result));
    assert_ok(store_list(store, &query, &list));
    assert_int_equal(list.series.count, result.samples.count);
    return profile_total(&result, 0);
}

TEST(an_id_is_found_wherever_the_index_has_it_and_goes_with_its_profile)
{
    enum {
        UPLOADS = 12,
        SPANS = 30000
    };
    /* An hour apart, in pairs, and out of order. */
    int64_t times[UPLOADS];
    for (size_t i = 0; i < UPLOADS; i++) {
        times[i] =
            clock_wall() / SECOND * SECOND - (int64_t)(1 + (i / 2 * 5 + 3) % 6) * 3600 * SECOND;
        upload_spans(i, SPANS, times[i]);
    }
    for (size_t i = 0; i < UPLOADS; i += 2) {
        size_t span = i * 2711;
        assert_int_equal(total_of_span(i, span, times[i], times[i] + 1), i * 100000 + span + 1);
        assert_int_equal(total_of_span(i, span, 0, times[i]), 0);
        assert_int_equal(total_of_span(i, SPANS, 0, INT64_MAX), 0);
    }
    if (!folder)
        return;
    assert_int_equal(run_sql("SELECT count(*) FROM id_runs"), 1);
    assert_int_equal(run_sql("SELECT count(*) FROM id_lists"), 3);
    struct sqlite_store_limits limits = SQLITE_STORE_LIMITS;
    limits.retention = 5400 * SECOND;
    reopen(limits);
    assert_ok(sqlite_store_trim(store));
    assert_int_equal(total_of_span(0, 0, 0, INT64_MAX), 0);
    assert_int_equal(total_of_span(6, 0, 0, INT64_MAX), 600001);
    limits.retention = SECOND;
    reopen(limits);
    assert_ok(sqlite_store_trim(store));
    assert_int_equal(run_sql("SELECT count(*) FROM (SELECT id FROM id_runs UNION ALL"
                             " SELECT id FROM id_pages UNION ALL SELECT id FROM id_lists)"),
                     0);
}

#define STORE_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
#define MEMORY_TEST(name)                                  \
    {                                                      \
#name "_in_memory", name, set_up_memory, tear_down \
    }
#define SHARED_TEST(name) STORE_TEST(name), MEMORY_TEST(name)

int main(void)
{
    const struct CMUnitTest tests[] = {
        SHARED_TEST(any_query_equals_the_plain_merge_of_the_uploads),
        SHARED_TEST(levels_average_over_time_and_add_across_series),
        SHARED_TEST(a_level_counts_for_the_time_that_it_was_there),
        STORE_TEST(a_long_range_is_read_from_few_vectors_and_a_late_upload_still_counts),
        STORE_TEST(a_roll_up_that_fails_costs_no_upload_and_is_made_later),
        STORE_TEST(a_damaged_profile_keeps_only_its_own_spans_from_being_rolled_up),
        SHARED_TEST(levels_whose_sum_is_out_of_range_keep_their_mean),
        SHARED_TEST(counts_with_a_cpu_period_and_times_in_any_unit_are_all_cpu),
        SHARED_TEST(different_units_are_never_added),
        SHARED_TEST(extreme_values_survive_and_sums_do_not_wrap),
        SHARED_TEST(a_repeated_key_counts_once_for_each_service),
        STORE_TEST(a_failed_upload_leaves_nothing_behind),
        SHARED_TEST(concurrent_uploads_all_count_and_one_that_fails_takes_no_other_with_it),
        STORE_TEST(an_open_snapshot_does_not_hold_up_an_upload),
        SHARED_TEST(labels_are_checked_sorted_and_listed),
        STORE_TEST(damage_is_reported_and_never_misread),
        STORE_TEST(a_folder_in_use_or_in_another_format_is_refused),
        STORE_TEST(a_new_database_can_give_space_back),
        SHARED_TEST(the_outline_spans_all_series),
        SHARED_TEST(where_chooses_among_ids),
        SHARED_TEST(an_id_is_found_wherever_the_index_has_it_and_goes_with_its_profile),
        MEMORY_TEST(a_profile_that_is_given_up_is_lent_without_a_copy),
        MEMORY_TEST(uploads_beyond_the_limit_are_refused_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
