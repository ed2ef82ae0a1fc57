#include "store/sqlite/upkeep.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/thread.h"
#include "store/sqlite/bounds.h"

/* Another program's snapshot, such as a backup's, is not worth stopping queries for again soon. */
#define FOREIGN_READER_PAUSE (5 * SECOND)

struct upkeep {
    struct writer *writer;
    struct readers *readers;
    struct sqlite_store_limits limits;
    char *log_path;
    _Atomic int64_t next_pause; /* when queries may be held back again */

    pthread_t thread;
    bool has_thread;
    sem_t wake;
    atomic_bool stopping;
};

struct round {
    struct upkeep *upkeep;
    bool has_trimmed;
    bool finished;
};

static bool log_is_long(const struct upkeep *upkeep)
{
    struct stat status;
    return stat(upkeep->log_path, &status) == 0 &&
           status.st_size > 2 * bounds_log_size(&upkeep->limits);
}

void upkeep_note_upload(struct upkeep *upkeep)
{
    int wakes = 0;
    if (clock_monotonic() >= upkeep->next_pause && log_is_long(upkeep) &&
        sem_getvalue(&upkeep->wake, &wakes) == 0 && !wakes)
        sem_post(&upkeep->wake);
}

static struct error *empty_log(struct database *database, void *emptied)
{
    return error_wrap(database_empty_log(database, emptied), "cannot empty the store's log");
}

/* SQLite restarts its log only at a moment when nobody reads it, which a busy server never has. */
static struct error *shorten_log(struct upkeep *upkeep)
{
    if (!log_is_long(upkeep))
        return NULL;
    bool emptied = false;
    TRY(writer_run(upkeep->writer, empty_log, &emptied));
    if (emptied || clock_monotonic() < upkeep->next_pause)
        return NULL;
    readers_pause(upkeep->readers);
    struct error *error = writer_run(upkeep->writer, empty_log, &emptied);
    readers_resume(upkeep->readers);
    if (!emptied)
        upkeep->next_pause = clock_monotonic() + FOREIGN_READER_PAUSE;
    return error;
}

static struct error *step(struct database *database, void *context)
{
    struct round *round = context;
    bool trimmed = false;
    struct error *error = bounds_trim(database, &round->upkeep->limits, &trimmed);
    round->finished = !trimmed;
    round->has_trimmed |= trimmed;
    if (error || (round->finished && round->has_trimmed)) {
        /* The file shrinks only now. On a full disk, this may free what the next step needs. */
        bool emptied = false;
        error_destroy(database_empty_log(database, &emptied));
    }
    return error;
}

struct error *upkeep_run(struct upkeep *upkeep)
{
    struct round round = {.upkeep = upkeep};
    while (!round.finished && !upkeep->stopping) {
        TRY(writer_run(upkeep->writer, step, &round));
        TRY(shorten_log(upkeep));
    }
    return NULL;
}

static void *keep_up(void *context)
{
    struct upkeep *upkeep = context;
    bool failing = false;
    while (!upkeep->stopping) {
        CLEANUP(error_destroyp) struct error *error = upkeep_run(upkeep);
        if (error && !failing) /* a lasting fault is said once */
            log_message("%s", error->message);
        failing = error != NULL;
        int64_t next = clock_monotonic() + upkeep->limits.upkeep_interval;
        sem_clockwait(&upkeep->wake, CLOCK_MONOTONIC,
                      &(struct timespec){next / SECOND, next % SECOND});
    }
    return NULL;
}

static struct error *start_thread(struct upkeep *upkeep)
{
    TRY(thread_start("upkeep", 0, keep_up, upkeep, &upkeep->thread));
    upkeep->has_thread = true;
    return NULL;
}

struct error *upkeep_create(struct writer *writer, struct readers *readers, const char *path,
                            struct sqlite_store_limits limits, struct upkeep **upkeep)
{
    struct upkeep *created = xcalloc(1, sizeof(*created));
    created->writer = writer;
    created->readers = readers;
    created->limits = limits;
    created->log_path = xasprintf("%s-wal", path);
    sem_init(&created->wake, 0, 0);
    struct error *error = limits.upkeep_interval ? start_thread(created) : NULL;
    if (error)
        upkeep_destroy(created);
    else
        *upkeep = created;
    return error;
}

void upkeep_destroy(struct upkeep *upkeep)
{
    if (!upkeep)
        return;
    upkeep->stopping = true;
    sem_post(&upkeep->wake);
    if (upkeep->has_thread)
        pthread_join(upkeep->thread, NULL);
    sem_destroy(&upkeep->wake);
    free(upkeep->log_path);
    free(upkeep);
}
