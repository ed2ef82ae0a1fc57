#pragma GCC visibility push(default)
#include "markers/smolder.h"
#pragma GCC visibility pop

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>

#include "markers/journal.h"
#include "markers/process_context.h"
#include "markers/thread_context.h"
#include "outlet/memory.h"

enum {
    MAX_THREADS = 1024,
    PAGE = 4096,
};

_Static_assert(2 * sizeof(struct marker_record) + sizeof(struct marker_state) +
                       MARKER_MAX_NAMES_SIZE + MARKER_MAX_NAME <=
                   PAGE,
               "a block must hold a state and a record");

struct thread {
    struct thread_context context;
    struct journal journal;
};

/* Little is thread-local, so that it fits in the room that a loader keeps for later libraries. */
struct caller {
    struct thread *thread;
    volatile bool is_in_call;
};

static __thread struct caller caller;

static struct outlet outlet = {
    SHIM_FILE_PREFIX "markers",
    {SHIM_MARKERS, MARKER_RECORDS_VERSION, MAX_THREADS, PAGE, 2 * MAX_THREADS, PAGE},
};

static pthread_key_t ending;
static bool has_key;

static struct thread *create_thread(void)
{
    int saved = errno;
    struct thread *thread = memory_map(sizeof(*thread));
    if (thread && __atomic_load_n(&has_key, __ATOMIC_ACQUIRE))
        pthread_setspecific(ending, thread);
    errno = saved;
    return thread;
}

static void leave(struct caller *own)
{
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    own->is_in_call = false;
}

/* NULL if the call is to do nothing. If not, `leave` must follow. */
static struct thread *enter(struct caller *own)
{
    if (!own->is_in_call) {
        own->is_in_call = true;
        __atomic_signal_fence(__ATOMIC_SEQ_CST);
        if (own->thread || (own->thread = create_thread()))
            return own->thread;
        leave(own);
    }
    channel_count(outlet_channel(&outlet), COUNTER_REFUSED, 1);
    return NULL;
}

static struct journal *journal_of(struct thread *thread)
{
    struct channel *channel = outlet_channel(&outlet);
    if (__builtin_expect(thread->journal.lane.channel != channel, 0))
        journal_open(&thread->journal, channel);
    return &thread->journal;
}

static void show_region(struct thread *thread)
{
    size_t length;
    const char *name = journal_region(&thread->journal, &length);
    thread_context_set_region(&thread->context, name, length);
}

void smolder_marker(const char *name)
{
    if (channel_lease(outlet_channel(&outlet)) == SHIM_LEASE_NEVER)
        return;
    struct caller *own = &caller;
    struct thread *thread = enter(own);
    if (!thread)
        return;
    journal_mark(journal_of(thread), name);
    leave(own);
}

void smolder_region_begin(const char *name)
{
    struct caller *own = &caller;
    struct thread *thread = enter(own);
    if (!thread)
        return;
    journal_begin(journal_of(thread), name);
    show_region(thread);
    leave(own);
}

void smolder_region_end(void)
{
    struct caller *own = &caller;
    struct thread *thread = enter(own);
    if (!thread)
        return;
    journal_end(journal_of(thread));
    show_region(thread);
    leave(own);
}

static int set_span(const struct span_ids *ids, const char *name)
{
    struct caller *own = &caller;
    struct thread *thread = ids || own->thread ? enter(own) : NULL;
    if (!thread)
        return -1;
    if (!thread_context_set_span(&thread->context, ids, name))
        channel_count(outlet_channel(&outlet), COUNTER_CUT_NAMES, 1);
    leave(own);
    return ids ? 0 : -1;
}

int smolder_span_set(const char *traceparent, const char *name)
{
    struct span_ids ids;
    return set_span(span_ids_parse_traceparent(traceparent, &ids) ? &ids : NULL, name);
}

int smolder_span_set_ids(const char *trace_id, const char *span_id, const char *name)
{
    struct span_ids ids;
    return set_span(span_ids_parse(trace_id, span_id, &ids) ? &ids : NULL, name);
}

void smolder_span_clear(void)
{
    set_span(NULL, NULL);
}

int smolder_listening(void)
{
    return channel_time_if_heard(outlet_channel(&outlet)) != 0;
}

static void end_thread(void *untyped)
{
    struct thread *thread = untyped;
    /* A handler has left a call by longjmp or pthread_exit, so nothing of it can be trusted. */
    if (caller.is_in_call)
        return;
    caller.is_in_call = true;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    thread_context_detach(&thread->context);
    if (thread->journal.lane.channel)
        journal_close(journal_of(thread));
    caller.thread = NULL;
    munmap(thread, sizeof(*thread));
    leave(&caller);
}

/* The child goes on in its thread's regions and span. Its channel waits for its first call. */
static void begin_child(void)
{
    outlet_leave_parent(&outlet, caller.is_in_call);
    process_context_leave_parent();
    if (caller.thread && !caller.is_in_call)
        thread_context_attach(&caller.thread->context);
}

/* Early, for the sake of other constructors; and so before the program restricts its own calls. */
__attribute__((constructor(101))) static void begin_library(void)
{
    int saved = errno;
    __atomic_store_n(&has_key, pthread_key_create(&ending, end_thread) == 0, __ATOMIC_RELEASE);
    pthread_atfork(NULL, NULL, begin_child);
    outlet_channel(&outlet);
    errno = saved;
}

/* The shared library is never unloaded, but a plug-in that holds the static one may be. */
__attribute__((destructor(101))) static void end_library(void)
{
    if (__atomic_exchange_n(&has_key, false, __ATOMIC_ACQ_REL))
        pthread_key_delete(ending);
    outlet_note_exit(&outlet);
}
