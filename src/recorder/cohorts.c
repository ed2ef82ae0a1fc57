#include "recorder/cohorts.h"

#include "base/log.h"
#include "profile/merge.h"
#include "recorder/labels.h"

/* Keeps a list of facts apart from any list of labels. */
#define PROVISIONAL "(provisional)"

static void drop_waiting(struct cohort *cohort)
{
    vector_for_each(portion, &cohort->waiting)
        profile_deinit(&portion->entry.profile);
    vector_deinit(&cohort->waiting);
}

static void cohort_destroy(struct cohort *cohort)
{
    strbuf_deinit(&cohort->labels);
    drop_waiting(cohort);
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
    cohort->wants_build = !labels_find(strbuf_span(&labels), PROCESS_VERSION).data;
    cohort->is_provisional = labels_find(strbuf_span(&labels), PROVISIONAL).data;
    cohort->ruling = cohort->is_provisional ? RULING_WAIT : RULING_KEEP;
    labels = (struct strbuf){0};
    return map_put(&table->by_labels, key)->pointer = cohort;
}

static struct cohort *find_overflow(struct cohort_table *table, struct span given)
{
    static const char other[] = PROCESS_SERVICE "=" SERVICE_OTHER;
    struct cohort *cohort = find_or_add(table, given, (struct span){other, sizeof(other)}, true);
    cohort->builds.is_collection = true;
    table->overflow = cohort->id;
    return cohort;
}

struct cohort *cohort_table_find(struct cohort_table *table, struct span given, struct span found)
{
    struct cohort *cohort = find_or_add(table, given, found, table->by_labels.count < MAX_COHORTS);
    return cohort ? cohort : find_overflow(table, given);
}

struct cohort *cohort_table_find_provisional(struct cohort_table *table, struct span given,
                                             struct span facts)
{
    static const char mark[] = PROVISIONAL "=1";
    struct cohort *cohort = find_or_add(table, (struct span){mark, sizeof(mark)}, facts,
                                        table->by_labels.count < MAX_COHORTS);
    return cohort ? cohort : find_overflow(table, given);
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

const char *language_name(uint32_t language)
{
    static const char *const compiled[] = {[LANGUAGE_UNDECIDED] = "native",
                                           [LANGUAGE_NATIVE] = "native",
                                           [LANGUAGE_RUST] = "rust",
                                           [LANGUAGE_GO] = "go"};
    return language < LANGUAGE_RUNTIME
               ? compiled[language]
               : frame_kind_name((enum frame_kind)(language - LANGUAGE_RUNTIME));
}

static void hand_over(struct cohort *cohort, struct cohort *successor)
{
    cohort->successor = successor;
    if (cohort->window.to)
        cohort_note(successor, cohort->window);
    successor->created = MIN(successor->created, cohort->created);
    successor->language = MAX(successor->language, cohort->language);
    builds_merge(&successor->builds, &cohort->builds);
    vector_append(&successor->waiting, cohort->waiting.items, cohort->waiting.count);
    vector_deinit(&cohort->waiting);
}

void cohort_table_judge(struct cohort_table *table, const struct window *window,
                        struct judge *judge, struct span given)
{
    CLEANUP(vector_deinit) VECTOR(struct cohort *) provisional = {0};
    map_for_each(entry, &table->by_labels) {
        if (((struct cohort *)entry->pointer)->is_provisional)
            vector_push(&provisional, entry->pointer);
    }
    for (size_t i = 0; i < provisional.count; i++) {
        struct cohort *cohort = provisional.items[i];
        settle_language(cohort, window);
        CLEANUP(strbuf_deinit) struct strbuf facts = {0};
        CLEANUP(strbuf_deinit) struct strbuf labels = {0};
        strbuf_add_span(&facts, strbuf_span(&cohort->labels));
        if (cohort->is_sure)
            labels_add(&facts, PROCESS_LANGUAGE, span_of(language_name(cohort->language)));
        bool may_wait = !window->is_last && window->to - cohort->created < RULING_PATIENCE;
        cohort->ruling = judge->decide(judge, strbuf_span(&facts), may_wait, &labels);
        cohort->successor = NULL;
        if (cohort->ruling == RULING_KEEP)
            hand_over(cohort, cohort_table_find(table, given, strbuf_span(&labels)));
        else if (cohort->ruling == RULING_EXCLUDE)
            drop_waiting(cohort);
    }
}

static bool is_language_given(const struct cohort *cohort)
{
    return !cohort->is_provisional &&
           labels_find(strbuf_span(&cohort->labels), PROCESS_LANGUAGE).data;
}

/* `language` and `build` are those of some samples, as far as they showed any. */
static void add_labels(const struct cohort *cohort, uint32_t language, const char *build,
                       struct strbuf *labels)
{
    strbuf_add_span(labels, strbuf_span(&cohort->labels));
    language = language == LANGUAGE_UNDECIDED ? cohort->language : language;
    /* An interpreter's build id says nothing of the service, and nor does that of its helper. */
    const char *version = builds_choose(&cohort->builds, build);
    if (cohort->wants_build && *version && MAX(language, cohort->language) < LANGUAGE_RUNTIME)
        labels_add(labels, PROCESS_VERSION, span_of(version));
    if (language != LANGUAGE_UNDECIDED && !is_language_given(cohort))
        labels_add(labels, PROCESS_LANGUAGE, span_of(language_name(language)));
}

struct dividing {
    const struct window *window;
    struct division *division;
    struct map portions; /* their indexes plus one, by a hash of what sets them apart */
};

static uint32_t find_portion(struct dividing *dividing, struct cohort *cohort, uint32_t language,
                             const char *build)
{
    bool must_wait =
        cohort->is_provisional ||
        (!cohort->is_sure && (!is_language_given(cohort) || (cohort->wants_build && *build)));
    CLEANUP(strbuf_deinit) struct strbuf labels = {0};
    if (must_wait)
        strbuf_printf(&labels, "%u %u %s", cohort->id, language, build);
    else
        add_labels(cohort, language, build, &labels);
    struct map_entry *known = map_put(&dividing->portions, hash_bytes(labels.data, labels.length));
    if (known->value)
        return (uint32_t)known->value - 1;

    const struct window *window = dividing->window;
    struct portion portion = {.undecided = must_wait ? cohort : NULL, .language = language};
    snprintf(portion.build.hex, sizeof(portion.build.hex), "%s", build);
    if (!must_wait)
        strbuf_add_span(&portion.entry.labels, strbuf_span(&labels));
    struct profile *profile = &portion.entry.profile;
    gauges_begin_profile(profile, window->period);
    int64_t from = MIN(MAX(cohort->window.from, window->from), window->to);
    profile->start = window->epoch + from;
    /* A sample stands for a whole period, however briefly its process lived. */
    profile->duration = MAX(MIN(cohort->window.to, window->to) - from, window->period);
    vector_push(&dividing->division->portions, portion);
    known->value = dividing->division->portions.count;
    return (uint32_t)known->value - 1;
}

/* The cohort that gets its samples in this window; NULL if they are dropped. */
static struct cohort *find_heir(struct cohort *cohort)
{
    if (cohort->ruling == RULING_EXCLUDE)
        return NULL;
    return cohort->successor ? cohort->successor : cohort;
}

void cohort_table_divide(struct cohort_table *table, const struct window *window,
                         const struct tally *tally, struct division *division)
{
    CLEANUP(map_deinit) struct map by_id = {0};
    map_for_each(entry, &table->by_labels) {
        struct cohort *cohort = entry->pointer;
        settle_language(cohort, window);
        map_put(&by_id, cohort->id)->pointer = find_heir(cohort);
    }
    struct dividing dividing = {window, division};
    CLEANUP(map_deinit) struct map sampled = {0};
    vector_push(&division->by_task, UINT32_MAX);
    for (uint32_t id = 1; id < interner_count(&tally->tasks); id++) {
        const struct task *task = tally_task(tally, id);
        struct cohort *cohort = map_get(&by_id, task->cohort);
        const char *build = task->build ? interner_get(&tally->names, task->build - 1).data : "";
        uint32_t index =
            cohort ? find_portion(&dividing, cohort, task->language, build) : UINT32_MAX;
        vector_push(&division->by_task, index);
        if (!cohort)
            continue;
        division->portions.items[index].has_samples = true;
        map_put(&sampled, cohort->id);
    }
    map_for_each(entry, &table->by_labels) {
        struct cohort *cohort = entry->pointer;
        /* A rate that left out the time spent idle would be too high. */
        if (find_heir(cohort) == cohort && cohort->window.to > window->from &&
            !map_find(&sampled, cohort->id))
            find_portion(&dividing, cohort, LANGUAGE_UNDECIDED, "");
        cohort->window = (struct presence){0};
    }
    map_deinit(&dividing.portions);
}

/* Only some profiles have the types of markers and regions. */
static void add_types(struct profile *to, const struct profile *from)
{
    vector_for_each(type, &from->types)
        profile_add_type(to, span_of(profile_text(from, type->name)),
                         span_of(profile_text(from, type->unit)));
}

/* Takes `entry` if both turn out to be of one series at one time, which must not count twice. */
static bool absorb(struct service_profile *into, struct service_profile *entry)
{
    struct profile *a = &into->profile;
    struct profile *b = &entry->profile;
    int64_t end = MAX(a->start + a->duration, b->start + b->duration);
    int64_t overlap = a->duration + b->duration - (end - MIN(a->start, b->start));
    if (2 * overlap < MIN(a->duration, b->duration) ||
        !span_equal(strbuf_span(&into->labels), strbuf_span(&entry->labels)))
        return false;
    add_types(a, b);
    add_types(b, a);
    log_error(profile_merge(a, b));
    a->duration = end - a->start;
    strbuf_deinit(&entry->labels);
    profile_deinit(&entry->profile);
    return true;
}

static void release(struct cohort *cohort, service_profile_vector *profiles)
{
    size_t first = profiles->count;
    vector_for_each(portion, &cohort->waiting) {
        add_labels(cohort, portion->language, portion->build.hex, &portion->entry.labels);
        size_t i = first;
        while (i < profiles->count && !absorb(&profiles->items[i], &portion->entry))
            i++;
        if (i == profiles->count)
            vector_push(profiles, portion->entry);
    }
    vector_deinit(&cohort->waiting);
}

void cohort_table_collect(struct cohort_table *table, struct division *division,
                          service_profile_vector *profiles)
{
    vector_for_each(portion, &division->portions) {
        if (portion->undecided)
            vector_push(&portion->undecided->waiting, *portion);
    }
    CLEANUP(vector_deinit) u64_vector ended = {0};
    map_for_each(entry, &table->by_labels) {
        struct cohort *cohort = entry->pointer;
        if (cohort->is_provisional ? cohort->ruling == RULING_WAIT : !cohort->is_sure)
            continue;
        release(cohort, profiles);
        /* One that has been sampled since the division is still needed. */
        if (!cohort->users && !cohort->window.to)
            vector_push(&ended, entry->key);
    }
    vector_for_each(portion, &division->portions) {
        if (!portion->undecided)
            vector_push(profiles, portion->entry);
    }
    vector_for_each(key, &ended) {
        cohort_destroy(map_get(&table->by_labels, *key));
        map_remove(&table->by_labels, *key);
    }
    vector_deinit(&division->portions);
    vector_deinit(&division->by_task);
}
