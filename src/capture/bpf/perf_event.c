#include "capture/bpf/perf_event.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"

void fd_vector_deinit(fd_vector *fds)
{
    vector_for_each(fd, fds)
        closep(fd);
    vector_deinit(fds);
}

int perf_event_open(struct perf_event_attr attributes, int tid, uint32_t cpu)
{
    attributes.size = sizeof(attributes);
    attributes.use_clockid = 1;
    attributes.clockid = CLOCK_MONOTONIC;
    return (int)syscall(SYS_perf_event_open, &attributes, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

struct error *parse_cpu_list(const char *text, u32_vector *cpus)
{
    for (const char *at = text;;) {
        char *end;
        unsigned long first = strtoul(at, &end, 10);
        unsigned long last = *end == '-' ? strtoul(end + 1, &end, 10) : first;
        if (end == at || last < first || last > UINT16_MAX)
            return error_create(ERROR_INPUT, "\"%s\" is not a list of CPUs", text);
        while (first <= last)
            vector_push(cpus, (uint32_t)first++);
        if (*end != ',')
            return NULL;
        at = end + 1;
    }
}

struct error *list_online_cpus(u32_vector *cpus)
{
    CLEANUP(strbuf_deinit) struct strbuf text = {0};
    TRY(file_read_at(AT_FDCWD, "/sys/devices/system/cpu/online", KiB(64), &text));
    return parse_cpu_list(strbuf_text(&text), cpus);
}
