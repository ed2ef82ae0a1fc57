#include "recorder/labelling.h"

#include <limits.h>
#include <unistd.h>

#include "base/file.h"
#include "capture/procfs.h"
#include "recorder/labels.h"

/* A process that has used this much CPU time without loading a runtime is taken to have none. */
#define PROOF_OF_NO_RUNTIME (200 * MILLISECOND)
/* One that has lived this long is no passing helper, however little it does. */
#define PROOF_OF_LASTING (10 * SECOND)
#define LOOK_INTERVAL SECOND

enum {
    MAX_ANCESTORS = 64,
    MAX_PLACES = 1024,
};

static void forget_places(struct labelling *labelling)
{
    map_for_each(entry, &labelling->places) {
        strbuf_deinit(entry->pointer);
        free(entry->pointer);
    }
    map_deinit(&labelling->places);
}

void labelling_deinit(struct labelling *labelling)
{
    forget_places(labelling);
}

static const struct strbuf *add_place(struct labelling *labelling, uint64_t key,
                                      const struct strbuf *cgroups, const struct strbuf *own)
{
    if (labelling->places.count >= MAX_PLACES)
        forget_places(labelling);
    struct strbuf *place = map_put(&labelling->places, key)->pointer = xcalloc(1, sizeof(*place));
    struct judge *judge = labelling->options->judge;
    judge->locate(judge, labelling->processes->proc, strbuf_span(cgroups), strbuf_span(own), place);
    return place;
}

/* Either is NULL if it cannot tell, and valid until the next place is found. */
static const struct strbuf *ask_sampler(struct labelling *labelling, uint64_t key)
{
    struct sampler *sampler = labelling->processes->sampler;
    const struct strbuf *known = map_get(&labelling->places, key);
    if (known || !key || !sampler)
        return known;
    CLEANUP(strbuf_deinit) struct strbuf cgroups = {0};
    CLEANUP(strbuf_deinit) struct strbuf own = {0};
    if (!sampler->type->describe_cgroups(sampler, key, &cgroups) ||
        !sampler->type->describe_cgroups(sampler, 0, &own))
        return NULL;
    return add_place(labelling, key, &cgroups, &own);
}

static const struct strbuf *ask_procfs(struct labelling *labelling, uint32_t pid)
{
    int proc = labelling->processes->proc;
    CLEANUP(strbuf_deinit) struct strbuf cgroups = {0};
    error_destroy(procfs_read(proc, pid, "cgroup", &cgroups));
    /* In v1, a process that is ending shows as being at the top. */
    if (!cgroups.length || (strstr(cgroups.data, ":/\n") && !procfs_has_environment(proc, pid)))
        return NULL;
    uint64_t key = hash_bytes(cgroups.data, cgroups.length);
    const struct strbuf *known = map_get(&labelling->places, key);
    if (known)
        return known;
    CLEANUP(strbuf_deinit) struct strbuf own = {0};
    error_destroy(procfs_read(proc, (uint32_t)getpid(), "cgroup", &own));
    return add_place(labelling, key, &cgroups, &own);
}

static uint32_t parent_of(const struct labelling *labelling, uint32_t pid)
{
    const struct process *known = process_table_find(labelling->processes, pid);
    return known ? known->parent : 0;
}

static void leave_cohort(struct process *process)
{
    if (!process->cohort)
        return;
    process_leave_cohort(process);
    process->presence.from = process->presence.to;
}

static void set_place(struct labelling *labelling, struct process *process, struct span place)
{
    struct identity *identity = &process->identity;
    if (identity->has_place && span_equal(place, strbuf_span(&identity->place)))
        return;
    leave_cohort(process);
    strbuf_set_length(&identity->place, 0);
    strbuf_add_span(&identity->place, place);
    identity->has_place = true;
    identity->is_excluded = false;
    struct judge *judge = labelling->options->judge;
    identity->is_place_excluded = judge->may_exclude && judge->excludes_place(judge, place);
}

static void follow_place(struct labelling *labelling, struct process *process,
                         const struct snapshot *snapshot)
{
    struct identity *identity = &process->identity;
    if (LIKELY(identity->has_place) &&
        (snapshot->cgroups ? snapshot->cgroups == identity->cgroups
                           : identity->cgroups || snapshot->time < identity->next_look))
        return;
    identity->cgroups = snapshot->cgroups;
    identity->next_look = snapshot->time + LOOK_INTERVAL;
    const struct strbuf *place = ask_sampler(labelling, snapshot->cgroups);
    place = place ? place : ask_procfs(labelling, process->pid);
    if (!place && identity->has_place)
        return;
    uint32_t pid = snapshot->kernel_thread ? 0 : process->parent;
    for (int i = 0; !place && pid && i < MAX_ANCESTORS; i++, pid = parent_of(labelling, pid))
        place = ask_procfs(labelling, pid);
    set_place(labelling, process, place ? strbuf_span(place) : span_of(""));
}

/* A process that has gone takes what its nearest ancestor declares, which is read only once. */
static void find_declared(struct labelling *labelling, struct process *process, bool is_gone)
{
    const struct recorder_options *options = labelling->options;
    struct strbuf *facts = &process->identity.declared;
    uint32_t pid = is_gone ? process->parent : process->pid;
    for (int i = 0; pid && i < MAX_ANCESTORS; i++, pid = parent_of(labelling, pid)) {
        struct process *known = process_table_find(labelling->processes, pid);
        if (known && known->identity.has_declared) {
            strbuf_add_span(facts, strbuf_span(&known->identity.declared));
            break;
        }
        if (!options->find_labels(options->labels_context, labelling->processes->proc, pid, facts))
            continue;
        if (known && known != process) {
            strbuf_add_span(&known->identity.declared, strbuf_span(facts));
            known->identity.has_declared = true;
        }
        break;
    }
    process->identity.has_declared = true;
}

static const struct module *find_executable(const struct process *process)
{
    /* The program lies below its libraries. */
    vector_for_each(mapping, &process->space.mappings) {
        if (mapping->module && *mapping->module->path != '[')
            return mapping->module;
    }
    return NULL;
}

static void find_program(struct labelling *labelling, struct process *process, const char *name,
                         bool is_gone)
{
    struct identity *identity = &process->identity;
    const struct judge *judge = labelling->options->judge;
    const struct module *module = find_executable(process);
    identity->has_program = true;
    if (!judge)
        return;
    judge->find_script(labelling->processes->proc, is_gone ? 0 : process->pid, name,
                       module ? path_basename(module->path) : "", &identity->script);
    if (module && module->binary && !identity->script.length)
        identity->build = build_id_of(binary_build_id(module->binary));
}

static bool section_has(struct binary *binary, const char *section, const char *text)
{
    struct span bytes = binary_section(binary, section).bytes;
    return bytes.length && memmem(bytes.data, bytes.length, text, strlen(text));
}

static enum language find_compiled_language(const struct process *process)
{
    const struct module *module = find_executable(process);
    if (module && module->go)
        return LANGUAGE_GO;
    bool is_rust =
        module && module->binary && section_has(module->binary, ".comment", "rustc version");
    return is_rust ? LANGUAGE_RUST : LANGUAGE_NATIVE;
}

static void weigh_language(struct process *process, int64_t weight)
{
    if (!process->plain_time)
        process->presence.language = find_compiled_language(process);
    process->plain_time += weight;
    process->presence.is_sure = process->plain_time >= PROOF_OF_NO_RUNTIME;
}

static enum ruling ask_judge(struct labelling *labelling, struct process *process, const char *name,
                             struct strbuf *facts, struct strbuf *labels)
{
    struct identity *identity = &process->identity;
    struct judge *judge = labelling->options->judge;
    identity->was_sure = process->presence.is_sure;
    process->context.has_news = false;
    struct span published = strbuf_span(&process->context.published.facts);
    if (!judge) {
        strbuf_add_span(labels, strbuf_span(&identity->declared));
        strbuf_add_span(labels, published);
        labels_add(labels, PROCESS_SERVICE, span_of(name));
        return RULING_KEEP;
    }
    strbuf_add_span(facts, strbuf_span(&identity->declared));
    strbuf_add_span(facts, published);
    strbuf_add_span(facts, strbuf_span(&identity->script));
    strbuf_add_span(facts, strbuf_span(&identity->place));
    labels_add(facts, FACT_PROGRAM, span_of(name));
    if (!identity->has_program)
        labels_add(facts, FACT_UNREAD, span_of("1"));
    if (*identity->build.hex)
        labels_add(facts, FACT_BUILD, span_of(identity->build.hex));
    if (process->presence.is_sure)
        labels_add(facts, PROCESS_LANGUAGE, span_of(language_name(process->presence.language)));
    return judge->decide(judge, strbuf_span(facts), true, labels);
}

static void assign(struct labelling *labelling, struct process *process, const char *name)
{
    CLEANUP(strbuf_deinit) struct strbuf facts = {0};
    CLEANUP(strbuf_deinit) struct strbuf labels = {0};
    enum ruling ruling = ask_judge(labelling, process, name, &facts, &labels);
    struct span given = labelling->options->given_labels;
    struct cohort *cohort = NULL;
    if (ruling == RULING_KEEP)
        cohort = cohort_table_find(labelling->cohorts, given, strbuf_span(&labels));
    else if (ruling == RULING_WAIT)
        cohort = cohort_table_find_provisional(labelling->cohorts, given, strbuf_span(&facts));
    process->identity.is_excluded = !cohort;
    if (cohort == process->cohort)
        return;
    leave_cohort(process);
    if (cohort)
        process_join_cohort(process, cohort);
}

static void shut_out(struct labelling *labelling, struct process *process,
                     const struct snapshot *snapshot)
{
    /* In mid-exec, the ruling may be on the last program. */
    bool is_lasting = process->image || snapshot->kernel_thread;
    bool is_place = process->identity.is_place_excluded;
    if (!is_place && !is_lasting) {
        identity_forget_program(&process->identity);
        return;
    }
    process_table_shelve(labelling->processes, process);
    struct sampler *sampler = labelling->processes->sampler;
    if (sampler && sampler->type->ignore && snapshot->cgroups)
        sampler->type->ignore(sampler, &(struct ignored_tasks){is_place ? 0 : process->pid,
                                                               process->image, snapshot->cgroups});
}

/* Then /proc has the variables and arguments of its next program. */
static bool has_execed_since(const struct labelling *labelling, const struct process *process,
                             const struct snapshot *snapshot)
{
    uint64_t then = snapshot->has_user ? snapshot->image : process->image;
    uint64_t now = then ? procfs_image(labelling->processes->proc, process->pid) : 0;
    return now && now != then;
}

static void learn_program(struct labelling *labelling, struct process *process,
                          const struct snapshot *snapshot, const char *name)
{
    struct identity *identity = &process->identity;
    /* The kernel's threads come and go under ever new names, so together they are one service. */
    if (snapshot->kernel_thread && !identity->has_declared) {
        labels_add(&identity->declared, PROCESS_SERVICE, span_of("kernel"));
        identity->has_declared = identity->has_program = true;
    }
    if (identity->has_declared && identity->has_program)
        return;
    bool is_gone = has_execed_since(labelling, process, snapshot);
    if (!identity->has_declared)
        find_declared(labelling, process, is_gone);
    if (!identity->has_program)
        find_program(labelling, process, name, is_gone);
}

static uint32_t note_build(const struct process *process, const char *name, struct tally *tally)
{
    struct cohort *cohort = process->cohort;
    const struct build_id *id = &process->identity.build;
    if (!*id->hex || !cohort->wants_build || process->presence.language >= LANGUAGE_RUNTIME)
        return 0;
    if (process->presence.is_sure || !process->started ||
        process->presence.to - process->presence.from >= PROOF_OF_LASTING ||
        span_is(labels_find(strbuf_span(&cohort->labels), PROCESS_SERVICE), name))
        builds_prove(&cohort->builds, &(struct proven_build){*id, hash_bytes(name, strlen(name))});
    return interner_add(&tally->names, span_of(id->hex)) + 1;
}

/* False if it is excluded. */
static bool admit(struct labelling *labelling, struct process *process,
                  const struct snapshot *snapshot)
{
    struct identity *identity = &process->identity;
    if (labelling->options->judge)
        follow_place(labelling, process, snapshot);
    if (UNLIKELY(identity->is_place_excluded || identity->is_excluded))
        return false;
    if (UNLIKELY(process->shelved)) {
        process->shelved = identity->has_program = false;
        strbuf_deinit(&identity->script);
        leave_cohort(process);
        process_table_resolve(labelling->processes, snapshot);
    }
    if (UNLIKELY(!process->presence.is_sure) && (process->image || snapshot->kernel_thread))
        weigh_language(process, snapshot->gauge == GAUGE_CPU ? snapshot->weight : 0);
    if (process->image)
        contexts_follow(labelling->processes, process, snapshot->time);
    if (LIKELY(process->cohort && identity->has_program && !process->context.has_news) &&
        identity->was_sure == process->presence.is_sure)
        return true;
    if (!process->name && snapshot->kernel_thread)
        process->name = xstrdup(snapshot->thread_name);
    const char *name = process->name ? process->name : snapshot->thread_name;
    learn_program(labelling, process, snapshot, name);
    assign(labelling, process, name);
    return process->cohort;
}

bool labelling_take(struct labelling *labelling, struct process *process,
                    const struct snapshot *snapshot, struct tally *tally, struct task *task)
{
    process->presence.to = MAX(process->presence.to, snapshot->time);
    if (UNLIKELY(!admit(labelling, process, snapshot))) {
        shut_out(labelling, process, snapshot);
        return false;
    }
    struct cohort *cohort = process->cohort;
    *task = (struct task){cohort->id};
    /* In mid-exec, the labels may be the last program's, which must not get this one's language. */
    if (UNLIKELY(!process->image && !snapshot->kernel_thread)) {
        cohort_note(cohort, (struct presence){process->presence.from, process->presence.to,
                                              LANGUAGE_NATIVE});
        task->build = note_build(process, process->name ? process->name : "", tally);
        /* But a ruling that waits for the language must hear of it. */
        if (!cohort->is_provisional) {
            cohort->users--;
            process->cohort = NULL;
        }
        identity_forget_program(&process->identity);
        return true;
    }
    task->language = process->presence.is_sure ? process->presence.language : 0;
    task->build = note_build(process, process->name ? process->name : "", tally);
    return true;
}

/* False if it has gone. */
static bool look_at_place(struct labelling *labelling, struct process *process)
{
    const struct strbuf *place = ask_procfs(labelling, process->pid);
    if (place)
        set_place(labelling, process, strbuf_span(place));
    process->identity.cgroups = 0;
    return place;
}

static void find_script_unread(struct labelling *labelling, struct process *process,
                               const char *name)
{
    int proc = labelling->processes->proc;
    char link[32];
    char file[PATH_MAX] = {0};
    snprintf(link, sizeof(link), "%u/exe", process->pid);
    if (readlinkat(proc, link, file, sizeof(file) - 1) > 0)
        file[mapping_path_clean(span_of(file)).length] = '\0';
    labelling->options->judge->find_script(proc, process->pid, name, path_basename(file),
                                           &process->identity.script);
}

/* Adds a process that was there before us, unread, if it is plainly excluded. */
static bool shelve_found(struct labelling *labelling, uint32_t pid)
{
    struct process_status status;
    CLEANUP(error_destroyp)
    struct error *error = procfs_status(labelling->processes->proc, pid, &status);
    struct process trial = {pid};
    struct identity *identity = &trial.identity;
    /* A kernel thread has no files, and is named only by its snapshots. */
    bool is_there = !error && procfs_has_environment(labelling->processes->proc, pid) &&
                    look_at_place(labelling, &trial);
    /* A name that long may have been cut, and only its mappings have all of it. */
    if (is_there && !identity->is_place_excluded && strlen(status.name) < TASK_NAME_SIZE - 1) {
        find_declared(labelling, &trial, false);
        find_script_unread(labelling, &trial, status.name);
        CLEANUP(strbuf_deinit) struct strbuf facts = {0};
        CLEANUP(strbuf_deinit) struct strbuf labels = {0};
        identity->is_excluded =
            ask_judge(labelling, &trial, status.name, &facts, &labels) == RULING_EXCLUDE;
    }
    if (!identity->is_place_excluded && !identity->is_excluded) {
        identity_deinit(identity);
        return false;
    }
    struct process *process = process_table_add_shelved(labelling->processes, pid);
    process->parent = status.parent;
    process->name = xstrdup(status.name);
    process->identity = *identity;
    return true;
}

void labelling_apply(struct labelling *labelling, const struct process_event *event)
{
    struct process_table *table = labelling->processes;
    const struct judge *judge = labelling->options->judge;
    if (event->kind == PROCESS_FOUND && judge && judge->may_exclude &&
        !process_table_find(table, event->pid) && shelve_found(labelling, event->pid))
        return;
    process_table_apply(table, event);
    struct process *process =
        event->kind == PROCESS_EXECED ? process_table_find(table, event->pid) : NULL;
    if (!process || !process->shelved)
        return;
    /* If it has gone, its mappings are all that any samples of it will have. */
    process->shelved = process->identity.is_place_excluded && look_at_place(labelling, process) &&
                       process->identity.is_place_excluded;
    process->stale = process->shelved;
}

static void review(struct labelling *labelling, struct process *process)
{
    struct judge *judge = labelling->options->judge;
    struct identity *identity = &process->identity;
    bool was_judged = process->cohort || identity->is_excluded;
    identity->is_excluded = false;
    identity->is_place_excluded = identity->has_place && judge->may_exclude &&
                                  judge->excludes_place(judge, strbuf_span(&identity->place));
    if (identity->is_place_excluded || !process->name)
        leave_cohort(process);
    else if (was_judged && identity->has_declared)
        assign(labelling, process, process->name);
}

void labelling_review(struct labelling *labelling)
{
    struct judge *judge = labelling->options->judge;
    if (!judge)
        return;
    uint64_t revision = judge->revision(judge);
    bool is_revised = revision != labelling->revision;
    labelling->revision = revision;
    bool may_be_wanted = is_revised;
    int64_t now = clock_monotonic();
    map_for_each(entry, &labelling->processes->processes) {
        struct process *process = entry->pointer;
        /* It is not sampled, yet may have published a name that is wanted. */
        bool is_shut_out = process->identity.is_excluded && !process->gone;
        if (is_shut_out)
            contexts_follow(labelling->processes, process, now);
        bool has_news = is_shut_out && process->context.has_news;
        may_be_wanted |= has_news;
        if (is_revised || has_news || (process->cohort && process->cohort->is_provisional))
            review(labelling, process);
    }
    struct sampler *sampler = labelling->processes->sampler;
    if (may_be_wanted && sampler && sampler->type->ignore)
        sampler->type->ignore(sampler, NULL);
}
