#include "outlet/memory.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef MFD_NOEXEC_SEAL
#define MFD_NOEXEC_SEAL 8U
#endif

/* Programs and shells count on having the low descriptors to themselves. */
#define LOWEST_DESCRIPTOR 64

void *memory_map(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

void memory_close_file(int fd)
{
    syscall(SYS_close, fd);
}

static int create(const char *name, unsigned flags)
{
    return (int)syscall(SYS_memfd_create, name, MFD_CLOEXEC | MFD_ALLOW_SEALING | flags);
}

int memory_create_file(const char *name, size_t size)
{
    /* Beyond this limit, ftruncate would kill the program. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur < size)
        return -1;
    int first = create(name, MFD_NOEXEC_SEAL);
    first = first < 0 ? create(name, 0) : first;
    if (first < 0)
        return -1;
    int fd = ftruncate(first, (off_t)size) ? -1 : fcntl(first, F_DUPFD_CLOEXEC, LOWEST_DESCRIPTOR);
    memory_close_file(first);
    return fd;
}
