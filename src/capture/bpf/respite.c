#include "capture/bpf/respite.h"

#include <bpf/bpf.h>

#include "base/clock.h"
#include "base/remarks.h"
#include "capture/bpf/wire.h"
#include "capture/procfs.h"
#include "sampler.skel.h"

#define REVIEW_INTERVAL (50 * MILLISECOND)
#define FIRST_CALM (50 * MILLISECOND)

enum {
    LEAST_SWITCHES = 20000, /* a second, at which the watches take about a hundredth of a CPU */
    /* So that polling is cheap, and watching again is quick. */
    MAX_PROCESSES = 16,
    MAX_WATCHES = 2048,
};

static void list_targets(const struct sampler_bpf *program, size_t most, u32_vector *pids)
{
    int map = bpf_map__fd(program->maps.targets);
    for (uint32_t pid; pids->count < most &&
                       !bpf_map_get_next_key(map, pids->count ? &vector_last(pids) : NULL, &pid);)
        vector_push(pids, pid);
}

static bool begin(struct sampler_bpf *program, struct sideband *sideband,
                  const struct sampler_options *options)
{
    CLEANUP(vector_deinit) u32_vector pids = {0};
    CLEANUP(vector_deinit) u32_vector threads = {0};
    list_targets(program, MAX_PROCESSES + 1, &pids);
    if (pids.count > MAX_PROCESSES)
        return false;
    vector_for_each(pid, &pids)
        procfs_list_threads(options->proc, *pid, &threads);
    if (threads.count * sideband->rings.count > MAX_WATCHES)
        return false;
    program->bss->wakes_at_start = true;
    fd_vector_deinit(&sideband->watches);
    vector_for_each(pid, &pids)
        sampler_sink_tell(&options->sink, PROCESS_UNWATCHED, *pid);
    return true;
}

static void end(struct sampler_bpf *program, struct sideband *sideband,
                const struct sampler_options *options)
{
    program->bss->wakes_at_start = false;
    CLEANUP(vector_deinit) u32_vector pids = {0};
    list_targets(program, WIRE_MAX_TARGETS, &pids);
    vector_for_each(pid, &pids) {
        CLEANUP(error_destroyp) struct error *error = sideband_watch(sideband, options->proc, *pid);
        if (error)
            remark("process %u: %s; its short-lived children may go unnamed", *pid, error->message);
        else
            sampler_sink_tell(&options->sink, PROCESS_WATCHED, *pid);
    }
}

void respite_review(struct respite *respite, struct sampler_bpf *program, struct sideband *sideband,
                    const struct sampler_options *options)
{
    int64_t now = clock_monotonic();
    uint64_t starts = __atomic_load_n(&program->bss->program_starts, __ATOMIC_RELAXED);
    if (starts != respite->starts) {
        respite->starts = starts;
        respite->calm_since = now;
        respite->interruptions += respite->is_on;
        if (respite->is_on)
            end(program, sideband, options);
        respite->is_on = false;
    }
    int64_t elapsed = now - respite->reviewed_at;
    if (respite->is_on || elapsed < REVIEW_INTERVAL)
        return;
    uint64_t switches = __atomic_load_n(&program->bss->target_switches, __ATOMIC_RELAXED);
    bool is_hectic =
        (double)(switches - respite->switches) * SECOND >= LEAST_SWITCHES * (double)elapsed;
    respite->switches = switches;
    respite->reviewed_at = now;
    if (is_hectic && now - respite->calm_since >= FIRST_CALM << 6 * MIN(respite->interruptions, 4))
        respite->is_on = begin(program, sideband, options);
}
