#include "cli/targets.h"

#include "base/file.h"
#include "base/units.h"
#include "capture/procfs.h"
#include "capture/ptrace/access.h"

#define FIELD(name) offsetof(struct target_settings, name)

const struct option_spec target_options[] = {
    {"pid", 'p', OPTION_LIST, FIELD(pids), "PID,...", NULL, "Look at these running processes"},
    {"no-children", 0, OPTION_SWITCH, FIELD(no_children), NULL, NULL,
     "Leave out the processes that they start"},
    {0},
};

struct error *targets_parse(const struct target_settings *settings, u32_vector *pids)
{
    vector_for_each(list, &settings->pids) {
        struct span rest = span_of(*list);
        struct span part = rest;
        do {
            span_split(&rest, ',', &part);
            CLEANUP(freep) char *text = xmemdup(part.data, part.length);
            int64_t pid;
            TRY(error_wrap(parse_integer(text, 1, INT32_MAX, &pid), "--pid"));
            vector_push(pids, (uint32_t)pid);
        } while (rest.length);
    }
    return NULL;
}

struct error *targets_check(const u32_vector *pids)
{
    CLEANUP(closep) int proc = -1;
    TRY(procfs_open(&proc));
    vector_for_each(pid, pids) {
        CLEANUP(error_destroyp) struct error *error = recorder_check_process(*pid);
        if (error && error->kind == ERROR_PERMISSION)
            TRY(access_refuse(access_check_process(proc, *pid), proc, *pid));
        TRY(MOVE(error));
    }
    return NULL;
}

struct error *targets_add(const u32_vector *pids, struct recorder *recorder)
{
    vector_for_each(pid, pids)
        TRY(recorder_add(recorder, *pid));
    return NULL;
}
