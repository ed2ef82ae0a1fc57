#include "capture/bpf/losses.h"

#include <bpf/bpf.h>

#include "sampler.skel.h"

struct reporting {
    struct losses *losses;
    struct wire_loss totals[GAUGE_COUNT];
    int64_t period;
    const struct sampler_sink *sink;
};

/* The program goes on counting meanwhile, so no more is reported than the totals have. */
static void report(struct reporting *reporting, struct wire_loser loser, struct wire_loss loss)
{
    struct wire_loss *reported = &reporting->losses->reported[loser.gauge];
    const struct wire_loss *total = &reporting->totals[loser.gauge];
    loss.count = MIN(loss.count, total->count - reported->count);
    loss.weight = MIN(loss.weight, total->weight - reported->weight);
    if (!loss.count)
        return;
    reported->count += loss.count;
    reported->weight += loss.weight;
    int64_t weight =
        loser.gauge == GAUGE_CPU ? (int64_t)loss.count * reporting->period : (int64_t)loss.weight;
    reporting->sink->lost(reporting->sink->context, loser.pid, (enum gauge)loser.gauge, loss.count,
                          weight);
}

void losses_report(struct losses *losses, const struct sampler_bpf *program, int64_t period,
                   const struct sampler_sink *sink)
{
    struct reporting reporting = {losses, .period = period, .sink = sink};
    memcpy(reporting.totals, program->bss->losses, sizeof(reporting.totals));
    if (memcmp(reporting.totals, losses->reported, sizeof(reporting.totals)) == 0)
        return;
    int map = bpf_map__fd(program->maps.losers);
    struct wire_loser loser;
    struct wire_loss loss;
    for (size_t i = 0; i < bpf_map__max_entries(program->maps.losers) &&
                       !bpf_map_get_next_key(map, NULL, &loser) &&
                       !bpf_map_lookup_and_delete_elem(map, &loser, &loss);
         i++)
        report(&reporting, loser, loss);
    for (uint32_t gauge = 0; gauge < GAUGE_COUNT; gauge++)
        report(&reporting, (struct wire_loser){0, gauge}, reporting.totals[gauge]);
}
