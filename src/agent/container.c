#include "agent/container.h"

#include "base/alloc.h"
#include "base/file.h"
#include "base/json_reader.h"
#include "base/safe_open.h"
#include "recorder/labels.h"

#define MAX_FILE_SIZE MiB(4)
#define MAX_NAME 253

/* Annotations, or in Docker labels. */
static const struct {
    const char *fact, *key;
} keys[] = {
    {LABEL_CONTAINER, "io.kubernetes.cri.container-name"},
    {LABEL_CONTAINER, "io.kubernetes.container.name"},
    {LABEL_CONTAINER, "nerdctl/name"},
    {LABEL_POD, "io.kubernetes.cri.sandbox-name"},
    {LABEL_POD, "io.kubernetes.pod.name"},
    {LABEL_NAMESPACE, "io.kubernetes.cri.sandbox-namespace"},
    {LABEL_NAMESPACE, "io.kubernetes.pod.namespace"},
    {FACT_IMAGE_TAG, "io.kubernetes.cri.image-name"},
    {FACT_IMAGE_TAG, "io.kubernetes.cri-o.ImageName"},
};

struct span image_tag(struct span image)
{
    struct span name = {0};
    span_split(&image, '@', &name);
    size_t start = name.length;
    while (start && name.data[start - 1] != ':' && name.data[start - 1] != '/')
        start--;
    if (!start || name.data[start - 1] != ':' || span_starts_with(name, "sha256:"))
        return (struct span){0};
    struct span tag = {name.data + start, name.length - start};
    return span_is(tag, "latest") ? (struct span){0} : tag;
}

static void read_fact(struct json_reader *json, const char *fact, struct strbuf *facts)
{
    if (json_peek(json) != JSON_TYPE_STRING) {
        json_skip(json);
        return;
    }
    struct span value = json_read_string(json);
    if (strcmp(fact, FACT_IMAGE_TAG) == 0)
        value = image_tag(value);
    else if (span_starts_with(value, "/")) /* as Docker writes a name */
        value = (struct span){value.data + 1, value.length - 1};
    if (value.length && *value.data && value.length <= MAX_NAME)
        labels_add(facts, fact, value);
}

static void read_annotations(struct json_reader *json, struct strbuf *facts)
{
    if (json_take_null(json))
        return;
    struct span key;
    for (json_enter_object(json); json_next_member(json, &key);) {
        size_t i = 0;
        while (i < ARRAY_SIZE(keys) && !span_is(key, keys[i].key))
            i++;
        if (i < ARRAY_SIZE(keys))
            read_fact(json, keys[i].fact, facts);
        else
            json_skip(json);
    }
}

static void read_bundle(struct json_reader *json, const char *id UNUSED, struct strbuf *facts)
{
    if (json_find_member(json, "annotations"))
        read_annotations(json, facts);
}

static void read_docker(struct json_reader *json, const char *id UNUSED, struct strbuf *facts)
{
    struct json_reader start = {json->text};
    struct span key;
    if (json_find_member(json, "Config")) {
        for (json_enter_object(json); json_next_member(json, &key);) {
            if (span_is(key, "Labels"))
                read_annotations(json, facts);
            else if (span_is(key, "Image"))
                read_fact(json, FACT_IMAGE_TAG, facts);
            else
                json_skip(json);
        }
    }
    if (json_find_member(&start, "Name"))
        read_fact(&start, LABEL_CONTAINER, facts);
    json_reader_deinit(&start);
}

/* `metadata` is JSON within a string. */
static void read_podman_metadata(struct json_reader *json, struct strbuf *facts)
{
    CLEANUP(json_reader_deinit) struct json_reader inner = {json_read_string(json)};
    if (json_find_member(&inner, "image-name"))
        read_fact(&inner, FACT_IMAGE_TAG, facts);
}

static void read_podman(struct json_reader *json, const char *id, struct strbuf *facts)
{
    for (json_enter_array(json); json_next_item(json);) {
        CLEANUP(strbuf_deinit) struct strbuf found = {0};
        bool is_wanted = false;
        struct span key;
        for (json_enter_object(json); json_next_member(json, &key);) {
            if (span_is(key, "id")) {
                is_wanted = span_is(json_read_string(json), id);
            } else if (span_is(key, "names") && json_peek(json) == JSON_TYPE_ARRAY) {
                for (json_enter_array(json); json_next_item(json);)
                    read_fact(json, LABEL_CONTAINER, &found);
            } else if (span_is(key, "metadata")) {
                read_podman_metadata(json, &found);
            } else {
                json_skip(json);
            }
        }
        if (is_wanted) {
            strbuf_add_span(facts, strbuf_span(&found));
            return;
        }
    }
}

#define CONTAINERD "/containerd/io.containerd.runtime.v2.task/"
/* clang-format off */
#define STORAGE(driver) \
    {"/run/containers/storage/" driver "-containers/", "/userdata/config.json", read_bundle}, \
    {"/run/containers/storage/" driver "-containers/volatile-containers.json", NULL, read_podman}, \
    {"/var/lib/containers/storage/" driver "-containers/containers.json", NULL, read_podman}, \
    {"/var/lib/containers/storage/" driver "-containers/volatile-containers.json", NULL, read_podman}
/* clang-format on */

static const struct source {
    const char *before, *after; /* the id goes between them, if there is an `after` */
    void (*read)(struct json_reader *json, const char *id, struct strbuf *facts);
} sources[] = {
    {"/run" CONTAINERD "k8s.io/", "/config.json", read_bundle},
    {"/run/k3s" CONTAINERD "k8s.io/", "/config.json", read_bundle},
    {"/run" CONTAINERD "default/", "/config.json", read_bundle},
    {"/var/lib/docker/containers/", "/config.v2.json", read_docker},
    STORAGE("overlay"),
    STORAGE("btrfs"),
    STORAGE("zfs"),
    STORAGE("vfs"),
};

static void read_source(const struct source *source, int root, const char *id, struct strbuf *facts)
{
    CLEANUP(freep)
    char *path = source->after ? xasprintf("%s%s%s", source->before, id, source->after)
                               : xstrdup(source->before);
    CLEANUP(closep) int fd = open_regular_file(root, path);
    if (fd < 0)
        return;
    CLEANUP(strbuf_deinit) struct strbuf text = {0};
    CLEANUP(error_destroyp) struct error *error = fd_read_all(fd, MAX_FILE_SIZE, &text);
    CLEANUP(json_reader_deinit) struct json_reader json = {strbuf_span(&text)};
    if (!error)
        source->read(&json, id, facts);
    /* It has the container's variables, which may be secrets. */
    if (text.length)
        explicit_bzero(text.data, text.length);
}

void container_describe(int root, const char *id, struct strbuf *facts)
{
    size_t before = facts->length;
    for (size_t i = 0; i < ARRAY_SIZE(sources) && facts->length == before; i++)
        read_source(&sources[i], root, id, facts);
}
