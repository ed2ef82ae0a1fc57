#include "base/resident.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"

size_t resident_size(void)
{
    CLEANUP(closep) int file = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    char pages[128] = {0};
    if (file < 0 || read(file, pages, sizeof(pages) - 1) <= 0)
        return 0;
    const char *resident = strchr(pages, ' ');
    return resident ? strtoull(resident, NULL, 10) * (size_t)getpagesize() : 0;
}
