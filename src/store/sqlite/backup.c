#include "store/sqlite/backup.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "store/sqlite/folder.h"
#include "store/sqlite/schema.h"
#include "store/sqlite/sqlite_keys.h"

static struct error *open_source(const char *folder, struct database *database)
{
    CLEANUP(freep) char *path = NULL;
    TRY(folder_find_database(folder, &path));
    if (access(path, R_OK) != 0)
        return error_from_errno(errno, "cannot read %s", path);
    TRY(database_open(path, false, database));
    return schema_check(database);
}

/* A log without its database would be applied to the copy. */
static struct error *check_vacant(const char *path)
{
    CLEANUP(freep) char *log_path = xasprintf("%s-wal", path);
    if (access(path, F_OK) == 0 || access(log_path, F_OK) == 0)
        return error_create(ERROR_USAGE, "it holds a store already; name a new folder");
    return NULL;
}

static struct error *write_copy(struct database *source, const char *partial, const char *path)
{
    CLEANUP(closep) int fd = open(partial, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd < 0)
        return error_from_errno(errno, "cannot create %s", partial);
    TRY(database_run(source, "VACUUM INTO ?", SQL_TEXT(partial)));
    if (fsync(fd) != 0 || rename(partial, path) != 0)
        return error_from_errno(errno, "cannot write %s", path);
    return NULL;
}

static struct error *copy_into(struct database *source, const char *source_folder,
                               const char *folder)
{
    CLEANUP(freep) char *path = NULL;
    TRY(folder_create(folder));
    TRY(folder_find_database(folder, &path));
    TRY(check_vacant(path));
    CLEANUP(closep) int lock = -1;
    TRY(folder_lock(folder, &lock));
    TRY(check_vacant(path));

    /* Keys come first, so that no copy of the profiles is ever without them. */
    TRY(sqlite_keys_copy(source_folder, folder));
    CLEANUP(freep) char *partial = xasprintf("%s.partial", path);
    struct error *error = write_copy(source, partial, path);
    if (error)
        unlink(partial);
    return error ? error : folder_sync(folder);
}

struct error *sqlite_store_back_up(const char *folder, const char *destination)
{
    CLEANUP(database_close) struct database source = {0};
    TRY(error_wrap(open_source(folder, &source), "cannot open the store in %s", folder));
    return error_wrap(copy_into(&source, folder, destination), "cannot back up to %s", destination);
}
