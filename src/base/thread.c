#include "base/thread.h"

#include <errno.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/capabilities.h"
#include "base/log.h"

struct launch {
    const char *name;
    int niceness;
    void *(*run)(void *context);
    void *context;
};

static void add_niceness(int niceness)
{
    errno = 0;
    int ours = getpriority(PRIO_PROCESS, (id_t)gettid());
    if (!errno)
        setpriority(PRIO_PROCESS, (id_t)gettid(), ours + niceness);
}

static void *begin(void *untyped)
{
    struct launch launch = *(struct launch *)untyped;
    free(untyped);
    pthread_setname_np(pthread_self(), launch.name);
    if (launch.niceness)
        add_niceness(launch.niceness);
    log_error(capabilities_drop());
    return launch.run(launch.context);
}

struct error *thread_start(const char *name, int niceness, void *(*run)(void *context),
                           void *context, pthread_t *thread)
{
    static const int faults[] = {SIGBUS, SIGSEGV, SIGFPE, SIGILL};
    sigset_t blocked;
    sigset_t previous;
    sigfillset(&blocked);
    for (size_t i = 0; i < ARRAY_SIZE(faults); i++)
        sigdelset(&blocked, faults[i]);
    struct launch *launch = xmalloc(sizeof(*launch));
    *launch = (struct launch){name, niceness, run, context};
    pthread_sigmask(SIG_SETMASK, &blocked, &previous);
    int failure = pthread_create(thread, NULL, begin, launch);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (!failure)
        return NULL;
    free(launch);
    return error_from_errno(failure, "cannot start the thread \"%s\"", name);
}
