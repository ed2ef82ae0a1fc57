#include "binary/debuginfod.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>

#include "base/clock.h"
#include "base/log.h"
#include "binary/binary.h"

#define LIBRARY "libdebuginfod.so.1"
#define FIRST_BYTE_TIME_LIMIT (10 * SECOND)
#define DOWNLOAD_TIME_LIMIT (60 * SECOND)
/* After a server has kept us waiting, so that it cannot do so for every binary. */
#define PAUSE (600 * SECOND)

/* Loaded on first use, because it brings curl and TLS, which take longer to load than we do. */
static struct {
    pthread_mutex_t lock;
    bool tried_loading;
    debuginfod_client *client;
    __typeof__(debuginfod_find_debuginfo) *find;
    __typeof__(debuginfod_get_url) *get_url;
    int64_t started;
    int64_t paused_until;
} session = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* The two numbers are of no use: until a server answers, the first counts the calls. */
static int should_give_up(debuginfod_client *client, long done UNUSED, long total UNUSED)
{
    bool answered = session.get_url(client) != NULL;
    int64_t now = clock_monotonic();
    if (now - session.started > (answered ? DOWNLOAD_TIME_LIMIT : FIRST_BYTE_TIME_LIMIT))
        session.paused_until = now + PAUSE;
    return now < session.paused_until;
}

static void load_client(void)
{
    void *library = dlopen(LIBRARY, RTLD_LAZY | RTLD_LOCAL);
    if (!library) {
        log_message("DEBUGINFOD_URLS is ignored, because " LIBRARY " is not installed");
        return;
    }
    __typeof__(debuginfod_begin) *begin = dlsym(library, "debuginfod_begin");
    __typeof__(debuginfod_set_progressfn) *watch = dlsym(library, "debuginfod_set_progressfn");
    session.find = dlsym(library, "debuginfod_find_debuginfo");
    session.get_url = dlsym(library, "debuginfod_get_url");
    if (!begin || !watch || !session.find || !session.get_url)
        return;
    session.client = begin();
    if (session.client)
        watch(session.client, should_give_up);
}

static int fetch_locked(struct span build_id, char **path)
{
    if (!session.tried_loading)
        load_client();
    session.tried_loading = true;
    session.started = clock_monotonic();
    if (!session.client || session.started < session.paused_until)
        return -1;

    int fd = session.find(session.client, (const unsigned char *)build_id.data,
                          (int)build_id.length, path);
    if (fd >= 0) {
        fcntl(fd, F_SETFD, FD_CLOEXEC);
        return fd;
    }
    if (fd == -ETIME)
        session.paused_until = clock_monotonic() + PAUSE;
    if (session.started < session.paused_until)
        log_message("the servers in DEBUGINFOD_URLS are too slow; going on without them");
    return -1;
}

int debuginfod_fetch(struct span build_id, char **path)
{
    const char *urls = getenv(DEBUGINFOD_URLS_ENV_VAR);
    if (!urls || !urls[0] || !build_id.length || build_id.length > BUILD_ID_SIZE_LIMIT)
        return -1;
    pthread_mutex_lock(&session.lock);
    int fd = fetch_locked(build_id, path);
    pthread_mutex_unlock(&session.lock);
    return fd;
}
