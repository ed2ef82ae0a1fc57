#include "agent/container.h"

#include <fcntl.h>

#include "facts.h"
#include "tree.h"

#define DOCKER "var/lib/docker/containers/abc/config.v2.json"
#define PODMAN "var/lib/containers/storage/overlay-containers/containers.json"
#define BUNDLE "run/containers/storage/overlay-containers/abc/userdata/config.json"
#define PODMAN_LIST                                                 \
    "[{'id':'ab','names':['other']},{'names':['stock'],'id':'abc'," \
    "'metadata':'{\\'image-name\\':\\'localhost/stock:3.4\\'}'}]"

static const char *describe(void)
{
    CLEANUP(closep) int root = open(tree, O_PATH | O_CLOEXEC);
    struct strbuf facts = {0};
    container_describe(root, "abc", &facts);
    return show(&facts);
}

static const char *with(const char *path, const char *json)
{
    put(path, respelt(json, '\'', '"'));
    return describe();
}

TEST(docker_names_a_container_unless_kubernetes_does)
{
    assert_string_equal(describe(), "");
    assert_string_equal(
        with(DOCKER, "{'Name':'/till','Config':{'Env':['A=hush'],'Labels':null,'Image':'a:2'}}"),
        "image_tag=2 container=till ");
    assert_string_equal(with(DOCKER, "{'Config':{'Image':'sha256:12','Labels':{'a':'hush',"
                                     "'io.kubernetes.container.name':'app',"
                                     "'io.kubernetes.pod.name':'p'}},'Name':'/k8s_app'}"),
                        "container=app pod=p container=k8s_app ");
}

TEST(containerd_has_annotations)
{
    assert_string_equal(with("run/containerd/io.containerd.runtime.v2.task/k8s.io/abc/config.json",
                             "{'process':{},'annotations':{'io.kubernetes.cri.container-name':'a',"
                             "'io.kubernetes.cri.image-name':'b:1',"
                             "'io.kubernetes.cri.sandbox-name':'p',"
                             "'io.kubernetes.cri.sandbox-namespace':'n'}}"),
                        "container=a image_tag=1 pod=p namespace=n ");
}

TEST(podman_and_cri_o_share_a_store)
{
    put(BUNDLE, span_of("{\"annotations\":{\"io.container.manager\":\"libpod\"}}"));
    assert_string_equal(with(PODMAN, PODMAN_LIST), "container=stock image_tag=3.4 ");
    assert_string_equal(with(BUNDLE, "{'annotations':{'io.kubernetes.container.name':'a',"
                                     "'io.kubernetes.cri-o.ImageName':'b:1'}}"),
                        "container=a image_tag=1 ");
}

TEST(a_tag_is_not_a_port_or_a_digest)
{
    static const char *const cases[][2] = {
        {"shop:1.5", "1.5"},
        {"host:5000/shop", ""},
        {"host:5000/shop:v2@sha256:12", "v2"},
        {"shop@sha256:12", ""},
        {"sha256:12", ""},
        {"shop:latest", ""},
        {"shop:", ""},
        {"", ""},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        assert_true(span_is(image_tag(span_of(cases[i][0])), cases[i][1]));
}

static void read_podman(struct span text)
{
    put(PODMAN, text);
    assert_true(strlen(describe()) <= text.length);
}

TEST(a_damaged_file_is_safe)
{
    assert_string_equal(with(DOCKER, "{'Name':7,'Config':[]}"), "");
    assert_string_equal(with(DOCKER, "{'Name':'/ti"), "");
    damage(respelt(PODMAN_LIST, '\'', '"'), read_podman);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_TREE(docker_names_a_container_unless_kubernetes_does),
        IN_TREE(containerd_has_annotations),
        IN_TREE(podman_and_cri_o_share_a_store),
        IN_TREE(a_tag_is_not_a_port_or_a_digest),
        IN_TREE(a_damaged_file_is_safe),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
