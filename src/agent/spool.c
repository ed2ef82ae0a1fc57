#include "agent/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include "agent/notices.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/units.h"

struct batch {
    struct spool_file file; /* its header counts only what is not yet settled */
    char *bytes;            /* NULL if it is on disk */
    bool *is_settled;       /* for each parcel; NULL until it is first read */
    uint32_t parcel_count;
    uint32_t next;      /* the parcel to try first */
    uint64_t failed_at; /* in a count of all failures; 0 for never */
    bool is_synced;
};

struct spool {
    struct spool_options options;
    uint32_t writer;
    pthread_mutex_t lock; /* for all below */
    struct spool_folder folder;
    VECTOR(struct batch *) batches; /* the oldest first */
    spool_file_vector damaged;      /* the same */
    uint64_t disk_used;
    uint64_t memory_used;
    uint64_t last_time;
    uint64_t failures;
    struct spool_counts counts;
    struct batch *fresh;
    struct notices disk_notices;
    struct notices loss_notices;

    /* Only the thread that takes changes `contents` and `parcels`. */
    struct batch *loaded;
    bool is_taken; /* then `loaded` may not be dropped */
    struct strbuf contents;
    parcel_vector parcels;
};

static uint64_t size_on_disk(const struct spool_file *file)
{
    return (file->size + SPOOL_BLOCK - 1) / SPOOL_BLOCK * SPOOL_BLOCK;
}

/* Adds a batch to the totals, or with a `sign` of -1 takes it out. */
static void account(struct spool *spool, const struct batch *batch, int sign)
{
    uint64_t factor = (uint64_t)sign;
    spool->counts.waiting_profiles += factor * batch->file.header.profiles;
    spool->counts.waiting_bytes += factor * batch->file.size;
    if (batch->bytes) {
        spool->counts.profiles_in_memory += factor * batch->file.header.profiles;
        spool->memory_used += factor * batch->file.size;
    } else {
        spool->disk_used += factor * size_on_disk(&batch->file);
    }
}

static struct batch *enlist(struct spool *spool, const struct spool_file *file, char *bytes)
{
    struct batch *batch = xmalloc(sizeof(*batch));
    *batch = (struct batch){.file = *file, .parcel_count = file->header.profiles};
    batch->bytes = bytes;
    vector_push(&spool->batches, batch);
    account(spool, batch, 1);
    spool->last_time = MAX(spool->last_time, file->time);
    return batch;
}

static void batch_destroy(struct batch *batch)
{
    free(batch->bytes);
    free(batch->is_settled);
    free(batch);
}

/* Leaves its file, and counts nothing. */
static void forget(struct spool *spool, struct batch *batch)
{
    account(spool, batch, -1);
    struct batch **items = spool->batches.items;
    size_t index = 0;
    while (items[index] != batch)
        index++;
    memmove(items + index, items + index + 1,
            (--spool->batches.count - index) * vector_item_size(&spool->batches));
    if (spool->fresh == batch)
        spool->fresh = NULL;
    if (spool->loaded == batch)
        spool->loaded = NULL;
    batch_destroy(batch);
}

static void delete_file(struct spool *spool, const struct spool_file *file)
{
    CLEANUP(error_destroyp) struct error *error = spool_file_remove(&spool->folder, file);
    if (error && notices_admit(&spool->loss_notices, "delete", clock_monotonic()))
        log_message("%s", error->message);
}

static void count_as_dropped(struct spool *spool, const struct batch *batch)
{
    spool->counts.dropped_profiles += batch->file.header.profiles;
    spool->counts.dropped_samples += batch->file.header.samples;
}

/* What is left of it is dropped. */
static void discard(struct spool *spool, struct batch *batch)
{
    count_as_dropped(spool, batch);
    if (!batch->bytes)
        delete_file(spool, &batch->file);
    forget(spool, batch);
}

static void delete_oldest_damaged(struct spool *spool)
{
    struct spool_file *files = spool->damaged.items;
    delete_file(spool, files);
    spool->disk_used -= size_on_disk(files);
    memmove(files, files + 1, --spool->damaged.count * sizeof(*files));
}

static void keep_damaged(struct spool *spool, const struct spool_file *file)
{
    vector_push(&spool->damaged, *file);
    spool->disk_used += size_on_disk(file);
    if (spool->damaged.count > SPOOL_MAX_DAMAGED)
        delete_oldest_damaged(spool);
}

static void set_aside(struct spool *spool, struct batch *batch, const char *cause)
{
    struct spool_file file = batch->file;
    count_as_dropped(spool, batch);
    forget(spool, batch);
    spool->counts.damaged_files++;
    CLEANUP(error_destroyp) struct error *error = spool_file_set_aside(&spool->folder, &file);
    if (notices_admit(&spool->loss_notices, "damage", clock_monotonic()))
        log_message("a damaged spool file is set aside, as %s/%s: %s", spool->folder.path,
                    spool_file_name(&file).text, cause);
    keep_damaged(spool, &file);
}

enum medium {
    ON_DISK = 1,
    IN_MEMORY = 2
};

static bool drop_oldest(struct spool *spool, int media, const char *limit)
{
    vector_for_each(item, &spool->batches) {
        struct batch *batch = *item;
        if (!(media & (batch->bytes ? IN_MEMORY : ON_DISK)) || batch == spool->fresh ||
            (batch == spool->loaded && spool->is_taken))
            continue;
        if (notices_admit(&spool->loss_notices, "full", clock_monotonic()))
            log_message("the spool is full (%s), so the oldest profiles are dropped, and counted "
                        "as lost",
                        limit);
        discard(spool, batch);
        return true;
    }
    return false;
}

static bool make_room_on_disk(struct spool *spool, uint64_t size)
{
    uint64_t limit = spool->options.max_size;
    if (size > limit)
        return false;
    while (spool->disk_used > limit - size) {
        CLEANUP(freep)
        char *text = xasprintf("--max-spool-size is %s", format_size((int64_t)limit).text);
        if (spool->damaged.count)
            delete_oldest_damaged(spool);
        else if (!drop_oldest(spool, ON_DISK, text))
            return false;
    }
    return true;
}

static uint64_t memory_limit(const struct spool *spool)
{
    uint64_t given = spool->options.max_size;
    return given ? MIN(given, SPOOL_MEMORY_LIMIT) : SPOOL_MEMORY_LIMIT;
}

static void trim(struct spool *spool)
{
    CLEANUP(freep)
    char *text = xasprintf("%s in memory", format_size((int64_t)memory_limit(spool)).text);
    while (spool->memory_used > memory_limit(spool) && drop_oldest(spool, IN_MEMORY, text))
        continue;
    while (spool->batches.count > SPOOL_MAX_BATCHES)
        drop_oldest(spool, ON_DISK | IN_MEMORY, "it has as many intervals as it can hold");
}

static int compare_ages(const void *first, const void *second)
{
    return COMPARE((*(struct batch *const *)first)->file.time,
                   (*(struct batch *const *)second)->file.time);
}

/* Opens it if need be, and takes in the files that are new to us. */
static struct error *visit_folder(struct spool *spool)
{
    if (spool_folder_was_deleted(&spool->folder))
        spool_folder_close(&spool->folder);
    CLEANUP(vector_deinit) spool_file_vector files = {0};
    if (!spool->folder.path)
        TRY(spool_folder_open(&spool->options.place, &spool->folder, &files));
    else if (spool->batches.count <= 1) /* the agent that we replace may have outlasted our start */
        spool_folder_adopt(&spool->folder, &files);
    if (!files.count)
        return NULL;
    vector_for_each(file, &files) {
        if (file->kind == SPOOL_FILE_DAMAGED)
            keep_damaged(spool, file);
        else if (!file->header.profiles)
            set_aside(spool, enlist(spool, file, NULL), "its header is cut short or wrong");
        else if (file->size != file->header.size)
            set_aside(spool, enlist(spool, file, NULL), "its size is wrong");
        else
            enlist(spool, file, NULL);
    }
    vector_sort(&spool->batches, compare_ages);
    make_room_on_disk(spool, 0);
    return NULL;
}

static struct error *move_to_disk(struct spool *spool, struct batch *batch)
{
    if (!make_room_on_disk(spool, size_on_disk(&batch->file)))
        return error_create(ERROR_TOO_LARGE, "--max-spool-size leaves no room for an interval's %s",
                            format_size((int64_t)size_on_disk(&batch->file)).text);
    TRY(spool_file_write(&spool->folder, &batch->file,
                         (struct span){batch->bytes, batch->file.size}));
    account(spool, batch, -1);
    free(MOVE(batch->bytes));
    account(spool, batch, 1);
    return NULL;
}

/* The newest first, and the others only where they push out nothing. */
static struct error *move_all_to_disk(struct spool *spool)
{
    TRY(visit_folder(spool));
    if (spool->fresh && spool->fresh->bytes)
        TRY(move_to_disk(spool, spool->fresh));
    for (size_t i = spool->batches.count; spool->memory_used && i--;) {
        struct batch *batch = spool->batches.items[i];
        if (batch->bytes &&
            spool->disk_used + size_on_disk(&batch->file) <= spool->options.max_size)
            TRY(move_to_disk(spool, batch));
    }
    return NULL;
}

static void store(struct spool *spool)
{
    bool uses_disk = spool->options.place.path && spool->options.max_size;
    CLEANUP(error_destroyp) struct error *error = uses_disk ? move_all_to_disk(spool) : NULL;
    if (error && notices_admit(&spool->disk_notices, "disk", clock_monotonic()))
        log_message("%s; until that is mended or --spool names another folder, up to %s of "
                    "profiles wait in memory, where a restart loses them",
                    error->message, format_size((int64_t)memory_limit(spool)).text);
    if (!error && spool->fresh && notices_clear(&spool->disk_notices))
        log_message("profiles wait in %s again", spool->folder.path);
    trim(spool);
}

struct spool *spool_create(const struct spool_options *options)
{
    struct spool *spool = xmalloc(sizeof(*spool));
    *spool = (struct spool){*options, (uint32_t)hash_u64((uint64_t)clock_monotonic()),
                            PTHREAD_MUTEX_INITIALIZER};
    store(spool);
    return spool;
}

void spool_destroy(struct spool *spool)
{
    vector_for_each(batch, &spool->batches)
        batch_destroy(*batch);
    vector_deinit(&spool->batches);
    vector_deinit(&spool->damaged);
    vector_deinit(&spool->parcels);
    strbuf_deinit(&spool->contents);
    spool_folder_close(&spool->folder);
    free(spool);
}

void spool_add(struct spool *spool, struct strbuf *batch)
{
    struct spool_file file = {.writer = spool->writer, .size = batch->length};
    log_error(spool_batch_read_header(strbuf_span(batch), &file.header));
    char *bytes = allocated(realloc(strbuf_detach(batch), file.size + 1));
    uint64_t now = (uint64_t)clock_wall();
    pthread_mutex_lock(&spool->lock);
    /* The clock may have been set back. */
    file.time = MAX(now, spool->last_time + 1);
    spool->fresh = enlist(spool, &file, bytes);
    store(spool);
    pthread_mutex_unlock(&spool->lock);
}

static struct batch *choose(const struct spool *spool, enum spool_choice choice)
{
    if (spool->fresh && !spool->fresh->failed_at)
        return spool->fresh;
    if (choice == SPOOL_FRESH)
        return NULL;
    struct batch *best = NULL;
    vector_for_each(batch, &spool->batches) {
        if (!(*batch)->failed_at)
            return *batch;
        if (!best || (*batch)->failed_at < best->failed_at)
            best = *batch;
    }
    return best;
}

static void unload(struct spool *spool)
{
    spool->loaded = NULL;
    strbuf_deinit(&spool->contents);
    vector_deinit(&spool->parcels);
}

static struct error *load(struct spool *spool, struct batch *batch)
{
    unload(spool);
    if (batch->bytes) {
        strbuf_add(&spool->contents, batch->bytes, batch->file.size);
    } else {
        CLEANUP(closep) int fd = spool_file_open(&spool->folder, &batch->file);
        if (fd < 0)
            return error_from_errno(errno, "cannot open it");
        TRY(fd_read_all(fd, batch->file.size, &spool->contents));
    }
    TRY(spool_batch_read(strbuf_span(&spool->contents), &spool->parcels));
    if (spool->parcels.count != batch->parcel_count)
        return error_create(ERROR_INPUT, "it was replaced");
    if (!batch->is_settled)
        batch->is_settled = allocated(calloc(batch->parcel_count, sizeof(bool)));
    spool->loaded = batch;
    return NULL;
}

/* False if it is to be tried again later. */
static bool give_up_on(struct spool *spool, struct batch *batch, const struct error *error)
{
    if (error->kind == ERROR_NOT_FOUND || batch->bytes) {
        if (notices_admit(&spool->loss_notices, "gone", clock_monotonic()))
            log_message("profiles that waited are counted as lost: %s: %s",
                        spool_file_name(&batch->file).text, error->message);
        discard(spool, batch);
    } else if (error->kind == ERROR_INPUT || error->kind == ERROR_TOO_LARGE) {
        set_aside(spool, batch, error->message);
    } else {
        if (notices_admit(&spool->loss_notices, "read", clock_monotonic()))
            log_message("%s/%s is tried again later: %s", spool->folder.path,
                        spool_file_name(&batch->file).text, error->message);
        batch->failed_at = ++spool->failures;
        return false;
    }
    return true;
}

const struct parcel *spool_take(struct spool *spool, enum spool_choice choice)
{
    pthread_mutex_lock(&spool->lock);
    const struct parcel *parcel = NULL;
    for (struct batch *batch; !parcel && (batch = choose(spool, choice));) {
        CLEANUP(error_destroyp)
        struct error *error = batch == spool->loaded ? NULL : load(spool, batch);
        if (error && give_up_on(spool, batch, error))
            continue;
        if (error)
            break;
        while (batch->is_settled[batch->next])
            batch->next = (batch->next + 1) % batch->parcel_count;
        parcel = &spool->parcels.items[batch->next];
        spool->is_taken = true;
    }
    pthread_mutex_unlock(&spool->lock);
    return parcel;
}

void spool_settle(struct spool *spool, enum parcel_fate fate)
{
    pthread_mutex_lock(&spool->lock);
    struct batch *batch = spool->loaded;
    uint64_t samples = spool->parcels.items[batch->next].samples;
    spool->is_taken = false;
    if (fate == PARCEL_DELIVERED)
        spool_folder_prove(&spool->folder);
    if (fate == PARCEL_REJECTED) {
        spool->counts.dropped_profiles++;
        spool->counts.dropped_samples += samples;
    }
    if (fate == PARCEL_FAILED) {
        batch->failed_at = ++spool->failures;
        batch->next = (batch->next + 1) % batch->parcel_count;
    } else if (fate != PARCEL_POSTPONED) {
        batch->is_settled[batch->next] = true;
        account(spool, batch, -1);
        batch->file.header.profiles--;
        batch->file.header.samples -= samples;
        account(spool, batch, 1);
    }
    if (!batch->file.header.profiles) {
        discard(spool, batch);
        unload(spool);
    }
    if (!spool->batches.count)
        notices_clear(&spool->loss_notices);
    pthread_mutex_unlock(&spool->lock);
}

/* The newest file that was not yet synced, which counts as synced from now on; or -1. */
static int open_unsynced(struct spool *spool)
{
    int fd = -1;
    pthread_mutex_lock(&spool->lock);
    for (size_t i = spool->batches.count; fd < 0 && i--;) {
        struct batch *batch = spool->batches.items[i];
        if (batch->bytes || batch->is_synced || batch->file.writer != spool->writer)
            continue;
        batch->is_synced = true;
        fd = spool_file_open(&spool->folder, &batch->file);
    }
    pthread_mutex_unlock(&spool->lock);
    return fd;
}

/* Outside the lock, so that a slow disk holds up nobody who adds. */
void spool_sync(struct spool *spool, int64_t deadline)
{
    bool has_synced = false;
    for (int fd; clock_monotonic() < deadline && (fd = open_unsynced(spool)) >= 0; close(fd))
        has_synced |= fdatasync(fd) == 0;
    if (!has_synced)
        return;
    pthread_mutex_lock(&spool->lock);
    CLEANUP(closep)
    int folder = spool->folder.path ? fcntl(spool->folder.fd, F_DUPFD_CLOEXEC, 0) : -1;
    pthread_mutex_unlock(&spool->lock);
    if (folder >= 0)
        fsync(folder);
}

void spool_finish(struct spool *spool)
{
    pthread_mutex_lock(&spool->lock);
    if (spool->memory_used)
        store(spool);
    if (spool->counts.profiles_in_memory)
        log_message("profiles that waited in memory are lost (%s)",
                    format_count((int64_t)spool->counts.profiles_in_memory).text);
    for (size_t i = spool->batches.count; i--;) {
        if (spool->batches.items[i]->bytes)
            discard(spool, spool->batches.items[i]);
    }
    if (spool->counts.waiting_profiles && spool->folder.path)
        log_message("profiles wait in %s for the next start (%s, %s)", spool->folder.path,
                    format_count((int64_t)spool->counts.waiting_profiles).text,
                    format_size((int64_t)spool->counts.waiting_bytes).text);
    pthread_mutex_unlock(&spool->lock);
}

struct spool_counts spool_counts(struct spool *spool)
{
    pthread_mutex_lock(&spool->lock);
    struct spool_counts counts = spool->counts;
    pthread_mutex_unlock(&spool->lock);
    return counts;
}
