/* The marker library and the reader of its channel, in one process. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

#include "../unit.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/interner.h"
#include "base/map.h"
#include "capture/procfs.h"
#include "capture/shim/channel.h"
#include "capture/shim/marker_reader.h"
#include "capture/shim/search.h"
#include "smolder.h"

enum {
    LANES = 64,
};

struct hearer {
    int proc;
    struct shim_channel *channel;
    struct marker_reader reader;
    struct marker_thread threads[LANES];
    struct interner stacks; /* "m:outer;name" or "r:outer" */
    struct map totals;
};

static void add_event(void *context, struct marker_thread *thread, const struct marker_event *event)
{
    struct hearer *hearer = context;
    CLEANUP(strbuf_deinit) struct strbuf stack = {0};
    strbuf_add_text(&stack, event->gauge == GAUGE_MARKER ? "m:" : "r:");
    for (uint32_t i = 0; !event->is_lost && i < thread->depth; i++)
        strbuf_printf(&stack, "%s;", marker_thread_region(thread, i).data);
    strbuf_add_span(&stack, event->is_lost ? span_of("[lost]") : event->name);
    map_put(&hearer->totals, interner_add(&hearer->stacks, strbuf_span(&stack)))->value +=
        (uint64_t)event->weight;
}

static uint64_t total(struct hearer *hearer, const char *stack)
{
    return map_put(&hearer->totals, interner_add(&hearer->stacks, span_of(stack)))->value;
}

static void take(void *context, uint32_t lane, struct span records)
{
    struct hearer *hearer = context;
    assert_in_range(lane, 0, LANES - 1);
    hearer->reader.now = clock_monotonic();
    marker_reader_read(&hearer->reader, &hearer->threads[lane], records);
}

static void hear(struct hearer *hearer)
{
    shim_channel_renew(hearer->channel);
    assert_true(shim_channel_read(hearer->channel, &(int64_t){INT64_MAX}, take, hearer));
}

static void catch_up(struct hearer *hearer)
{
    CLEANUP(strbuf_deinit) struct strbuf copy = {0};
    hearer->reader.granted = shim_channel_granted(hearer->channel);
    for (uint32_t lane = 0; lane < shim_channel_lanes(hearer->channel); lane++) {
        assert_true(shim_channel_read_state(hearer->channel, lane, &copy));
        hearer->reader.now = clock_monotonic();
        marker_reader_catch_up(&hearer->reader, &hearer->threads[lane], strbuf_span(&copy));
    }
}

static int begin_hearing(void **state)
{
    struct hearer *hearer = *state = xcalloc(1, sizeof(*hearer));
    assert_ok(procfs_open(&hearer->proc));
    struct found_channel found[SHIM_MAX_CHANNELS];
    uint32_t pid = (uint32_t)getpid();
    assert_int_equal(shim_search(hearer->proc, pid, found), 1);
    CLEANUP(closep) int fd = shim_search_open(hearer->proc, pid, found);
    assert_ok(shim_channel_open(hearer->proc, pid, fd, &hearer->channel));
    hearer->reader = (struct marker_reader){add_event, hearer, clock_monotonic(), INT64_MAX};
    shim_channel_skip(hearer->channel);
    shim_channel_renew(hearer->channel);
    for (uint32_t lane = 0; lane < shim_channel_lanes(hearer->channel); lane++)
        hearer->threads[lane].is_unknown = true;
    catch_up(hearer);
    return 0;
}

static int end_hearing(void **state)
{
    struct hearer *hearer = *state;
    for (size_t i = 0; i < LANES; i++)
        marker_thread_deinit(&hearer->threads[i]);
    shim_channel_destroy(hearer->channel);
    interner_deinit(&hearer->stacks);
    map_deinit(&hearer->totals);
    close(hearer->proc);
    free(hearer);
    return 0;
}

static void flood(int count)
{
    while (count--) {
        smolder_region_begin("flood");
        smolder_marker("drop");
        smolder_region_end();
    }
}

TEST(without_a_listener_nothing_is_written)
{
    assert_int_equal(smolder_listening(), 0);
    flood(1000);
    begin_hearing(state);
    struct hearer *hearer = *state;
    assert_int_equal(smolder_listening(), 1);
    assert_true(shim_channel_has_writer(hearer->channel));
    assert_int_equal(hearer->channel->header->blocks_used, 0);
    end_hearing(state);
}

TEST(a_reader_that_was_lapped_knows_exactly_what_it_lost)
{
    struct hearer *hearer = *state;
    int64_t before = clock_monotonic();
    smolder_region_begin("all");
    int64_t begun = clock_monotonic();
    for (int i = 0; i < 300; i++) {
        shim_channel_renew(hearer->channel);
        flood(1000);
    }
    int64_t ending = clock_monotonic();
    smolder_region_end();
    int64_t after = clock_monotonic();
    hear(hearer);
    assert_in_range(total(hearer, "m:[lost]"), 100000, 299999);
    assert_int_equal(total(hearer, "m:[lost]") + total(hearer, "m:all;flood;drop"), 300000);
    assert_in_range(total(hearer, "r:[lost]") + total(hearer, "r:all;") +
                        total(hearer, "r:all;flood;"),
                    ending - begun, after - before);
    assert_int_equal(hearer->reader.damaged, 0);
}

TEST(a_lease_that_has_run_out_stops_the_records_but_not_the_count)
{
    struct hearer *hearer = *state;
    smolder_region_begin("before");
    hearer->channel->header->lease = clock_monotonic() - 1;
    smolder_marker("unheard");
    assert_int_equal(hearer->channel->header->lease, SHIM_LEASE_LAPSED);
    smolder_region_end();
    smolder_region_begin("meanwhile");
    int64_t renewing = clock_monotonic();
    hear(hearer);
    smolder_marker("heard");
    smolder_region_end();
    int64_t after = clock_monotonic();
    hear(hearer);
    assert_int_equal(total(hearer, "m:[lost]"), 1);
    assert_int_equal(total(hearer, "m:meanwhile;heard"), 1);
    assert_in_range(total(hearer, "r:meanwhile;"), 1, after - renewing);
    assert_int_equal(total(hearer, "r:before;"), 0);
    assert_int_equal(hearer->reader.lost, 3);
}

TEST(a_region_that_is_settled_in_parts_counts_once)
{
    struct hearer *hearer = *state;
    int64_t before = clock_monotonic();
    smolder_region_begin("long");
    int64_t begun = clock_monotonic();
    for (int i = 0; i < 3; i++) {
        int64_t now = clock_monotonic();
        hear(hearer);
        catch_up(hearer);
        marker_reader_settle(&hearer->reader, &hearer->threads[0], now);
        assert_in_range(total(hearer, "r:long;"), now - begun, now - before);
    }
    int64_t ending = clock_monotonic();
    smolder_region_end();
    int64_t after = clock_monotonic();
    hear(hearer);
    assert_in_range(total(hearer, "r:long;"), ending - begun, after - before);
}

static int running;

static void *flood_thread(void *unused)
{
    flood(2000);
    __atomic_fetch_sub(&running, 1, __ATOMIC_SEQ_CST);
    return unused;
}

TEST(threads_that_come_and_go_beside_a_reader_lose_nothing)
{
    struct hearer *hearer = *state;
    for (int round = 0; round < 20; round++) {
        pthread_t threads[8];
        running = ARRAY_SIZE(threads);
        hear(hearer);
        for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
            assert_int_equal(pthread_create(&threads[i], NULL, flood_thread, NULL), 0);
        while (__atomic_load_n(&running, __ATOMIC_SEQ_CST))
            hear(hearer);
        for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
            pthread_join(threads[i], NULL);
    }
    hear(hearer);
    assert_int_equal(total(hearer, "m:flood;drop"), 20 * 8 * 2000);
    assert_int_equal(hearer->reader.lost + hearer->reader.damaged, 0);
    assert_in_range(shim_channel_lanes(hearer->channel), 2, 9);
}

static volatile sig_atomic_t signals;

static void on_alarm(int number UNUSED)
{
    signals++;
    smolder_marker("alarm");
}

TEST(a_handler_that_interrupts_a_call_is_refused_and_counted)
{
    struct hearer *hearer = *state;
    uint64_t refused = shim_channel_counter(hearer->channel, COUNTER_REFUSED);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm, .sa_flags = SA_RESTART}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    uint64_t drops = 0;
    for (; signals < 500; drops += 5000) {
        errno = EDOM;
        flood(5000);
        assert_int_equal(errno, EDOM);
        hear(hearer);
    }
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    hear(hearer);
    refused = shim_channel_counter(hearer->channel, COUNTER_REFUSED) - refused;
    assert_true(refused > 0);
    assert_int_equal(refused + total(hearer, "m:alarm") + total(hearer, "m:flood;alarm"), signals);
    assert_int_equal(total(hearer, "m:flood;drop"), drops);
    assert_int_equal(hearer->reader.lost + hearer->reader.damaged, 0);
}

static void take_any(void *context, uint32_t lane, struct span records)
{
    take(context, lane % LANES, records);
}

TEST(neither_side_is_harmed_by_scribbles_in_the_channel)
{
    struct hearer *hearer = *state;
    const struct shim_shape *shape = &hearer->channel->shape;
    uint64_t seed = 1;
    for (int round = 0; round < 300; round++) {
        shim_channel_renew(hearer->channel);
        flood(100);
        uint64_t newest = 0;
        const struct shim_block *table = (void *)((char *)hearer->channel->header + 4096);
        for (uint32_t i = 0; i < shape->block_count; i++)
            newest = table[i].ticket == hearer->channel->header->last_ticket ? i : newest;
        const uint64_t places[] = {128, SHIM_HEADER_SIZE + newest * sizeof(struct shim_block),
                                   shim_lane_offset(shape, 0),
                                   shim_block_offset(shape, (uint32_t)newest)};
        uint64_t place = places[round % 4] + random_below(&seed, round % 4 < 2 ? 16 : 64);
        assert_int_equal(pwrite(hearer->channel->fd, &(uint64_t){random_next(&seed)}, 1, place), 1);
        shim_channel_read(hearer->channel, &(int64_t){INT64_MAX}, take_any, hearer);
    }
    assert_true(hearer->reader.damaged > 0);
    uint64_t time = 0;
    map_for_each(entry, &hearer->totals)
        time += *interner_get(&hearer->stacks, (uint32_t)entry->key).data == 'r' ? entry->value : 0;
    assert_in_range(time, 1, LANES * (clock_monotonic() - hearer->reader.from));
}

static struct error *open_forgery(const struct shim_header *header, uint64_t size, int seals)
{
    CLEANUP(closep) int proc = -1;
    TRY(procfs_open(&proc));
    CLEANUP(closep) int fd = memfd_create("forgery", MFD_ALLOW_SEALING);
    assert_int_equal(ftruncate(fd, (off_t)size), 0);
    assert_int_equal(pwrite(fd, header, sizeof(*header), 0), sizeof(*header));
    assert_int_equal(fcntl(fd, F_ADD_SEALS, seals), 0);
    CLEANUP(shim_channel_destroyp) struct shim_channel *channel = NULL;
    return shim_channel_open(proc, (uint32_t)getpid(), fd, &channel);
}

TEST(a_channel_that_could_harm_us_is_refused_with_its_fault)
{
    struct shim_header sound = {SHIM_MAGIC, SHIM_LAYOUT_VERSION, {1, 1, 2, 64, 4, 64}};
    uint64_t size = shim_block_offset(&sound.shape, 4);
    assert_ok(open_forgery(&sound, size, F_SEAL_SHRINK));
    assert_fails(open_forgery(&sound, size, 0), ERROR_INPUT, "not sealed");
    assert_fails(open_forgery(&sound, size - 8, F_SEAL_SHRINK), ERROR_INPUT, "damaged");
    assert_fails(open_forgery(&sound, size, F_SEAL_SHRINK | F_SEAL_WRITE), ERROR_PERMISSION, "map");
    assert_fails(open_forgery(&(struct shim_header){0}, size, F_SEAL_SHRINK), ERROR_NOT_FOUND,
                 "not ready");
    struct shim_header other = sound;
    other.layout_version = 2;
    assert_fails(open_forgery(&other, size, F_SEAL_SHRINK), ERROR_UNSUPPORTED, "layout 2");
    other = sound;
    other.shape.block_count = 1 << 24;
    assert_fails(open_forgery(&other, shim_block_offset(&other.shape, 1 << 24), F_SEAL_SHRINK),
                 ERROR_INPUT, "damaged");
    CLEANUP(closep) int device = open("/dev/null", O_RDWR);
    assert_fails(shim_channel_open(-1, 1, device, &(struct shim_channel *){NULL}), ERROR_INPUT,
                 "not a memfd");
}

#define HEARD_TEST(name) cmocka_unit_test_setup_teardown(name, begin_hearing, end_hearing)

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(without_a_listener_nothing_is_written),
        HEARD_TEST(a_region_that_is_settled_in_parts_counts_once),
        HEARD_TEST(a_lease_that_has_run_out_stops_the_records_but_not_the_count),
        HEARD_TEST(threads_that_come_and_go_beside_a_reader_lose_nothing),
        HEARD_TEST(a_reader_that_was_lapped_knows_exactly_what_it_lost),
        HEARD_TEST(a_handler_that_interrupts_a_call_is_refused_and_counted),
        HEARD_TEST(neither_side_is_harmed_by_scribbles_in_the_channel),
        cmocka_unit_test(a_channel_that_could_harm_us_is_refused_with_its_fault),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
