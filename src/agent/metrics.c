#include "agent/metrics.h"

#include "base/prometheus.h"

#define ADD(name, help, value) prometheus_add(out, "smolder_agent_" name, help, (double)(value))

static void add_cost(const struct agent_figures *figures, struct strbuf *out)
{
    ADD("cpu_seconds_total", "CPU time of the agent's threads.", (double)figures->cpu / SECOND);
    ADD("bpf_seconds_total", "CPU time of its BPF programs, or of its tracer.",
        (double)figures->recorded.kernel_time / SECOND);
    ADD("watched_cpus", "The CPUs that its budget is a share of.", figures->watched_cpus);
    ADD("overhead_ratio", "The share of those that it took, at the last review.",
        figures->overhead);
    ADD("overhead_limit_ratio", "--max-overhead.", figures->max_overhead);
    ADD("frequency_hertz", "Samples a second of CPU time; 0 once sampling has stopped.",
        figures->frequency);
    ADD("memory_bytes", "Resident memory and BPF maps.", figures->memory);
    ADD("memory_limit_bytes", "--max-memory.", figures->max_memory);
    ADD("evictions_total", "Caches emptied to stay within that.", figures->recorded.evictions);
}

static void add_samples(const struct agent_figures *figures, struct strbuf *out)
{
    const struct recorder_counts *counts = &figures->recorded;
    ADD("samples_total", "Samples that were due, lost ones too.", counts->samples);
    ADD("samples_lost_total", "Samples whose time is kept, but not their stack.", counts->lost);
    ADD("samples_truncated_total", "Samples whose stack does not reach its root.",
        counts->truncated);
    ADD("samples_native_only_total", "Samples without their interpreter's frames.",
        counts->native_only);
    ADD("samples_unnamed_total", "Samples with a frame that has no symbol.", counts->unnamed);
    ADD("samples_unlabelled_total", "Samples for whose labels there was no room.",
        counts->unlabelled);
    ADD("samples_with_context_total", "Samples with labels from a trace context, or Go's.",
        counts->with_context);
    ADD("contexts_cut_total", "Samples with only part of their context.", counts->contexts_cut);
    ADD("contexts_invalid_total", "Samples whose context was half-written or withdrawn.",
        counts->contexts_invalid);
    ADD("contexts_missed_total", "Samples taken before their process's contexts were found.",
        counts->contexts_missed);
    ADD("whole_stacks_ratio", "Samples neither lost nor truncated, in the last interval with any.",
        figures->whole_share);
    ADD("processes_unfollowed_total", "Processes for which there was no room.", counts->unfollowed);
    ADD("waits_untracked_total", "Waits of threads for which there was no room.",
        counts->untracked_waits);
    ADD("event_overflows_total", "Times that process events were lost.", counts->event_losses);
#define SHIM_COUNT(field, metric, words, help) ADD(metric, help, counts->shims.field);
#include "recorder/shim_counts.def"
#undef SHIM_COUNT
}

static void add_deliveries(const struct outbox_counts *sent, struct strbuf *out)
{
    ADD("profiles_delivered_total", "Profiles that the server has taken.", sent->delivered);
    ADD("upload_failures_total", "Attempts that failed.", sent->failed_attempts);
    ADD("spool_profiles", "Profiles that wait.", sent->spool.waiting_profiles);
    ADD("spool_bytes", "Their size.", sent->spool.waiting_bytes);
    ADD("profiles_dropped_total", "Profiles rejected for good, or pushed out of a full spool.",
        sent->spool.dropped_profiles);
    ADD("samples_dropped_total", "The samples in them.", sent->spool.dropped_samples);
    ADD("spool_damaged_files_total", "Files that were set aside.", sent->spool.damaged_files);
}

void agent_figures_write(const struct agent_figures *figures, struct strbuf *out)
{
    add_cost(figures, out);
    add_samples(figures, out);
    add_deliveries(&figures->sent, out);
}
