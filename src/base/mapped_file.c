#include "base/mapped_file.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/cursor.h"
#include "base/file.h"

/* The signal handler walks these without a lock, so they are reused and never freed. */
struct mapped_file {
    struct mapped_file *next;
    atomic_bool in_use;
    _Atomic(char *) start; /* NULL while nothing is mapped */
    atomic_size_t size;
    atomic_bool damaged;
    int fd;
    struct timespec modified;
};

static _Atomic(struct mapped_file *) all_files;
static struct sigaction earlier_action;
static size_t page_size;

static size_t whole_pages(size_t size)
{
    return (size + page_size - 1) & ~(page_size - 1);
}

static bool replace_with_zeros(uintptr_t fault)
{
    for (struct mapped_file *file = all_files; file; file = file->next) {
        char *start = file->start;
        size_t length = whole_pages(file->size);
        size_t offset = (fault - (uintptr_t)start) & ~(page_size - 1);
        /* The last test catches an entry that was reused between the two reads. */
        if (!start || offset >= length || start != file->start)
            continue;
        file->damaged = true;
        return mmap(start + offset, length - offset, PROT_READ,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
    }
    return false;
}

static void on_bus_error(int number, siginfo_t *info, void *context)
{
    int saved_errno = errno;
    bool repaired = info->si_code == BUS_ADRERR && replace_with_zeros((uintptr_t)info->si_addr);
    errno = saved_errno;
    if (repaired)
        return;
    if (earlier_action.sa_handler == SIG_DFL || earlier_action.sa_handler == SIG_IGN) {
        signal(number, SIG_DFL);
        raise(number);
    } else if (earlier_action.sa_flags & SA_SIGINFO) {
        earlier_action.sa_sigaction(number, info, context);
    } else {
        earlier_action.sa_handler(number);
    }
}

static void install_handler(void)
{
    page_size = (size_t)sysconf(_SC_PAGESIZE);
    struct sigaction action = {.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO};
    sigaction(SIGBUS, &action, &earlier_action);
}

static struct mapped_file *claim_entry(void)
{
    for (struct mapped_file *file = all_files; file; file = file->next) {
        if (!file->in_use && !atomic_exchange(&file->in_use, true))
            return file;
    }
    struct mapped_file *file = xcalloc(1, sizeof(*file));
    file->in_use = true;
    file->next = all_files;
    while (!atomic_compare_exchange_weak(&all_files, &file->next, file))
        continue;
    return file;
}

static struct error *map_before_zero_page(int fd, size_t size, char **start)
{
    size_t length = whole_pages(size) + page_size;
    *start = mmap(NULL, length, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (*start == MAP_FAILED)
        return error_from_errno(errno, "cannot map the file");
    if (size && mmap(*start, size, PROT_READ, MAP_PRIVATE | MAP_FIXED, fd, 0) == MAP_FAILED) {
        struct error *error = error_from_errno(errno, "cannot map the file");
        munmap(*start, length);
        return error;
    }
    return NULL;
}

struct error *mapped_file_create(int fd, struct mapped_file **file)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install_handler);

    CLEANUP(closep) int owned = fd;
    struct stat status;
    if (fstat(owned, &status) < 0)
        return error_from_errno(errno, "cannot examine the file");
    if (!S_ISREG(status.st_mode))
        return error_create(ERROR_INPUT, "not a regular file");
    char *start;
    TRY(map_before_zero_page(owned, (size_t)status.st_size, &start));

    struct mapped_file *entry = claim_entry();
    entry->fd = owned;
    entry->modified = status.st_mtim;
    entry->damaged = false;
    entry->size = (size_t)status.st_size;
    entry->start = start;
    owned = -1;
    *file = entry;
    return NULL;
}

void mapped_file_destroy(struct mapped_file *file)
{
    munmap(atomic_exchange(&file->start, NULL), whole_pages(file->size) + page_size);
    close(file->fd);
    file->in_use = false;
}

struct span mapped_file_bytes(const struct mapped_file *file)
{
    return (struct span){file->start, file->size};
}

void mapped_file_release_pages(const struct mapped_file *file)
{
    madvise(file->start, whole_pages(file->size), MADV_DONTNEED);
}

bool mapped_file_is_intact(struct mapped_file *file, struct span witness)
{
    /* Not the change time: unlinking or renaming the file moves that too. */
    struct stat status;
    if (fstat(file->fd, &status) < 0 || (size_t)status.st_size != file->size) {
        file->damaged = true;
    } else if (status.st_mtim.tv_sec != file->modified.tv_sec ||
               status.st_mtim.tv_nsec != file->modified.tv_nsec) {
        struct cursor cursor = cursor_of(mapped_file_bytes(file));
        if (!witness.length || !span_equal(cursor_bytes(&cursor, witness.length), witness))
            file->damaged = true;
    }
    return !file->damaged;
}
