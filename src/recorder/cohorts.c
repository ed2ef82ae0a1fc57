#include "recorder/cohorts.h"

#include "recorder/labels.h"
#include "recorder/namer.h"

static void cohort_destroy(struct cohort *cohort)
{
    strbuf_deinit(&cohort->labels);
    service_profiles_deinit(&cohort->waiting);
    free(cohort);
}

void cohort_table_deinit(struct cohort_table *table)
{
    map_for_each(entry, &table->by_labels)
        cohort_destroy(entry->pointer);
    map_deinit(&table->by_labels);
}

/* NULL if it is new, and there is no room. */
static struct cohort *find_or_add(struct cohort_table *table, struct span given, struct span found,
                                  bool has_room)
{
    CLEANUP(strbuf_deinit) struct strbuf labels = {0};
    strbuf_add_span(&labels, given);
    strbuf_add_span(&labels, found);
    labels_normalise(&labels);
    uint64_t key = hash_bytes(strbuf_text(&labels), labels.length);
    for (struct cohort *known; (known = map_get(&table->by_labels, key)); key++) {
        if (span_equal(strbuf_span(&known->labels), strbuf_span(&labels)))
            return known;
    }
    if (!has_room)
        return NULL;
    struct cohort *cohort = xmalloc(sizeof(*cohort));
    table->last_id += table->last_id == UINT32_MAX ? 2 : 1;
    *cohort = (struct cohort){table->last_id, labels, .created = clock_monotonic()};
    labels = (struct strbuf){0};
    return map_put(&table->by_labels, key)->pointer = cohort;
}

struct cohort *cohort_table_find(struct cohort_table *table, struct span given, struct span found)
{
    struct cohort *cohort = find_or_add(table, given, found, table->by_labels.count < MAX_COHORTS);
    if (cohort)
        return cohort;
    static const char other[] = PROCESS_SERVICE "=" SERVICE_OTHER;
    cohort = find_or_add(table, given, (struct span){other, sizeof(other)}, true);
    table->overflow = cohort->id;
    return cohort;
}

void cohort_note(struct cohort *cohort, struct presence presence)
{
    struct presence *all = &cohort->window;
    all->from = all->to ? MIN(all->from, presence.from) : presence.from;
    all->to = MAX(all->to, presence.to);
    all->language = MAX(all->language, presence.language);
    all->is_sure |= presence.is_sure;
}

static void settle_language(struct cohort *cohort, const struct window *window)
{
    const struct presence *seen = &cohort->window;
    /* A launcher that outlasts its runtime for a moment does not change the language. */
    cohort->language = seen->is_sure ? seen->language : MAX(cohort->language, seen->language);
    cohort->is_sure |=
        seen->is_sure || window->is_last || window->to - cohort->created >= LANGUAGE_PATIENCE;
}

static bool is_language_given(const struct cohort *cohort)
{
    return labels_find(strbuf_span(&cohort->labels), PROCESS_LANGUAGE).data;
}

static void add_language(struct service_profile *entry, uint32_t language)
{
    static const char *const compiled[] = {
        [LANGUAGE_NATIVE] = "native", [LANGUAGE_RUST] = "rust", [LANGUAGE_GO] = "go"};
    if (language == LANGUAGE_UNDECIDED)
        return;
    const char *name = language < LANGUAGE_RUNTIME
                           ? compiled[language]
                           : frame_kind_name((enum frame_kind)(language - LANGUAGE_RUNTIME));
    labels_add(&entry->labels, PROCESS_LANGUAGE, span_of(name));
}

struct dividing {
    const struct window *window;
    struct division *division;
    struct map portions; /* their indexes plus one, by cohort and language */
};

static uint32_t find_portion(struct dividing *dividing, struct cohort *cohort, uint32_t language)
{
    bool is_given = is_language_given(cohort);
    if (is_given || language == LANGUAGE_UNDECIDED)
        language = is_given ? LANGUAGE_UNDECIDED : cohort->language;
    struct map_entry *known = map_put(&dividing->portions, (uint64_t)cohort->id << 32 | language);
    if (known->value)
        return (uint32_t)known->value - 1;

    const struct window *window = dividing->window;
    struct portion portion = {.undecided = is_given || cohort->is_sure ? NULL : cohort};
    strbuf_add_span(&portion.entry.labels, strbuf_span(&cohort->labels));
    if (!portion.undecided)
        add_language(&portion.entry, language);
    struct profile *profile = &portion.entry.profile;
    namer_begin_profile(profile, window->period);
    int64_t from = MIN(MAX(cohort->window.from, window->from), window->to);
    profile->start = window->epoch + from;
    /* A sample stands for a whole period, however briefly its process lived. */
    profile->duration = MAX(MIN(cohort->window.to, window->to) - from, window->period);
    vector_push(&dividing->division->portions, portion);
    known->value = dividing->division->portions.count;
    return (uint32_t)known->value - 1;
}

void cohort_table_divide(struct cohort_table *table, const struct window *window,
                         const struct tally *tally, struct division *division)
{
    CLEANUP(map_deinit) struct map by_id = {0};
    map_for_each(entry, &table->by_labels) {
        struct cohort *cohort = entry->pointer;
        settle_language(cohort, window);
        map_put(&by_id, cohort->id)->pointer = cohort;
    }
    struct dividing dividing = {window, division};
    CLEANUP(map_deinit) struct map sampled = {0};
    vector_push(&division->by_task, UINT32_MAX);
    for (uint32_t id = 1; id < interner_count(&tally->tasks); id++) {
        const struct task *task = tally_task(tally, id);
        uint32_t index = find_portion(&dividing, map_get(&by_id, task->cohort), task->language);
        division->portions.items[index].has_samples = true;
        vector_push(&division->by_task, index);
        map_put(&sampled, task->cohort);
    }
    map_for_each(entry, &table->by_labels) {
        struct cohort *cohort = entry->pointer;
        /* A rate that left out the time spent idle would be too high. */
        if (cohort->window.to > window->from && !map_find(&sampled, cohort->id))
            find_portion(&dividing, cohort, LANGUAGE_UNDECIDED);
        cohort->window = (struct presence){0};
    }
    map_deinit(&dividing.portions);
}

void cohort_table_collect(struct cohort_table *table, struct division *division,
                          service_profile_vector *profiles)
{
    CLEANUP(vector_deinit) u64_vector ended = {0};
    map_for_each(entry, &table->by_labels) {
        struct cohort *cohort = entry->pointer;
        if (!cohort->is_sure)
            continue;
        vector_for_each(waiting, &cohort->waiting) {
            add_language(waiting, cohort->language);
            vector_push(profiles, *waiting);
        }
        vector_deinit(&cohort->waiting);
        /* One that has been sampled since the division is still needed. */
        if (!cohort->users && !cohort->window.to)
            vector_push(&ended, entry->key);
    }
    vector_for_each(portion, &division->portions) {
        service_profile_vector *to = portion->undecided ? &portion->undecided->waiting : profiles;
        vector_push(to, portion->entry);
    }
    vector_for_each(key, &ended) {
        cohort_destroy(map_get(&table->by_labels, *key));
        map_remove(&table->by_labels, *key);
    }
    vector_deinit(&division->portions);
    vector_deinit(&division->by_task);
}
