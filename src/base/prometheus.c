#include "base/prometheus.h"

#include "base/clock.h"
#include "base/resident.h"

void prometheus_add_family(struct strbuf *out, const char *name, const char *type, const char *help)
{
    strbuf_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

void prometheus_add(struct strbuf *out, const char *name, const char *help, double value)
{
    const char *suffix = strrchr(name, '_');
    bool is_counter = suffix && strcmp(suffix, "_total") == 0;
    prometheus_add_family(out, name, is_counter ? "counter" : "gauge", help);
    strbuf_printf(out, "%s %.15g\n", name, value);
}

void prometheus_add_process(struct strbuf *out, int64_t start)
{
    int64_t whole_seconds = start / SECOND;
    prometheus_add(out, "process_start_time_seconds", "When the process started, in Unix time.",
                   (double)whole_seconds);
    prometheus_add(out, "process_cpu_seconds_total", "User and system CPU time.",
                   (double)clock_read(CLOCK_PROCESS_CPUTIME_ID) / SECOND);
    size_t resident = resident_size();
    if (resident)
        prometheus_add(out, "process_resident_memory_bytes", "Resident memory.", (double)resident);
}
