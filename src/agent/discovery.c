#include "agent/discovery.h"

#include <limits.h>
#include <unistd.h>

#include "agent/cgroup.h"
#include "agent/container.h"
#include "agent/environment.h"
#include "agent/place.h"
#include "agent/pods.h"
#include "agent/rules.h"
#include "agent/script.h"
#include "base/file.h"
#include "capture/procfs.h"
#include "recorder/labels.h"

#define FACT_OUTSIDE "outside" /* of --cgroup */
#define FACT_SHORT_ID "short_id"
#define SHORT_ID_LENGTH 12

struct discovery {
    struct judge judge;
    struct span given;
    struct cgroup cgroup; /* its `path` is NULL if there is none */
    struct rules rules;
    struct kubernetes *kubernetes; /* or NULL */
    const char *node;
    char host[HOST_NAME_MAX + 1];
    bool is_main_process; /* of a systemd unit */
};

/* Of a label's facts, the first that is there counts. */
static const struct {
    const char *label;
    const char *facts[8];
} sources[] = {
    {PROCESS_SERVICE,
     {PROCESS_SERVICE, FACT_WORKLOAD, LABEL_CONTAINER, FACT_SHORT_ID, FACT_UNIT, FACT_SCRIPT,
      FACT_PROGRAM}},
    {PROCESS_VERSION,
     {PROCESS_VERSION, FACT_POD_LABEL "app.kubernetes.io/version", FACT_POD_LABEL "version",
      FACT_IMAGE_TAG}},
    {"env", {"env"}},
    {LABEL_NAMESPACE, {LABEL_NAMESPACE}},
    {LABEL_POD, {LABEL_POD}},
    {LABEL_CONTAINER, {LABEL_CONTAINER, FACT_SHORT_ID}},
};

static struct discovery *unwrap(struct judge *judge)
{
    return (struct discovery *)judge;
}

static bool find_declared(void *context UNUSED, int proc, uint32_t pid, struct strbuf *facts)
{
    return environment_find_labels(proc, pid, facts);
}

static void locate(struct judge *judge, int proc, struct span cgroups, struct span own,
                   struct strbuf *place)
{
    const struct discovery *discovery = unwrap(judge);
    if (discovery->cgroup.path && cgroup_is_outside(&discovery->cgroup, cgroups)) {
        labels_add(place, FACT_OUTSIDE, span_of("1"));
        return;
    }
    place_parse(cgroups, own, discovery->is_main_process, place);
    struct span found = labels_find(strbuf_span(place), FACT_CONTAINER_ID);
    if (!found.length)
        return;
    CLEANUP(freep) char *id = xstrdup(found.data);
    /* Where we share a pod's container with the service, its program's name says more. */
    if (!memmem(own.data, own.length, id, found.length))
        labels_add(place, FACT_SHORT_ID, (struct span){id, SHORT_ID_LENGTH});
    /* If we are in a container ourselves, the first process that we see still has the host's. */
    CLEANUP(closep) int root = procfs_open_root(proc, 1);
    container_describe(root, id, place);
}

/* Appends `facts`, and the API server's after them. False if it may yet have more. */
static bool complete(const struct discovery *discovery, struct span facts, struct strbuf *all)
{
    strbuf_add_span(all, facts);
    struct span uid = labels_find(facts, FACT_POD_UID);
    struct span id = labels_find(facts, FACT_CONTAINER_ID);
    struct span name = labels_find(facts, LABEL_CONTAINER);
    if (!discovery->kubernetes || (!uid.length && !id.length))
        return true;
    /* Without a uid it may be no pod's, unless its runtime says so. */
    return kubernetes_describe(discovery->kubernetes, uid, id, name, all) ||
           (!uid.length && name.length && !labels_find(facts, LABEL_POD).length);
}

static void choose_labels(const struct discovery *discovery, struct span facts,
                          struct strbuf *labels)
{
    for (size_t i = 0; i < ARRAY_SIZE(sources); i++) {
        struct span value = {0};
        for (const char *const *fact = sources[i].facts; *fact && !value.length; fact++)
            value = labels_find(facts, *fact);
        if (value.length)
            labels_add(labels, sources[i].label, value);
    }
    if (discovery->node)
        labels_add(labels, "host", span_of(discovery->node));
}

static bool is_ruled_out(struct discovery *discovery, struct span facts, struct span labels,
                         const char *const *unknown)
{
    CLEANUP(strbuf_deinit) struct strbuf seen = {0};
    strbuf_add_span(&seen, discovery->given);
    strbuf_add_span(&seen, labels);
    labels_add(&seen, "host", span_of(discovery->host));
    for (struct span rest = facts, key, value; labels_next(&rest, &key, &value);) {
        if (span_is(key, FACT_BUILD))
            labels_add(&seen, PROCESS_VERSION, value);
        else if (span_is(key, FACT_PROGRAM) || span_is(key, FACT_SCRIPT) ||
                 span_is(key, PROCESS_LANGUAGE) || span_starts_with(key, FACT_POD_LABEL))
            strbuf_add(&seen, key.data, key.length + value.length + 2);
    }
    return rules_exclude(&discovery->rules, strbuf_span(&seen), unknown);
}

static bool has_rules(const struct discovery *discovery)
{
    return discovery->rules.includes.count || discovery->rules.excludes.count;
}

static bool excludes_place(struct judge *judge, struct span place)
{
    static const char *const own_to_process[] = {
        PROCESS_SERVICE, PROCESS_VERSION, "env", PROCESS_LANGUAGE, FACT_PROGRAM, FACT_SCRIPT, NULL};
    struct discovery *discovery = unwrap(judge);
    if (labels_find(place, FACT_OUTSIDE).data)
        return true;
    CLEANUP(strbuf_deinit) struct strbuf facts = {0};
    CLEANUP(strbuf_deinit) struct strbuf labels = {0};
    if (!has_rules(discovery) || !complete(discovery, place, &facts))
        return false;
    choose_labels(discovery, strbuf_span(&facts), &labels);
    return is_ruled_out(discovery, strbuf_span(&facts), strbuf_span(&labels), own_to_process);
}

static enum ruling decide(struct judge *judge, struct span known, bool may_wait,
                          struct strbuf *labels)
{
    struct discovery *discovery = unwrap(judge);
    CLEANUP(strbuf_deinit) struct strbuf all = {0};
    if (!complete(discovery, known, &all) && may_wait)
        return RULING_WAIT;
    struct span facts = strbuf_span(&all);
    choose_labels(discovery, facts, labels);
    if (!has_rules(discovery))
        return RULING_KEEP;

    const char *unknown[3] = {0};
    size_t count = 0;
    bool lacks_language = !labels_find(facts, PROCESS_LANGUAGE).data &&
                          !labels_find(discovery->given, PROCESS_LANGUAGE).data;
    if (lacks_language)
        unknown[count++] = PROCESS_LANGUAGE;
    if (labels_find(facts, FACT_UNREAD).data && !labels_find(facts, PROCESS_VERSION).data)
        unknown[count++] = PROCESS_VERSION;
    if (is_ruled_out(discovery, facts, strbuf_span(labels), unknown))
        return RULING_EXCLUDE;
    return may_wait && lacks_language && rules_mention(&discovery->rules, PROCESS_LANGUAGE)
               ? RULING_WAIT
               : RULING_KEEP;
}

static uint64_t revision(struct judge *judge)
{
    struct kubernetes *kubernetes = unwrap(judge)->kubernetes;
    return kubernetes ? kubernetes_revision(kubernetes) : 0;
}

static struct error *set_up(struct discovery *discovery, const struct discovery_options *options)
{
    gethostname(discovery->host, sizeof(discovery->host) - 1);
    const char *main_process = getenv("SYSTEMD_EXEC_PID");
    discovery->is_main_process = main_process && strtol(main_process, NULL, 10) == getpid();
    TRY(rules_parse(&options->includes, &options->excludes, &discovery->rules));
    if (options->cgroup)
        TRY(error_wrap(cgroup_find(options->cgroup, &discovery->cgroup), "--cgroup"));
    discovery->judge.may_exclude = options->cgroup || has_rules(discovery);

    const struct kubernetes_options *cluster = &options->kubernetes;
    if (cluster->node && *cluster->node) {
        discovery->node = cluster->node;
        return kubernetes_create(cluster, &discovery->kubernetes);
    }
    if (cluster->api || cluster->credentials)
        return error_create(ERROR_USAGE, "--kubernetes-%s needs --node-name",
                            cluster->api ? "api" : "credentials");
    return NULL;
}

struct error *discovery_create(const struct discovery_options *options,
                               struct recorder_options *recording, struct discovery **discovery)
{
    CLEANUP(discovery_destroyp) struct discovery *created = xmalloc(sizeof(*created));
    *created = (struct discovery){{false, script_find, locate, excludes_place, decide, revision},
                                  recording->given_labels};
    TRY(set_up(created, options));
    recording->find_labels = find_declared;
    recording->judge = &created->judge;
    recording->cgroup = (struct cgroup_filter){created->cgroup.hierarchy, created->cgroup.id};
    *discovery = MOVE(created);
    return NULL;
}

void discovery_destroy(struct discovery *discovery)
{
    kubernetes_destroyp(&discovery->kubernetes);
    rules_deinit(&discovery->rules);
    cgroup_deinit(&discovery->cgroup);
    free(discovery);
}
