/*
 * Fails each write, sync and truncation of a store's life in turn: creation, uploads, roll-ups,
 * trimming and closing. Then checks both what is in the folder, and what a power cut would have
 * left of it.
 */
#include "../unit.h"

#include <fcntl.h>
#include <sqlite3.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "store/sqlite/database.h"
#include "store/sqlite/sqlite_store.h"

#define DAY (SECOND * 60 * 60 * 24)

/* The disk: SQLite's own, but for three methods. */

static struct {
    sqlite3_vfs *real;
    sqlite3_vfs vfs;
    int operations;
    int failing;       /* the number of the one that fails, or 0 */
    bool stays_broken; /* all later ones fail too */
    char *folder;
    char *synced_folder; /* gets a copy of each file when it is synced; or NULL */
} disk;

/* It follows SQLite's own struct for the file. */
struct watched_file {
    sqlite3_io_methods methods;
    const sqlite3_io_methods *real;
    const char *path;
};

static struct watched_file *watched(sqlite3_file *file)
{
    return (void *)((char *)file + disk.real->szOsFile);
}

static bool must_fail(void)
{
    disk.operations++;
    return disk.failing &&
           (disk.stays_broken ? disk.operations >= disk.failing : disk.operations == disk.failing);
}

/* A write that fails is torn. */
static int write_file(sqlite3_file *file, const void *data, int size, sqlite3_int64 offset)
{
    bool fails = must_fail();
    int status = watched(file)->real->xWrite(file, data, fails ? size / 2 : size, offset);
    return !fails ? status : disk.stays_broken ? SQLITE_FULL : SQLITE_IOERR_WRITE;
}

static int truncate_file(sqlite3_file *file, sqlite3_int64 size)
{
    return must_fail() ? SQLITE_IOERR_TRUNCATE : watched(file)->real->xTruncate(file, size);
}

static int sync_file(sqlite3_file *file, int flags UNUSED)
{
    if (must_fail())
        return SQLITE_IOERR_FSYNC;
    const char *name = path_basename(watched(file)->path);
    /* The journal serves only while the empty database is being set up. */
    if (!disk.synced_folder || strstr(name, "-journal"))
        return SQLITE_OK;
    sqlite3_int64 size = 0;
    assert_int_equal(file->pMethods->xFileSize(file, &size), SQLITE_OK);
    CLEANUP(freep) char *contents = xmalloc((size_t)size + 1);
    assert_int_equal(file->pMethods->xRead(file, contents, (int)size, 0), SQLITE_OK);
    CLEANUP(freep) char *path = xasprintf("%s/%s", disk.synced_folder, name);
    CLEANUP(closep) int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    assert_ok(fd_write_all(fd, (struct span){contents, (size_t)size}));
    assert_int_equal(ftruncate(fd, size), 0);
    return SQLITE_OK;
}

static int open_file(sqlite3_vfs *vfs UNUSED, const char *path, sqlite3_file *file, int flags,
                     int *out_flags)
{
    int status = disk.real->xOpen(disk.real, path, file, flags, out_flags);
    if (status != SQLITE_OK || !path)
        return status;
    struct watched_file *watch = watched(file);
    *watch = (struct watched_file){*file->pMethods, file->pMethods, path};
    watch->methods.xWrite = write_file;
    watch->methods.xTruncate = truncate_file;
    watch->methods.xSync = sync_file;
    file->pMethods = &watch->methods;
    return SQLITE_OK;
}

static int install_disk(void **state UNUSED)
{
    disk.real = sqlite3_vfs_find(NULL);
    disk.vfs = *disk.real;
    disk.vfs.zName = "faulty";
    disk.vfs.szOsFile += (int)sizeof(struct watched_file);
    disk.vfs.xOpen = open_file;
    disk.folder = xstrdup("/tmp/smolder-faults-XXXXXX");
    return !mkdtemp(disk.folder) || sqlite3_vfs_register(&disk.vfs, true) != SQLITE_OK;
}

static int remove_disk(void **state UNUSED)
{
    CLEANUP(freep) char *folder = disk.folder;
    return rmdir(folder);
}

static void remove_store(const char *folder)
{
    const char *const names[] = {"lock", "smolder.db", "smolder.db-wal", "smolder.db-shm"};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        CLEANUP(freep) char *path = xasprintf("%s/%s", folder, names[i]);
        unlink(path);
    }
    assert_int_equal(rmdir(folder), 0);
}

/* The store's life. Upload N is a batch of profiles with 1 in a function, the letter N. */

static const struct {
    const char *service;
    int days_old;
} uploads[] = {{"gone", 9}, {"cart", 8}, {"cart", 0}, {"cart", 0}, {"cart", 0}};

enum {
    BATCH = 16, /* enough to be rolled up */
    OLD_COUNT = 2,
    UPLOAD_COUNT = ARRAY_SIZE(uploads),
};

static int64_t start;

static struct error *upload(struct store *store, int number)
{
    const char name[] = {(char)('a' + number), '\0'};
    CLEANUP(profile_deinit) struct profile profile = {0};
    profile_add_type(&profile, span_of("samples"), span_of("count"));
    struct frame frame = {.name = profile_add_text(&profile, name)};
    uint32_t stack = profile_add_stack(&profile, 0, profile_add_frame(&profile, frame));
    *profile_add_sample(&profile, (struct sample){.stack = stack}) = 1;
    struct series_label label = {LABEL_SERVICE, uploads[number].service};
    int64_t time = start - uploads[number].days_old * DAY;
    struct upload batch[BATCH];
    char keys[BATCH][16];
    for (int i = 0; i < BATCH; i++) {
        snprintf(keys[i], sizeof(keys[i]), "%s%d", name, i);
        batch[i] = (struct upload){&profile, &label, 1, time, keys[i]};
    }
    return store_add_all(store, batch, BATCH);
}

/* Whatever the disk does must read as worth a retry. */
static bool succeeds(struct error *error)
{
    if (error && error->kind != ERROR_SYSTEM)
        fail_msg("operation %d: %s", disk.failing, error->message);
    bool succeeded = !error;
    error_destroy(error);
    return succeeded;
}

static struct sqlite_store_limits keeping(int64_t retention)
{
    struct sqlite_store_limits limits = SQLITE_STORE_LIMITS;
    limits.retention = retention;
    return limits;
}

struct outcome {
    bool acknowledged[UPLOAD_COUNT];
    bool may_have_trimmed;
};

/* A client tries twice, with the same key. */
static void send_upload(struct store *store, int number, struct outcome *outcome)
{
    for (int try = 0; try < 2 && !outcome->acknowledged[number]; try++)
        outcome->acknowledged[number] = succeeds(upload(store, number));
}

/* No upload is there twice, in part or under another's name; every acknowledged one is there. */
static void check_contents(struct store *store, const struct outcome *outcome)
{
    CLEANUP(profile_deinit) struct profile all = {0};
    assert_ok(store_merge(store, &(struct store_query){.type = "samples", .to = INT64_MAX}, &all));
    int64_t counts[UPLOAD_COUNT] = {0};
    for (size_t i = 0; i < all.samples.count; i++) {
        uint32_t frame = profile_stack(&all, all.samples.items[i].stack).frame;
        int number = *profile_text(&all, profile_frame(&all, frame)->name) - 'a';
        assert_in_range(number, 0, UPLOAD_COUNT - 1);
        counts[number] += *profile_values(&all, i);
    }
    for (int i = 0; i < UPLOAD_COUNT; i++) {
        bool is_due = outcome->acknowledged[i] && !(i < OLD_COUNT && outcome->may_have_trimmed);
        if (counts[i] != BATCH && (counts[i] || is_due))
            fail_msg("operation %d: upload %d totals %d", disk.failing, i, (int)counts[i]);
    }
}

static void live(const char *folder, struct outcome *outcome)
{
    struct store *store = NULL;
    if (succeeds(sqlite_store_open(folder, keeping(0), &store))) {
        for (int i = 0; i <= OLD_COUNT; i++)
            send_upload(store, i, outcome);
        store_close(store);
    }
    if (succeeds(sqlite_store_open(folder, keeping(DAY), &store))) {
        send_upload(store, OLD_COUNT + 1, outcome);
        outcome->may_have_trimmed = true;
        succeeds(sqlite_store_trim(store));
        send_upload(store, OLD_COUNT + 2, outcome);
        check_contents(store, outcome);
        store_close(store);
    }
}

/* On a sound disk, retries make every upload count once, and trimming leaves nothing stray. */
static void check_recovery(const char *folder, const struct outcome *outcome)
{
    CLEANUP(store_closep) struct store *store = NULL;
    assert_ok(sqlite_store_open(folder, keeping(DAY), &store));
    check_contents(store, outcome);
    struct outcome retried = {.may_have_trimmed = true};
    for (int i = OLD_COUNT; i < UPLOAD_COUNT; i++) {
        assert_ok(upload(store, i));
        retried.acknowledged[i] = true;
    }
    assert_ok(sqlite_store_trim(store));
    check_contents(store, &retried);

    CLEANUP(freep) char *path = xasprintf("%s/smolder.db", folder);
    CLEANUP(database_close) struct database database = {0};
    assert_ok(database_open(path, false, &database));
    int64_t sound = 0;
    assert_ok(database_get(&database, &sound,
                           "SELECT (SELECT * FROM pragma_integrity_check) = 'ok'"
                           " AND (SELECT count(*) FROM profiles) = ?1"
                           " AND (SELECT count(*) FROM vectors) = ?1"
                           " AND (SELECT count(*) FROM receipts) = ?1"
                           " AND (SELECT count(*) FROM series) = 1"
                           " AND NOT EXISTS (SELECT 1 FROM dictionaries WHERE service = 'gone')",
                           SQL_INT((int64_t)BATCH * (UPLOAD_COUNT - OLD_COUNT))));
    assert_true(sound);
}

static void fail_each_operation(bool stays_broken)
{
    CLEANUP(freep) char *folder = xasprintf("%s/live", disk.folder);
    CLEANUP(freep) char *synced_folder = xasprintf("%s/synced", disk.folder);
    start = clock_wall();
    disk.stays_broken = stays_broken;
    int number = 0;
    for (bool reached = true; reached;) {
        assert_int_equal(mkdir(folder, 0700), 0);
        assert_int_equal(mkdir(synced_folder, 0700), 0);
        disk.synced_folder = synced_folder;
        disk.operations = 0;
        disk.failing = ++number;
        struct outcome outcome = {0};
        live(folder, &outcome);
        reached = disk.operations >= number;

        disk.failing = 0;
        disk.synced_folder = NULL;
        check_recovery(folder, &outcome);
        check_recovery(synced_folder, &outcome);
        remove_store(folder);
        remove_store(synced_folder);
    }
    print_message("%d operations were failed in turn\n", number - 1);
    assert_true(number > 100);
}

TEST(one_failed_operation_loses_and_doubles_nothing)
{
    fail_each_operation(false);
}

TEST(a_disk_that_fails_for_good_loses_and_doubles_nothing)
{
    fail_each_operation(true);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_failed_operation_loses_and_doubles_nothing),
        cmocka_unit_test(a_disk_that_fails_for_good_loses_and_doubles_nothing),
    };
    return cmocka_run_group_tests(tests, install_disk, remove_disk);
}
