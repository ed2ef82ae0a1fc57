/* Replays snapshots of this very process through the collector and the namer, with no kernel. */
#include <execinfo.h>
#include <ucontext.h>
#include <unistd.h>

#include "../unit.h"
#include "base/strbuf.h"
#include "capture/procfs.h"
#include "recorder/collector.h"
#include "recorder/labels.h"
#include "recorder/namer.h"

#define SEPARATE __attribute__((noinline, no_sanitize("address")))
/* An id that no process can have, so that nothing is read from /proc. */
#define CHILD 0x7ffffff0

static struct collector collector;
static struct sampler_sink sink;
static int proc;

static uint64_t stack[1 << 14];
static struct memory_copy copy;
static struct snapshot snapshot;
static void *true_frames[64];
static int true_count;

SEPARATE static void take_snapshot(void)
{
    ucontext_t context;
    getcontext(&context);
    true_count = backtrace(true_frames, ARRAY_SIZE(true_frames));
    static const int order[] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                REG_R12, REG_R13, REG_R14, REG_R15};
    CLEANUP(process_maps_deinit) struct process_maps maps = {0};
    assert_ok(procfs_maps(proc, (uint32_t)getpid(), &maps));
    snapshot = (struct snapshot){.weight = 10,
                                 .pid = (uint32_t)getpid(),
                                 .thread_name = "tester",
                                 .image = maps.stack_end - 8,
                                 .code_pages = 1,
                                 .has_user = true,
                                 .pc = (uint64_t)context.uc_mcontext.gregs[REG_RIP],
                                 .copies = &copy,
                                 .copy_count = 1};
    for (size_t i = 0; i < ARRAY_SIZE(order); i++)
        snapshot.registers[i] = (uint64_t)context.uc_mcontext.gregs[order[i]];
    uint64_t sp = snapshot.registers[7];
    size_t words = MIN((maps.stack_end - sp) / 8, ARRAY_SIZE(stack));
    for (size_t i = 0; i < words; i++)
        stack[i] = ((volatile uint64_t *)sp)[i];
    copy = (struct memory_copy){sp, {(const char *)stack, words * 8}};
}

SEPARATE static void nest(int depth)
{
    if (depth)
        nest(depth - 1);
    else
        take_snapshot();
    __asm__ volatile("");
}

static void tell(struct process_event event)
{
    sink.event(sink.context, &event);
}

static int set_up(void **state UNUSED)
{
    assert_ok(procfs_open(&proc));
    sink = collector_init(&collector, &(struct recorder_options){.label_ids = true}, proc);
    tell((struct process_event){PROCESS_FOUND, .pid = (uint32_t)getpid()});
    nest(2);
    return 0;
}

static int tear_down(void **state UNUSED)
{
    collector_deinit(&collector);
    return close(proc);
}

/* The stack that the snapshot gives for that process, leaf first. Valid until the next call. */
static const char *replay(uint32_t pid)
{
    static struct strbuf text;
    snapshot.pid = pid;
    sink.snapshot(sink.context, &snapshot);
    CLEANUP(namer_deinit) struct namer namer = {0};
    CLEANUP(profile_deinit) struct profile named = {0};
    gauges_begin_profile(&named, 10);
    namer_prepare(&namer, &collector.tally);
    namer_run(&namer, &collector.tally, NULL, 0, &named);
    tally_deinit(&collector.tally);
    const struct profile *profile = &named;
    assert_int_equal(profile_total(profile, 1), 10);
    CLEANUP(vector_deinit) u32_vector frames = {0};
    profile_stack_frames(profile, profile->samples.items[0].stack, &frames);
    strbuf_set_length(&text, 0);
    vector_for_each(frame, &frames)
        strbuf_printf(&text, "%s;", profile_text(profile, profile_frame(profile, *frame)->name));
    return text.data;
}

#define assert_whole(text)                                                                 \
    assert_true(span_starts_with(span_of(text), "take_snapshot;nest;nest;nest;set_up;") && \
                span_ends_with(span_of(text), ";_start;"))

TEST(the_frames_are_those_that_libgcc_finds)
{
    assert_whole(replay((uint32_t)getpid()));
    const struct process *process = process_table_find(&collector.processes, (uint32_t)getpid());
    assert_true(collector.tracer.trace.native.count > 5 &&
                collector.tracer.trace.native.count <= (size_t)true_count);
    /* From the root, since a sanitizer adds a frame of its own to backtrace. */
    for (size_t up = 1; up < collector.tracer.trace.native.count; up++) {
        uint64_t address = (uintptr_t)true_frames[true_count - up] - 1;
        assert_int_equal(
            collector.tracer.trace.native.items[collector.tracer.trace.native.count - up]
                .site->address,
            address - address_space_find(&process->space, address)->bias);
    }
}

TEST(a_child_has_its_parents_code_until_it_execs)
{
    tell((struct process_event){PROCESS_FORKED, .pid = CHILD, .parent = (uint32_t)getpid()});
    tell((struct process_event){PROCESS_SILENT, .pid = CHILD});
    assert_whole(replay(CHILD));
    tell((struct process_event){PROCESS_EXECED, .pid = CHILD, .name = "other"});
    assert_string_equal(replay(CHILD), "[unknown];[truncated];");
}

TEST(an_exec_that_we_missed_lends_no_names)
{
    tell((struct process_event){PROCESS_FORKED, .pid = CHILD, .parent = (uint32_t)getpid()});
    assert_whole(replay(CHILD));
    snapshot.image += 4096;
    assert_string_equal(replay(CHILD), "[unknown];[truncated];");
}

TEST(after_lost_events_only_what_can_be_read_again_is_trusted)
{
    tell((struct process_event){PROCESS_FORKED, .pid = CHILD, .parent = (uint32_t)getpid()});
    tell((struct process_event){PROCESS_EVENTS_LOST});
    assert_string_equal(replay(CHILD), "[unknown];[truncated];");
    assert_whole(replay((uint32_t)getpid()));
}

TEST(a_file_with_another_build_id_is_not_used)
{
    CLEANUP(freep) char *path = realpath("/proc/self/exe", NULL);
    struct code_mapping mapping = {snapshot.pc - 16, snapshot.pc + 16, 0, path, span_of("other")};
    tell((struct process_event){PROCESS_MAPPED, .pid = (uint32_t)getpid(), .mapping = mapping});
    assert_string_equal(replay((uint32_t)getpid()), "[recorder_replay_test];[truncated];");
}

TEST(processes_that_have_gone_are_forgotten)
{
    tell((struct process_event){PROCESS_FORKED, .pid = CHILD, .parent = (uint32_t)getpid()});
    tell((struct process_event){PROCESS_SILENT, .pid = CHILD});
    process_table_sweep(&collector.processes);
    assert_non_null(process_table_find(&collector.processes, CHILD));
    process_table_sweep(&collector.processes);
    assert_null(process_table_find(&collector.processes, CHILD));
    assert_non_null(process_table_find(&collector.processes, (uint32_t)getpid()));
}

TEST(a_short_copy_is_marked)
{
    copy.bytes.length = 8;
    assert_string_equal(replay((uint32_t)getpid()), "take_snapshot;[truncated];");
    assert_int_equal(collector.counts.truncated, 1);
}

/* Stacks of noise, of addresses in code, and of addresses in the stack itself. */
TEST(garbage_never_loops_or_reads_out_of_bounds)
{
    const struct process *process = process_table_find(&collector.processes, (uint32_t)getpid());
    const struct address_space *space = &process->space;
    copy.bytes.length = 2048;
    uint64_t seed = 5;
    for (int round = 0; round < 3000; round++) {
        for (size_t i = 0; i < 256; i++) {
            const struct mapping *code =
                &space->mappings.items[random_below(&seed, space->mappings.count)];
            uint64_t choices[] = {code->start + random_below(&seed, code->end - code->start),
                                  copy.address + random_below(&seed, 256) * 8, random_next(&seed)};
            snapshot.pc = choices[0];
            stack[i] = choices[random_below(&seed, 8) / 3];
        }
        for (size_t i = 0; i < 7; i++)
            snapshot.registers[i] = stack[i];
        sink.snapshot(sink.context, &snapshot);
        assert_in_range(collector.tracer.trace.native.count, 1, 257);
    }
    assert_true(collector.counts.truncated > 2900);
}

static bool find_version(void *version, int proc_folder UNUSED, uint32_t pid UNUSED,
                         struct strbuf *labels)
{
    labels_add(labels, "version", span_of(version));
    return true;
}

/* Ends the recording, and lists the labels of its profiles. Valid until the next call. */
static const char *take_labels(void)
{
    struct division division = {0};
    struct window window = {1, clock_monotonic(), .period = 10, .is_last = true};
    CLEANUP(tally_deinit) struct tally tally = collector_take(&collector, &window, &division);
    CLEANUP(service_profiles_deinit) service_profile_vector profiles = {0};
    cohort_table_collect(&collector.cohorts, &division, &profiles);
    static struct strbuf text;
    strbuf_set_length(&text, 0);
    vector_for_each(entry, &profiles) {
        struct span rest = strbuf_span(&entry->labels);
        for (struct span key, value; labels_next(&rest, &key, &value);)
            strbuf_printf(&text, "%s%c", value.data, rest.length ? ' ' : ';');
    }
    return strbuf_text(&text);
}

TEST(the_kernels_threads_are_one_service_and_losses_of_nobody_another)
{
    collector.options = (struct recorder_options){
        .frequency = 99, .find_labels = find_version, .labels_context = "7"};
    tell((struct process_event){PROCESS_FORKED, .pid = CHILD, .parent = (uint32_t)getpid()});
    tell((struct process_event){PROCESS_EXECED, .pid = CHILD, .name = "other"});
    snapshot.pid = CHILD;
    snapshot.time = clock_monotonic();
    sink.snapshot(sink.context, &snapshot);
    const struct snapshot threads[] = {
        {.pid = CHILD + 1, .thread_name = "kworker/0:1", .kernel_thread = true},
        {.pid = CHILD + 2, .thread_name = "kswapd0", .kernel_thread = true},
    };
    for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
        sink.snapshot(sink.context, &threads[i]);
    sink.lost(sink.context, 0, GAUGE_CPU, 3, 30 * MILLISECOND);
    assert_string_equal(take_labels(), "other 7 native;kernel native;[lost];");
}

TEST(samples_for_whose_labels_there_is_no_room_are_counted)
{
    char version[16];
    collector.options = (struct recorder_options){
        .frequency = 99, .find_labels = find_version, .labels_context = version};
    for (uint32_t i = 0; i < MAX_COHORTS + 5; i++) {
        snprintf(version, sizeof(version), "%u", i);
        snapshot.pid = CHILD - i;
        tell(
            (struct process_event){PROCESS_FORKED, .pid = CHILD - i, .parent = (uint32_t)getpid()});
        sink.snapshot(sink.context, &snapshot);
    }
    assert_int_equal(collector.counts.unlabelled, 5);
    assert_non_null(strstr(take_labels(), ";[other] native;"));
}

#define REPLAY(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        REPLAY(the_frames_are_those_that_libgcc_finds),
        REPLAY(a_child_has_its_parents_code_until_it_execs),
        REPLAY(an_exec_that_we_missed_lends_no_names),
        REPLAY(after_lost_events_only_what_can_be_read_again_is_trusted),
        REPLAY(a_file_with_another_build_id_is_not_used),
        REPLAY(processes_that_have_gone_are_forgotten),
        REPLAY(a_short_copy_is_marked),
        REPLAY(garbage_never_loops_or_reads_out_of_bounds),
        REPLAY(the_kernels_threads_are_one_service_and_losses_of_nobody_another),
        REPLAY(samples_for_whose_labels_there_is_no_room_are_counted),
    };
    unsetenv("DEBUGINFOD_URLS");
    return cmocka_run_group_tests(tests, NULL, NULL);
}
