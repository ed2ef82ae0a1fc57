/* The ptrace sampler's half in Smolder: it only passes requests to the tracer, and its news on. */
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "capture/procfs.h"
#include "capture/ptrace/access.h"
#include "capture/ptrace/system_calls.h"
#include "capture/ptrace/tracer.h"
#include "capture/walker.h"

_Static_assert(sizeof(((struct kept_walker *)0)->layout) >= WALKER_LAYOUT_SIZE, "it fits");

#define MOST_KEPT MiB(64)

enum {
    MAX_SETTLE_ROUNDS = 16,
};

struct ptrace_sampler {
    struct sampler base;
    struct sampler_options options;
    struct tracer_process tracer;
    clockid_t tracer_clock;
    int64_t tracer_time;  /* as last read */
    pthread_mutex_t lock; /* guards the socket, and what follows */
    bool has_ended;
};

static struct ptrace_sampler *unwrap(struct sampler *base)
{
    return (struct ptrace_sampler *)base;
}

static struct error *ask(struct ptrace_sampler *sampler, const struct request *request,
                         int64_t *answer)
{
    pthread_mutex_lock(&sampler->lock);
    struct error *error = channel_ask(&sampler->tracer.channel, request, answer);
    pthread_mutex_unlock(&sampler->lock);
    return error;
}

/* These fail only if the tracer has ended, which sampler_wait says. */
static void tell(struct sampler *base, struct request request)
{
    int64_t answer;
    error_destroy(ask(unwrap(base), &request, request.kind == REQUEST_RUN ? &answer : NULL));
}

static void sampler_destroy(struct sampler *base)
{
    struct ptrace_sampler *sampler = unwrap(base);
    int64_t stays = 0;
    error_destroy(ask(sampler, &(struct request){REQUEST_END}, &stays));
    /* The command's parent takes a closed socket for our death, and would orphan it. */
    if (sampler->tracer.has_command)
        sampler->tracer.channel.socket = -1;
    channel_close(&sampler->tracer.channel);
    if (!stays && !sampler->tracer.has_command)
        waitpid(sampler->tracer.pid, NULL, 0);
    free(sampler);
}

static struct error *begin(struct ptrace_sampler *sampler)
{
    const struct sampler_options *options = &sampler->options;
    struct request request = {REQUEST_BEGIN, .value = options->period,
                              .children = options->children, .everything = options->everything,
                              .waits = options->waits};
    request.most_kept = options->max_memory ? MIN(options->max_memory / 4, MOST_KEPT) : MOST_KEPT;
    int64_t answer;
    struct error *error = ask(sampler, &request, &answer);
    int status;
    if (error && error->kind == ERROR_SYSTEM &&
        waitpid(sampler->tracer.pid, &status, 0) == sampler->tracer.pid && WIFSIGNALED(status) &&
        WTERMSIG(status) == SIGSYS) {
        error_destroy(error);
        return error_create(ERROR_PERMISSION,
                            "a seccomp filter kills whatever uses ptrace; allow ptrace and "
                            "process_vm_readv, which systemd calls @debug and @ipc");
    }
    clock_getcpuclockid(sampler->tracer.pid, &sampler->tracer_clock);
    return error;
}

static struct error *sampler_open(const struct sampler_options *options, struct sampler **created)
{
    if (options->events && options->events->count)
        return error_create(ERROR_UNSUPPORTED, "only the bpf sampler can sample on perf events; "
                                               "leave out --event, or run as root with bpf");
    if (options->everything && access_is_for_descendants(options->proc))
        return error_create(ERROR_PERMISSION, "kernel.yama.ptrace_scope is 1, so ptrace can sample "
                                              "only a command; give one after --");
    if (options->everything && (options->may_ignore || options->cgroup.id))
        return error_create(ERROR_UNSUPPORTED,
                            "ptrace would have to stop the processes that --include, --exclude and "
                            "--cgroup leave out; give a command, or use bpf");
    CLEANUP(freep) struct ptrace_sampler *sampler = xmalloc(sizeof(*sampler));
    *sampler = (struct ptrace_sampler){
        {&ptrace_sampler_type}, *options, .lock = PTHREAD_MUTEX_INITIALIZER};
    TRY(tracer_start(options->proc, &sampler->tracer));
    struct error *error = begin(sampler);
    if (error)
        sampler_destroy(&MOVE(sampler)->base);
    else
        *created = &MOVE(sampler)->base;
    return error;
}

static void sampler_drain(struct sampler *base)
{
    struct ptrace_sampler *sampler = unwrap(base);
    channel_drain(&sampler->tracer.channel, sampler->options.period, &sampler->options.sink);
    struct timespec used;
    if (clock_gettime(sampler->tracer_clock, &used) == 0)
        sampler->tracer_time = used.tv_sec * SECOND + used.tv_nsec;
}

static void sampler_settle(struct sampler *base, bool is_last)
{
    /* Threads that have yet to be read may take more room than the channel has at once. */
    for (int64_t is_done = false, rounds = 1; !is_done; rounds++) {
        sampler_drain(base);
        struct request request = {REQUEST_SETTLE, .value = rounds < MAX_SETTLE_ROUNDS,
                                  .is_last = is_last};
        CLEANUP(error_destroyp) struct error *error = ask(unwrap(base), &request, &is_done);
        is_done |= error != NULL;
    }
    sampler_drain(base);
}

static struct error *sampler_add(struct sampler *base, uint32_t pid)
{
    struct ptrace_sampler *sampler = unwrap(base);
    int proc = sampler->options.proc;
    if (!sampler->options.only_looks && !sampler->options.everything)
        TRY(access_refuse(access_check_undebugged(proc, pid), proc, pid));
    int64_t answer;
    TRY(ask(sampler, &(struct request){REQUEST_ADD, pid}, &answer));
    /* A command's orphans come to us, where the tracer looks for them. */
    struct process_status status;
    CLEANUP(error_destroyp) struct error *error = procfs_status(proc, pid, &status);
    if (!error && status.parent == (uint32_t)getpid() && sampler->options.children)
        prctl(PR_SET_CHILD_SUBREAPER, 1);
    /* The tracer may have found it already, and what it said of it must not come after this. */
    sampler_drain(base);
    sampler_sink_tell(&sampler->options.sink, PROCESS_FOUND, pid);
    return NULL;
}

static bool sampler_has_targets(struct sampler *base)
{
    struct ptrace_sampler *sampler = unwrap(base);
    return !__atomic_load_n(&sampler->has_ended, __ATOMIC_RELAXED) &&
           (sampler->options.everything ||
            __atomic_load_n(&sampler->tracer.channel.state->living, __ATOMIC_RELAXED));
}

static void sampler_set_goroutine_slot(struct sampler *base, uint32_t pid, int32_t offset)
{
    tell(base, (struct request){REQUEST_GOROUTINE_SLOT, pid, offset});
}

static void sampler_set_context(struct sampler *base, uint32_t pid,
                                const struct context_setup *setup)
{
    tell(base, (struct request){REQUEST_CONTEXT, pid, .context = *setup});
}

static struct error *sampler_set_walker(struct sampler *base, uint32_t pid,
                                        const struct walker_setup *setup)
{
    struct request request = {REQUEST_WALKER, pid};
    if (setup) {
        size_t size = MIN(setup->layout.length, WALKER_LAYOUT_SIZE);
        request.walker =
            (struct kept_walker){setup->type, setup->bias, setup->token, (uint32_t)size};
        if (size)
            memcpy(request.walker.layout, setup->layout.data, size);
    }
    tell(base, request);
    return NULL;
}

static void sampler_set_known(struct sampler *base, uint64_t code)
{
    struct channel_state *state = unwrap(base)->tracer.channel.state;
    known_code_set(&state->known, code);
    if (!code)
        __atomic_fetch_add(&state->forgettings, 1, __ATOMIC_RELAXED);
}

static void sampler_set_running(struct sampler *base, bool running)
{
    tell(base, (struct request){REQUEST_RUN, .value = running});
}

static void sampler_set_period(struct sampler *base, int64_t period)
{
    unwrap(base)->options.period = period;
    tell(base, (struct request){REQUEST_PERIOD, .value = period});
}

static void sampler_wait(struct sampler *base, int64_t timeout)
{
    struct ptrace_sampler *sampler = unwrap(base);
    const struct channel *channel = &sampler->tracer.channel;
    struct pollfd sources[] = {{channel->wake, POLLIN},
                               {sampler->has_ended ? -1 : channel->socket}};
    poll(sources, ARRAY_SIZE(sources), (int)(timeout / MILLISECOND));
    eventfd_t count;
    if (sources[0].revents)
        eventfd_read(channel->wake, &count);
    if (!sources[1].revents)
        return;
    __atomic_store_n(&sampler->has_ended, true, __ATOMIC_RELAXED);
    if (!__atomic_load_n(&channel->state->is_finished, __ATOMIC_ACQUIRE))
        log_message("the tracer process was killed, so there will be no more samples");
}

static void sampler_interrupt(struct sampler *base)
{
    channel_wake(&unwrap(base)->tracer.channel);
}

static struct error *sampler_snapshot_blocked(struct sampler *base, uint32_t pid, uint32_t tid,
                                              enum blocked_outcome *outcome)
{
    int64_t answer;
    TRY(ask(unwrap(base), &(struct request){REQUEST_BLOCKED, pid, tid}, &answer));
    *outcome = (enum blocked_outcome)answer;
    sampler_drain(base);
    return NULL;
}

static struct span sampler_name_kernel_address(struct sampler *base UNUSED, uint64_t address)
{
    return system_call_name(address);
}

static struct sampler_counts sampler_counts(const struct sampler *base)
{
    const struct ptrace_sampler *sampler = (const struct ptrace_sampler *)base;
    const struct channel_state *state = sampler->tracer.channel.state;
    return (struct sampler_counts){
        .kernel_time = sampler->tracer_time,
        .kernel_bytes = __atomic_load_n(&state->private_bytes, __ATOMIC_RELAXED),
        .unfollowed = __atomic_load_n(&state->unfollowed, __ATOMIC_RELAXED),
    };
}

const struct sampler_type ptrace_sampler_type = {
    .name = "ptrace",
    .create = sampler_open,
    .destroy = sampler_destroy,
    .add = sampler_add,
    .has_targets = sampler_has_targets,
    .set_goroutine_slot = sampler_set_goroutine_slot,
    .set_context = sampler_set_context,
    .set_walker = sampler_set_walker,
    .set_known = sampler_set_known,
    .set_running = sampler_set_running,
    .set_period = sampler_set_period,
    .wait = sampler_wait,
    .interrupt = sampler_interrupt,
    .drain = sampler_drain,
    .settle = sampler_settle,
    .snapshot_blocked = sampler_snapshot_blocked,
    .name_kernel_address = sampler_name_kernel_address,
    .counts = sampler_counts,
};
