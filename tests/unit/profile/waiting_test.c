#include "profile/waiting.h"

#include "../unit.h"
#include "formats/format.h"
#include "profile/merge.h"
#include "profile/noise.h"

/* Each frame is "KIND NAME|PLACE", where the place is a native frame's module or another's file. */
static uint32_t add_stack(struct profile *profile, const char *text)
{
    static const char letters[FRAME_KIND_COUNT] = "?nk-mprhjJd";
    uint32_t stack = 0;
    for (struct span rest = span_of(text), place, name = {0}; span_split(&rest, ';', &place);) {
        bool is_go = *place.data == 'g';
        struct frame frame = {
            .kind = is_go ? FRAME_NATIVE
                          : (uint16_t)((char *)memchr(letters, *place.data, sizeof(letters)) -
                                       letters)};
        place = (struct span){place.data + 2, place.length - 2};
        assert_true(span_split(&place, '|', &name));
        frame.name = profile_add_string(profile, name);
        *(frame.kind == FRAME_NATIVE ? &frame.module : &frame.file) =
            profile_add_string(profile, place);
        if (is_go)
            frame.file = profile_add_text(profile, "a.go");
        stack = profile_add_stack(profile, stack, profile_add_frame(profile, frame));
    }
    return stack;
}

#define LIBC "|/usr/lib/x86_64-linux-gnu/libc.so.6"
#define LOCK ";k futex_wait;k schedule;m [wait: lock]"
#define CONDITION ";n pthread_cond_wait" LIBC LOCK
#define THREADING "|/usr/lib/python3.11/threading.py"

TEST(the_waiter_is_the_innermost_function_of_the_program)
{
    static const struct {
        const char *stack, *waiter;
        bool is_idle;
    } cases[] = {
        {"n main;n save;n pthread_mutex_lock" LIBC ";n libc.so.6+0x12" LIBC LOCK, "save"},
        {"n main;n save;n std::mutex::lock();n __gthread_mutex_lock" LOCK, "save"},
        {"n main;n qsort" LIBC ";n compare;k schedule;m [wait: run queue]", "compare"},
        {"n start_thread" LIBC ";n worker;n take" CONDITION, "take", true},
        {"n worker;n handle;n borrow_connection" CONDITION, "borrow_connection"},
        {"m [truncated];n borrow_connection" CONDITION, "borrow_connection"},
        {"n main;n loop;n step;n poll_all;n epoll_wait" LIBC ";m [wait: network]", "poll_all",
         true},
        {"n main;n epoll_wait" LIBC ";m [wait: run queue]", "main"},
        {"n main;n nanosleep" LIBC ";m [wait: sleep]", "main"},
        {"g main.fetch;g net.(*conn).Read;g syscall.Syscall;m [wait: network]", "main.fetch"},
        {"g runtime.mcall;g runtime.findRunnable;g runtime.futex" LOCK, "runtime.findRunnable",
         true},
        {"n main;p get|app.py;p SocketIO.readinto|/usr/lib/python3.11/socket.py;n sock_recv;"
         "m [wait: network]",
         "get"},
        {"p run|app.py;p execute|/usr/lib/python3.11/site-packages/db.py;n PQexec" LOCK, "execute"},
        {"n main;n run;p Thread.run" THREADING
         ";p work|app.py;p Queue.get|/usr/lib/python3.11/queue.py;"
         "p Condition.wait" THREADING LOCK,
         "work", true},
        {"p work|app.py;n sem_wait" LIBC LOCK, "work"},
        {"p work|app.py;n pthread_cond_timedwait" LIBC ";m [wait: GIL]", "work"},
        {"r <main>|a.rb;r Shop#pay|a.rb;r Kernel#sleep" CONDITION, "Shop#pay"},
        {"r block in <main>|a.rb;r work|a.rb;r block in work|a.rb;r Thread::Queue#pop" CONDITION,
         "block in work", true},
        {"h Cart::load|a.php;h usleep;m [wait: sleep]", "Cart::load"},
        {"j load|a.js;j readFileSync|node:fs;n uv_fs_read;m [wait: disk]", "load"},
        {"J Shop.pay;J java.util.concurrent.locks.LockSupport.park" CONDITION, "Shop.pay"},
        {"J java.util.concurrent.ThreadPoolExecutor.getTask;J jdk.internal.misc.Unsafe.park" LOCK,
         "java.util.concurrent.ThreadPoolExecutor.getTask", true},
        {"d Shop.Pay;d System.Threading.Monitor.Enter;d [runtime]" CONDITION, "Shop.Pay"},
        {"k ret_from_fork;k schedule;m [wait: other]", "schedule"},
        {"m [wait: other]", "[wait: other]"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        CLEANUP(profile_deinit) struct profile profile = {0};
        uint32_t stack = add_stack(&profile, cases[i].stack);
        CLEANUP(freep) struct waited *waits = waits_find(&profile);
        uint32_t frame = profile_stack(&profile, waits[stack].waiter).frame;
        const char *name = profile_text(&profile, profile_frame(&profile, frame)->name);
        if (strcmp(name, cases[i].waiter) != 0 || waits[stack].seems_idle != cases[i].is_idle)
            fail_msg("%s: %s, idle %d", cases[i].stack, name, waits[stack].seems_idle);
    }
}

TEST(a_thread_in_a_span_is_not_idle_and_an_idle_collector_is_not_collecting)
{
    CLEANUP(profile_deinit) struct profile profile = {0};
    profile_add_type(&profile, span_of("wall"), span_of("nanoseconds"));
    struct label name = {profile_add_text(&profile, "span_name"), profile_add_text(&profile, "a")};
    uint32_t take = add_stack(&profile, "n worker" CONDITION);
    *profile_add_sample(&profile, (struct sample){take}) = 1;
    *profile_add_sample(&profile, (struct sample){take, profile_add_labels(&profile, &name, 1)}) =
        2;
    uint32_t marking = add_stack(&profile, "r f|a.rb;r [garbage collection];n gc_mark");
    *profile_add_sample(&profile, (struct sample){marking}) = 4;
    uint32_t resting = add_stack(&profile, "d [garbage collection]" CONDITION);
    *profile_add_sample(&profile, (struct sample){resting}) = 8;
    struct pauses pauses = pauses_of(&profile, 0);
    assert_int_equal(pauses.waits.of[WAIT_LOCK], 11);
    assert_int_equal(pauses.idle, 9);
    assert_int_equal(pauses.collecting, 4);
}

TEST(ticks_count_only_cpu_time)
{
    static const char *const types[][2] = {{"samples", "count"},
                                           {"cpu", "nanoseconds"},
                                           {"wall", "nanoseconds"},
                                           {"regions", "nanoseconds"},
                                           {"markers", "count"}};
    CLEANUP(profile_deinit) struct profile profile = {.period = 100};
    for (size_t i = 0; i < ARRAY_SIZE(types); i++)
        profile_add_type(&profile, span_of(types[i][0]), span_of(types[i][1]));
    profile.period_type = profile.types.items[1];
    memcpy(profile_add_sample(&profile, (struct sample){add_stack(&profile, "n main")}),
           (int64_t[]){2, 200, 5000, 7001, 33}, sizeof(int64_t[5]));
    assert_int_equal(sampling_of(&profile, 1).samples, 2);
    assert_int_equal(sampling_of(&profile, 2).samples, 50);
    assert_int_equal(sampling_of(&profile, 3).source, COUNT_NONE);
    assert_int_equal(sampling_of(&profile, 4).source, COUNT_NONE);

    profile.types.items[2].grain = 500;
    CLEANUP(profile_deinit) struct profile copy = {0};
    CLEANUP(strbuf_deinit) struct strbuf file = {0};
    assert_ok(format_write(&pprof_format, &profile, NULL, &file));
    assert_ok(format_read(strbuf_span(&file), NULL, &(struct read_report){0}, &copy));
    CLEANUP(profile_deinit) struct profile sum = {0};
    assert_ok(profile_merge(&sum, &copy));
    profile.types.items[2].grain = 200;
    assert_ok(profile_merge(&sum, &profile));
    assert_int_equal(sampling_of(&sum, 2).samples, 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_waiter_is_the_innermost_function_of_the_program),
        cmocka_unit_test(a_thread_in_a_span_is_not_idle_and_an_idle_collector_is_not_collecting),
        cmocka_unit_test(ticks_count_only_cpu_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
