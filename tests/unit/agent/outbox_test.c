#include "agent/outbox.h"

#include <fcntl.h>
#include <poll.h>
#include <stdatomic.h>

#include "agent/outbox_targets.h"
#include "base/file.h"
#include "batches.h"
#include "formats/format.h"
#include "recorder/labels.h"
#include "store/memory/memory_store.h"

#define START (1700000000 * SECOND)

/* A store behind a link that can fail. A service's name may ask for a fault too. */
struct destination {
    struct store *store;
    atomic_bool hangs;   /* after it has stored the profile */
    atomic_int refusals; /* that are yet to be made */
    int64_t retry_after; /* with each of them */
    atomic_int attempts;
};

static void destination_deinit(struct destination *destination)
{
    store_close(destination->store);
}

#define DESTINATION(name, ...) \
    CLEANUP(destination_deinit) struct destination name = {memory_store_create(), __VA_ARGS__}

static struct error *send_to(void *context, const struct parcel *parcel, struct attempt *attempt)
{
    struct destination *destination = context;
    struct span service = labels_find(parcel->labels, LABEL_SERVICE);
    destination->attempts++;
    if (span_is(service, "rejected"))
        return error_create(ERROR_INPUT, "never");
    if (span_is(service, "poison"))
        return error_create(ERROR_SYSTEM, "not now");
    if (destination->refusals) {
        destination->refusals--;
        attempt->retry_after = destination->retry_after;
        return error_create(ERROR_PERMISSION, "wrong key");
    }
    TRY(outbox_send_to_store(&destination->store, parcel, attempt));
    if (!destination->hangs)
        return NULL;
    poll(&(struct pollfd){attempt->cancel_fd, POLLIN}, 1, -1);
    return error_create(ERROR_SYSTEM, "cancelled");
}

static struct outbox *open_outbox(struct destination *destination, const char *folder,
                                  int64_t flush_time)
{
    struct outbox *outbox = NULL;
    struct outbox_options options = {send_to, destination, {{folder}, MiB(1)}, flush_time};
    assert_ok(outbox_create(&options, &outbox));
    return outbox;
}

#define OUTBOX(name, ...) CLEANUP(outbox_destroyp) struct outbox *name = open_outbox(__VA_ARGS__)

/* One interval, with a profile of 3 samples for each of the services that blanks part. */
static void post(struct outbox *outbox, const char *services)
{
    service_profile_vector profiles = {0};
    struct span rest = span_of(services);
    for (struct span service; span_split(&rest, ' ', &service);) {
        struct service_profile entry = {0};
        labels_add(&entry.labels, LABEL_SERVICE, service);
        assert_ok(format_read(span_of("main;work 3\n"), NULL, NULL, &entry.profile));
        entry.profile.start = START;
        vector_push(&profiles, entry);
    }
    outbox_post(outbox, (struct span){"host=here", sizeof("host=here")}, &profiles);
}

static int64_t stored_at(struct destination *destination, int64_t time)
{
    CLEANUP(series_list_deinit) struct series_list list = {0};
    assert_ok(
        store_list(destination->store, &(struct store_query){.from = time, .to = time + 1}, &list));
    int64_t total = 0;
    vector_for_each(series, &list.series) {
        assert_string_equal(series_label_value(series->labels, series->label_count, "host"),
                            "here");
        total += series->total;
    }
    return total;
}

static int64_t stored_samples(struct destination *destination)
{
    return stored_at(destination, START);
}

#define wait_until(condition)                                \
    for (int waits = 0; !(condition); usleep(1000), waits++) \
    assert_true(waits < 60000)

TEST(a_hanging_server_holds_up_neither_posts_nor_the_end_and_nothing_counts_twice)
{
    DESTINATION(destination, .hangs = true);
    {
        OUTBOX(outbox, &destination, scratch, 10 * MILLISECOND);
        post(outbox, "a b");
        wait_until(stored_samples(&destination) == 3);
        post(outbox, "a");
        assert_int_equal(count_files("*.spool"), 2);
        outbox_finish(outbox);
        assert_int_equal(outbox_counts(outbox).spool.waiting_profiles, 3);
        assert_int_equal(outbox_counts(outbox).spool.dropped_profiles, 0);
    }
    destination.hangs = false;
    OUTBOX(outbox, &destination, scratch, 60 * SECOND);
    post(outbox, "a");
    outbox_finish(outbox);
    assert_int_equal(outbox_counts(outbox).delivered, 4);
    assert_int_equal(stored_samples(&destination), 4 * 3);
    assert_int_equal(count_files("*"), 0);
}

TEST(neither_a_rejected_profile_nor_one_that_always_fails_blocks_the_rest)
{
    DESTINATION(destination, false);
    OUTBOX(outbox, &destination, scratch, 0);
    post(outbox, "poison rejected a");
    post(outbox, "b");
    wait_until(outbox_counts(outbox).spool.waiting_profiles == 1);
    outbox_finish(outbox);
    struct outbox_counts counts = outbox_counts(outbox);
    assert_int_equal(counts.delivered, 2);
    assert_int_equal(counts.failed_attempts, destination.attempts - 2);
    assert_int_equal(counts.spool.dropped_profiles, 1);
    assert_int_equal(counts.spool.dropped_samples, 3);
}

TEST(retry_after_holds_back_fresh_profiles_and_the_flush)
{
    DESTINATION(destination, .refusals = 1, .retry_after = 600 * SECOND);
    OUTBOX(outbox, &destination, scratch, 300 * SECOND);
    post(outbox, "a");
    wait_until(destination.attempts);
    post(outbox, "b");
    outbox_finish(outbox);
    assert_int_equal(destination.attempts, 1);
    assert_int_equal(count_files("*.spool"), 2);
}

TEST(without_a_disk_the_flush_tries_again)
{
    DESTINATION(destination, .refusals = 2);
    OUTBOX(outbox, &destination, NULL, 60 * SECOND);
    post(outbox, "a");
    outbox_finish(outbox);
    assert_int_equal(stored_samples(&destination), 3);
}

TEST(without_a_disk_what_is_left_is_counted)
{
    DESTINATION(destination, .refusals = 1000);
    OUTBOX(outbox, &destination, NULL, MILLISECOND);
    post(outbox, "a b");
    outbox_finish(outbox);
    assert_int_equal(outbox_counts(outbox).spool.dropped_samples, 6);
    assert_int_equal(outbox_counts(outbox).spool.waiting_profiles, 0);
}

/* Never remake these files: they stand for what an agent leaves to the release that replaces it. */
TEST(a_spool_of_version_1_is_delivered)
{
    CLEANUP(globfree) glob_t found = {0};
    assert_int_equal(glob("tests/unit/agent/spool-v1/*", 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        CLEANUP(strbuf_deinit) struct strbuf bytes = {0};
        assert_ok(file_read_at(AT_FDCWD, found.gl_pathv[i], MiB(1), &bytes));
        assert_ok(
            file_write(in_scratch(path_basename(found.gl_pathv[i])).text, strbuf_span(&bytes)));
    }
    DESTINATION(destination, false);
    OUTBOX(outbox, &destination, scratch, 60 * SECOND);
    outbox_finish(outbox);
    assert_int_equal(outbox_counts(outbox).delivered, 3);
    assert_int_equal(stored_samples(&destination), 27);
    assert_int_equal(stored_at(&destination, START + 10 * SECOND), 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_SCRATCH(a_hanging_server_holds_up_neither_posts_nor_the_end_and_nothing_counts_twice),
        IN_SCRATCH(neither_a_rejected_profile_nor_one_that_always_fails_blocks_the_rest),
        IN_SCRATCH(retry_after_holds_back_fresh_profiles_and_the_flush),
        IN_SCRATCH(without_a_disk_the_flush_tries_again),
        IN_SCRATCH(without_a_disk_what_is_left_is_counted),
        IN_SCRATCH(a_spool_of_version_1_is_delivered),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
