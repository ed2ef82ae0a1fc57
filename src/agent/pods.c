#include "agent/pods.h"

#include "agent/container.h"
#include "base/file.h"
#include "base/units.h"
#include "recorder/labels.h"

/* Longer than any name or label that the API server admits. */
#define MAX_TEXT 1024

static void pod_destroy(struct pod *pod)
{
    vector_for_each(container, &pod->containers) {
        free(container->name);
        free(container->tag);
        free(container->id);
        free(container->former_id);
    }
    vector_deinit(&pod->containers);
    strbuf_deinit(&pod->facts);
    free(pod->uid);
    free(pod);
}

DEFINE_POINTER_CLEANUP(struct pod, pod_destroy)

void pod_table_deinit(struct pod_table *table)
{
    map_for_each(entry, &table->by_uid)
        pod_destroy(entry->pointer);
    map_deinit(&table->by_uid);
}

/* Leaves the reader where it was. The path's keys are parted by blanks. 0 if it is not there. */
static size_t locate(struct json_reader *json, size_t object, const char *path, enum json_type type)
{
    size_t resume = json->at;
    json_seek(json, object);
    bool found = true;
    for (struct span rest = span_of(path), key; found && span_split(&rest, ' ', &key);) {
        char name[64];
        snprintf(name, sizeof(name), "%.*s", (int)key.length, key.data);
        found = json_find_member(json, name);
    }
    size_t position = found && json_peek(json) == type ? json_position(json) : 0;
    json_seek(json, resume);
    return position;
}

/* Empty if it is not there, or too long. The caller frees it. */
static char *copy_text(struct json_reader *json, size_t object, const char *path)
{
    size_t resume = json->at;
    size_t position = locate(json, object, path, JSON_TYPE_STRING);
    if (!position)
        return xstrdup("");
    json_seek(json, position);
    struct span text = json_read_string(json);
    json_seek(json, resume);
    return text.length && text.length <= MAX_TEXT ? xmemdup(text.data, text.length) : xstrdup("");
}

/* Appends the position of each item. It moves the reader. */
static void list_items(struct json_reader *json, size_t object, const char *path, u64_vector *items)
{
    size_t position = locate(json, object, path, JSON_TYPE_ARRAY);
    if (!position)
        return;
    json_seek(json, position);
    for (json_enter_array(json); json_next_item(json); json_skip(json))
        vector_push(items, json_position(json));
}

static void read_labels(struct json_reader *json, size_t metadata, struct strbuf *facts)
{
    size_t position = locate(json, metadata, "labels", JSON_TYPE_OBJECT);
    if (!position)
        return;
    json_seek(json, position);
    struct span key;
    for (json_enter_object(json); json_next_member(json, &key);) {
        struct span value = json_read_string(json);
        if (key.length + value.length > MAX_TEXT || !key.length ||
            memchr(key.data, '=', key.length))
            continue;
        CLEANUP(freep) char *fact = xasprintf(FACT_POD_LABEL "%.*s", (int)key.length, key.data);
        labels_add(facts, fact, value);
    }
}

static void cut_ending(char *name, struct span ending)
{
    size_t length = strlen(name);
    if (ending.length && length > ending.length + 1 && name[length - ending.length - 1] == '-' &&
        !memcmp(name + length - ending.length, ending.data, ending.length))
        name[length - ending.length - 1] = '\0';
}

/* A CronJob ends its Job's name with the minute that it was due. A person's date is far off that.
 */
static void cut_schedule(char *job, const char *created)
{
    char *dash = strrchr(job, '-');
    int64_t minute = 0;
    int64_t time = clock_wall();
    if (!dash || dash == job)
        return;
    error_destroy(parse_integer(dash + 1, 1, INT32_MAX, &minute));
    error_destroy(parse_time(created, time, &time));
    int64_t age = time / (60 * SECOND) - minute;
    if (minute && age > -24 * 60 && age < 366 * 24 * 60)
        *dash = '\0';
}

/* We may read only pods, so an owner's owner is known by the way that it names things. */
static char *find_workload(struct json_reader *json, size_t whole, size_t metadata,
                           struct span facts)
{
    CLEANUP(vector_deinit) u64_vector owners = {0};
    list_items(json, metadata, "ownerReferences", &owners);
    size_t owner = 0;
    vector_for_each(item, &owners) {
        size_t flag = locate(json, *item, "controller", JSON_TYPE_BOOL);
        if (flag ? json->text.data[flag] == 't' : !owner)
            owner = *item;
    }
    CLEANUP(freep) char *kind = owner ? copy_text(json, owner, "kind") : xstrdup("");
    bool is_static = strcmp(kind, "Node") == 0;
    char *name = copy_text(json, owner && !is_static ? owner : metadata, "name");
    if (is_static) {
        CLEANUP(freep) char *node = copy_text(json, whole, "spec nodeName");
        cut_ending(name, span_of(node));
    } else if (strcmp(kind, "ReplicaSet") == 0) {
        struct span hash = labels_find(facts, FACT_POD_LABEL "pod-template-hash");
        cut_ending(name, hash.length
                             ? hash
                             : labels_find(facts, FACT_POD_LABEL "rollouts-pod-template-hash"));
    } else if (strcmp(kind, "Job") == 0) {
        CLEANUP(freep) char *created = copy_text(json, metadata, "creationTimestamp");
        cut_schedule(name, created);
    }
    return name;
}

static struct pod_container *find_by_name(const struct pod *pod, struct span name)
{
    vector_for_each(container, &pod->containers) {
        if (name.length && span_is(name, container->name))
            return container;
    }
    return NULL;
}

static struct pod_container *find_by_id(const struct pod *pod, struct span id)
{
    vector_for_each(container, &pod->containers) {
        if ((container->id && span_is(id, container->id)) ||
            (container->former_id && span_is(id, container->former_id)))
            return container;
    }
    return NULL;
}

/* From RUNTIME://ID. */
static void read_id(struct json_reader *json, size_t status, const char *path, char **id)
{
    CLEANUP(freep) char *text = copy_text(json, status, path);
    if (*text && !*id)
        *id = xstrdup(path_basename(text));
}

static void read_containers(struct json_reader *json, size_t whole, struct pod *pod)
{
    CLEANUP(vector_deinit) u64_vector items = {0};
    size_t spec = locate(json, whole, "spec", JSON_TYPE_OBJECT);
    static const char *const lists[][2] = {{"containers", "containerStatuses"},
                                           {"initContainers", "initContainerStatuses"},
                                           {"ephemeralContainers", "ephemeralContainerStatuses"}};
    for (size_t i = 0; spec && i < ARRAY_SIZE(lists); i++)
        list_items(json, spec, lists[i][0], &items);
    items.count = MIN(items.count, MAX_POD_CONTAINERS);
    vector_for_each(item, &items) {
        CLEANUP(freep) char *image = copy_text(json, *item, "image");
        struct span tag = image_tag(span_of(image));
        vector_push(&pod->containers,
                    (struct pod_container){copy_text(json, *item, "name"),
                                           xmemdup(tag.length ? tag.data : "", tag.length)});
    }
    items.count = 0;
    size_t status = locate(json, whole, "status", JSON_TYPE_OBJECT);
    for (size_t i = 0; status && i < ARRAY_SIZE(lists); i++)
        list_items(json, status, lists[i][1], &items);
    vector_for_each(item, &items) {
        CLEANUP(freep) char *name = copy_text(json, *item, "name");
        struct pod_container *container = find_by_name(pod, span_of(name));
        if (!container)
            continue;
        read_id(json, *item, "containerID", &container->id);
        read_id(json, *item, "lastState terminated containerID", &container->former_id);
    }
}

static void add_fact(struct strbuf *facts, const char *key, char *value)
{
    if (*value)
        labels_add(facts, key, span_of(value));
    free(value);
}

static struct pod *read_pod(struct json_reader *json, size_t whole, size_t metadata)
{
    struct pod *pod = xcalloc(1, sizeof(*pod));
    /* The API server has only a mirror of a static pod, under another uid. */
    pod->uid = copy_text(json, metadata, "annotations kubernetes.io/config.mirror");
    if (!*pod->uid) {
        free(pod->uid);
        pod->uid = copy_text(json, metadata, "uid");
    }
    read_labels(json, metadata, &pod->facts);
    add_fact(&pod->facts, FACT_WORKLOAD,
             find_workload(json, whole, metadata, strbuf_span(&pod->facts)));
    add_fact(&pod->facts, LABEL_POD, copy_text(json, metadata, "name"));
    add_fact(&pod->facts, LABEL_NAMESPACE, copy_text(json, metadata, "namespace"));
    read_containers(json, whole, pod);
    pod->bytes = 256 + strlen(pod->uid) + pod->facts.capacity;
    vector_for_each(container, &pod->containers) {
        pod->bytes += 256 + strlen(container->name) + strlen(container->tag) +
                      (container->id ? strlen(container->id) : 0) +
                      (container->former_id ? strlen(container->former_id) : 0);
    }
    return pod;
}

/* A new image in the spec is not yet that of a container which is still running. */
static void keep_running_tags(struct pod *pod, struct pod *former)
{
    vector_for_each(container, &pod->containers) {
        struct pod_container *before = find_by_name(former, span_of(container->name));
        if (before && before->id && container->id && strcmp(before->id, container->id) == 0) {
            free(container->tag);
            container->tag = xstrdup(before->tag);
        }
    }
}

static void remove_pod(struct pod_table *table, uint64_t key)
{
    struct pod *pod = map_get(&table->by_uid, key);
    table->bytes -= pod->bytes;
    pod_destroy(pod);
    map_remove(&table->by_uid, key);
}

static void forget_deleted(struct pod_table *table, int64_t until)
{
    CLEANUP(vector_deinit) u64_vector old = {0};
    map_for_each(entry, &table->by_uid) {
        const struct pod *pod = entry->pointer;
        if (pod->deleted && pod->deleted <= until)
            vector_push(&old, entry->key);
    }
    vector_for_each(key, &old)
        remove_pod(table, *key);
}

void pod_table_trim(struct pod_table *table, int64_t now)
{
    forget_deleted(table, now - DELETED_POD_TIME);
}

static bool has_ended(struct json_reader *json, size_t whole)
{
    CLEANUP(freep) char *phase = copy_text(json, whole, "status phase");
    return strcmp(phase, "Succeeded") == 0 || strcmp(phase, "Failed") == 0;
}

void pod_table_read(struct pod_table *table, struct json_reader *json, bool is_deleted, int64_t now,
                    struct strbuf *version)
{
    size_t whole = json_position(json);
    json_skip(json);
    size_t end = json->at;
    size_t metadata = locate(json, whole, "metadata", JSON_TYPE_OBJECT);
    if (!metadata)
        return;
    CLEANUP(freep) char *seen = copy_text(json, metadata, "resourceVersion");
    if (*seen) {
        strbuf_set_length(version, 0);
        strbuf_add_text(version, seen);
    }
    CLEANUP(pod_destroyp) struct pod *pod = read_pod(json, whole, metadata);
    pod->listing = table->listing;
    pod->deleted = is_deleted || has_ended(json, whole) ? now : 0;
    json_seek(json, end);
    if (json->fault || !*pod->uid)
        return;

    uint64_t key = hash_bytes(pod->uid, strlen(pod->uid));
    struct pod *former = map_get(&table->by_uid, key);
    if (former) {
        keep_running_tags(pod, former);
        table->revision += !span_equal(strbuf_span(&pod->facts), strbuf_span(&former->facts));
        remove_pod(table, key);
    }
    if (table->bytes + pod->bytes > MAX_POD_BYTES)
        forget_deleted(table, INT64_MAX);
    if (table->bytes + pod->bytes > MAX_POD_BYTES) {
        table->refused++;
        return;
    }
    table->bytes += pod->bytes;
    map_put(&table->by_uid, key)->pointer = MOVE(pod);
}

void pod_table_end_listing(struct pod_table *table, int64_t now)
{
    map_for_each(entry, &table->by_uid) {
        struct pod *pod = entry->pointer;
        if (pod->listing != table->listing && !pod->deleted)
            pod->deleted = now;
    }
}

static const struct pod *find_pod(const struct pod_table *table, struct span uid, struct span id)
{
    if (uid.length)
        return map_get(&table->by_uid, hash_bytes(uid.data, uid.length));
    /* From within a cgroup namespace, the paths of our own pod do not show its uid. */
    map_for_each(entry, &table->by_uid) {
        if (find_by_id(entry->pointer, id))
            return entry->pointer;
    }
    return NULL;
}

bool pod_table_describe(const struct pod_table *table, struct span uid, struct span id,
                        struct span name, struct strbuf *facts)
{
    const struct pod *pod = find_pod(table, uid, id);
    if (!pod)
        return false;
    strbuf_add_span(facts, strbuf_span(&pod->facts));
    const struct pod_container *container = find_by_id(pod, id);
    container = container ? container : find_by_name(pod, name);
    if (!container)
        return !id.length || name.length;
    labels_add(facts, LABEL_CONTAINER, span_of(container->name));
    if (*container->tag)
        labels_add(facts, FACT_IMAGE_TAG, span_of(container->tag));
    return true;
}
