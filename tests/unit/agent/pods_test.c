#include "agent/pods.h"

#include "facts.h"
#include "recorder/labels.h"

static struct pod_table table;
static struct strbuf version;

static int tear_down(void **state UNUSED)
{
    pod_table_deinit(&table);
    table = (struct pod_table){0};
    strbuf_deinit(&version);
    return 0;
}

static void read_text(struct span text)
{
    CLEANUP(json_reader_deinit) struct json_reader json = {text};
    pod_table_read(&table, &json, false, 1, &version);
    assert_true(table.bytes <= MAX_POD_BYTES);
}

static void put(const char *json)
{
    read_text(respelt(json, '\'', '"'));
}

static const char *describe(const char *uid, const char *id, const char *name, bool is_all)
{
    struct strbuf facts = {0};
    assert_int_equal(pod_table_describe(&table, span_of(uid), span_of(id), span_of(name), &facts),
                     is_all);
    return show(&facts);
}

static void check_workload(const char *metadata, const char *expected)
{
    CLEANUP(freep)
    char *json = xasprintf("{'spec':{'nodeName':'n1'},'metadata':{'uid':'u','name':'pod-n1',"
                           "'creationTimestamp':'2025-06-01T00:00:05Z',%s}}",
                           metadata);
    put(json);
    CLEANUP(strbuf_deinit) struct strbuf facts = {0};
    pod_table_describe(&table, span_of("u"), span_of(""), span_of(""), &facts);
    assert_string_equal(labels_find(strbuf_span(&facts), FACT_WORKLOAD).data, expected);
}

#define OWNER(kind, name) "'ownerReferences':[{'kind':'" kind "','name':'" name "'}]"

TEST(the_workload_is_the_owner_or_the_owners_owner)
{
    check_workload(OWNER("ReplicaSet", "cart-5d8f") ",'labels':{'pod-template-hash':'5d8f'}",
                   "cart");
    check_workload(OWNER("ReplicaSet", "cart-5d8f"), "cart-5d8f");
    check_workload(OWNER("StatefulSet", "db-2"), "db-2");
    check_workload(OWNER("Job", "report-29145600"), "report");
    check_workload(OWNER("Job", "migrate-20250601"), "migrate-20250601");
    check_workload(OWNER("Job", "migrate-1748736000"), "migrate-1748736000");
    check_workload(OWNER("Node", "n1"), "pod");
    check_workload("'ownerReferences':null,'labels':null", "pod-n1");
    check_workload("'ownerReferences':[{'name':'a'},{'name':'b','controller':true},{'name':'c'}]",
                   "b");
}

#define POD(label, image, id)                                                       \
    "{'status':{'containerStatuses':[{'containerID':'cri-o://" id "','name':'app'," \
    "'lastState':{'terminated':{'containerID':'cri-o://old'}}}],"                   \
    "'initContainerStatuses':[{'name':'setup','containerID':'docker://init'}]},"    \
    "'spec':{'containers':[{'name':'app','image':'" image "','args':['hush']}],"    \
    "'initContainers':[{'name':'setup','image':'sh'}]},"                            \
    "'metadata':{'uid':'u','name':'p','namespace':'n','resourceVersion':'9',"       \
    "'annotations':{'a':'hush'},'labels':{'a/b':'" label "'}}}"
#define FACTS "pod.a/b=c workload=p pod=p namespace=n "

TEST(a_container_is_found_by_its_id_or_its_name)
{
    assert_string_equal(describe("u", "one", "", false), "");
    put(POD("c", "shop:1", "one"));
    assert_string_equal(strbuf_text(&version), "9");
    assert_string_equal(describe("u", "one", "", true), FACTS "container=app image_tag=1 ");
    assert_string_equal(describe("u", "old", "", true), FACTS "container=app image_tag=1 ");
    assert_string_equal(describe("u", "new", "app", true), FACTS "container=app image_tag=1 ");
    assert_string_equal(describe("", "init", "", true), FACTS "container=setup ");
    assert_string_equal(describe("u", "new", "", false), FACTS);
    assert_string_equal(describe("u", "", "", true), FACTS);
}

TEST(a_new_image_counts_from_the_container_that_runs_it)
{
    put(POD("c", "shop:1", "one"));
    put(POD("c", "shop:2", "one"));
    assert_string_equal(describe("u", "one", "", true), FACTS "container=app image_tag=1 ");
    put(POD("c", "shop:2", "two"));
    assert_string_equal(describe("u", "two", "", true), FACTS "container=app image_tag=2 ");
    assert_int_equal(table.revision, 0);
    put(POD("d", "shop:2", "two"));
    assert_int_equal(table.revision, 1);
}

TEST(a_static_pod_is_known_by_its_hash_and_a_bookmark_is_no_pod)
{
    put("{'metadata':{'uid':'u','name':'p','annotations':{'kubernetes.io/config.mirror':'h'}}}");
    assert_string_equal(describe("h", "", "", true), "workload=p pod=p ");
    put("{'metadata':{'resourceVersion':'12'}}");
    assert_string_equal(strbuf_text(&version), "12");
    assert_int_equal(table.by_uid.count, 1);
}

TEST(a_pod_that_a_list_lacks_is_kept_for_a_while)
{
    put("{'metadata':{'uid':'gone'}}");
    table.listing++;
    put("{'metadata':{'uid':'there'}}");
    pod_table_end_listing(&table, 5);
    pod_table_trim(&table, 4 + DELETED_POD_TIME);
    describe("gone", "", "", true);
    pod_table_trim(&table, 5 + DELETED_POD_TIME);
    describe("gone", "", "", false);
    describe("there", "", "", true);
}

static void put_many(const char *phase)
{
    for (int i = 0; i < 3000; i++) {
        CLEANUP(freep)
        char *json =
            xasprintf("{'metadata':{'uid':'%s%d','name':'%01000d'},'status':{'phase':'%s'}}", phase,
                      i, i, phase);
        put(json);
    }
}

TEST(pods_that_have_ended_make_room_and_others_are_counted)
{
    put("{'metadata':{'uid':'first'}}");
    put_many("Succeeded");
    assert_int_equal(table.refused, 0);
    put_many("Running");
    assert_true(table.refused > 0);
    describe("first", "", "", true);
}

TEST(any_text_is_safe)
{
    damage(respelt(POD("c", "shop:1", "one"), '\'', '"'), read_text);
    damage(respelt("{'metadata':{'uid':'u'," OWNER("Job", "a-29145600") "}}", '\'', '"'),
           read_text);
}

#define WITH_TABLE(test) cmocka_unit_test_teardown(test, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_TABLE(the_workload_is_the_owner_or_the_owners_owner),
        WITH_TABLE(a_container_is_found_by_its_id_or_its_name),
        WITH_TABLE(a_new_image_counts_from_the_container_that_runs_it),
        WITH_TABLE(a_static_pod_is_known_by_its_hash_and_a_bookmark_is_no_pod),
        WITH_TABLE(a_pod_that_a_list_lacks_is_kept_for_a_while),
        WITH_TABLE(pods_that_have_ended_make_room_and_others_are_counted),
        WITH_TABLE(any_text_is_safe),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
