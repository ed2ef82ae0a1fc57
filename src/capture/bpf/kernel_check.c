#include "capture/bpf/kernel_check.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"

#define VERSION(major, minor, patch) ((uint64_t)(major) << 32 | (uint64_t)(minor) << 16 | (patch))

static uint64_t parse_version(const char *text)
{
    unsigned long parts[3] = {0};
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
        char *end;
        parts[i] = strtoul(text, &end, 10);
        if (*end != '.')
            break;
        text = end + 1;
    }
    return VERSION(parts[0], parts[1], parts[2]);
}

/* Debian and Ubuntu keep the release at X.Y.0, and give the upstream version elsewhere. */
static uint64_t upstream_version(const struct utsname *names, const char *signature)
{
    const char *debian = strstr(names->version, "Debian ");
    const char *ubuntu = strrchr(signature, ' ');
    uint64_t release = parse_version(names->release);
    uint64_t other = parse_version(debian ? debian + strlen("Debian ") : ubuntu ? ubuntu : "");
    return other >> 16 == release >> 16 ? MAX(release, other) : release;
}

bool kernel_hangs_on_user_reads(const struct utsname *names, const char *signature)
{
    uint64_t version = upstream_version(names, signature);
    return (version >= VERSION(5, 19, 0) && version < VERSION(6, 1, 36)) ||
           (version >= VERSION(6, 2, 0) && version < VERSION(6, 3, 10));
}

struct error *kernel_check(int proc, int64_t period)
{
    struct utsname names = {0};
    uname(&names);
    CLEANUP(strbuf_deinit) struct strbuf signature = {0};
    error_destroy(file_read_at(proc, "version_signature", KiB(4), &signature));
    if (kernel_hangs_on_user_reads(&names, strbuf_text(&signature)))
        return error_create(ERROR_UNSUPPORTED,
                            "Linux %s can hang when BPF reads a program's stack; update to 6.1.36, "
                            "6.3.10, 6.4 or later",
                            names.release);

    if (access("/sys/kernel/btf/vmlinux", F_OK) != 0)
        return error_create(ERROR_UNSUPPORTED,
                            "there is no /sys/kernel/btf/vmlinux; sampling needs /sys mounted, and "
                            "a kernel built with CONFIG_DEBUG_INFO_BTF");

    /* Beyond this rate the kernel drops ticks without telling the BPF program. */
    CLEANUP(strbuf_deinit) struct strbuf rate = {0};
    error_destroy(file_read_at(proc, "sys/kernel/perf_event_max_sample_rate", KiB(4), &rate));
    int64_t most = strtoll(strbuf_text(&rate), NULL, 10);
    if (most > 0 && SECOND / period > most)
        return error_create(ERROR_UNSUPPORTED,
                            "kernel.perf_event_max_sample_rate allows only %" PRId64
                            " samples a second; ask for fewer with -F",
                            most);
    return NULL;
}

const char *kernel_needed_capabilities(int proc)
{
    CLEANUP(strbuf_deinit) struct strbuf level = {0};
    error_destroy(file_read_at(proc, "sys/kernel/perf_event_paranoid", KiB(4), &level));
    /* Levels above 2 are a patch of the distributions, and Debian's ignores CAP_PERFMON. */
    if (strtol(strbuf_text(&level), NULL, 10) > 2)
        return "CAP_SYS_ADMIN, since kernel.perf_event_paranoid is above 2";
    return "CAP_BPF and CAP_PERFMON";
}
