#include "capture/target_memory.h"

#include <sys/uio.h>

bool target_read(uint32_t pid, uint64_t address, void *to, size_t size)
{
    struct iovec ours = {to, size};
    struct iovec theirs = {(void *)(uintptr_t)address, size}; /* NOLINT(*-no-int-to-ptr) */
    return !size || process_vm_readv((pid_t)pid, &ours, 1, &theirs, 1, 0) == (ssize_t)size;
}
