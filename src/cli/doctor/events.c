/* Which perf events `record --event` can sample on. */
#include "capture/bpf/events.h"

#include "cli/doctor/checks.h"

void check_events(struct findings *findings)
{
    if (!findings->sampler || strcmp(findings->sampler, "bpf") != 0) {
        findings_add(findings, "events", VERDICT_WARNING, "Only the bpf sampler takes --event.");
        return;
    }
    CLEANUP(strbuf_deinit) struct strbuf names = {0};
    event_list_usual(true, event_works, &names);
    size_t software = names.length;
    event_list_usual(false, event_works, &names);
    /* No profile lacks anything for it, unless they are asked for. */
    findings_add(findings, "events", VERDICT_OK, "%s--event takes %s.",
                 names.length == software ? "There are no hardware counters. " : "",
                 strbuf_text(&names));
}
