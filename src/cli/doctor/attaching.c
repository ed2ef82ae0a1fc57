/* Whether one process can be sampled, and by which sampler. */
#include <inttypes.h>

#include "capture/procfs.h"
#include "capture/ptrace/access.h"
#include "cli/doctor/checks.h"
#include "recorder/recorder.h"

static bool works(const struct findings *findings, const char *sampler)
{
    vector_for_each(finding, &findings->list) {
        if (strcmp(finding->check, sampler) == 0)
            return finding->verdict != VERDICT_FAILED;
    }
    return false;
}

/* Whether only Yama stands in the way, which it does not for reading a process's files. */
static bool is_kept_by_yama(int proc, uint32_t pid)
{
    CLEANUP(error_destroyp) struct error *error = recorder_check_process(pid);
    return !error && access_is_for_descendants(proc);
}

/* False if we may trace the process and read its memory. */
static bool explain_refusal(const struct machine *machine, uint32_t pid, struct finding *finding)
{
    CLEANUP(error_destroyp) struct error *refusal = access_check_process(machine->proc, pid);
    if (!refusal || refusal->kind != ERROR_PERMISSION)
        return false;
    finding_explain(finding, "Its memory cannot be read, because %s.", refusal->message);
    if (is_kept_by_yama(machine->proc, pid)) {
        CLEANUP(strbuf_deinit) struct strbuf command = {0};
        access_add_command(machine->proc, pid, &command);
        finding_add_fix(finding, "Start it under Smolder", "%s record --%s", machine->program,
                        command.data);
        finding_add_fix(finding, "Or let each user trace their own processes",
                        "sudo sysctl kernel.yama.ptrace_scope=0");
    }
    machine_explain_capabilities(machine, CAPABILITY(CAP_SYS_PTRACE), finding);
    return true;
}

static bool explain_debugger(int proc, uint32_t pid, struct finding *finding)
{
    CLEANUP(error_destroyp) struct error *error = access_check_undebugged(proc, pid);
    if (!error)
        return false;
    finding_explain(finding, "A process has one tracer, and %s.", error->message);
    finding_add_advice(finding, "Detach that one, or mend the bpf sampler, which does not mind");
    return true;
}

static void report_unreadable(const struct machine *machine, uint32_t pid,
                              const struct error *error, struct findings *findings)
{
    struct finding *finding =
        findings_add(findings, "attaching", VERDICT_FAILED, "Process %u cannot be sampled.", pid);
    if (error->kind == ERROR_PERMISSION && explain_refusal(machine, pid, finding))
        return;
    finding_explain(finding, "The cause given is: %s.", error->message);
    if (machine_hides_processes(machine)) {
        finding_explain(finding, "/proc's hidepid may be hiding it.");
        machine_explain_capabilities(machine, CAPABILITY(CAP_SYS_PTRACE), finding);
    }
}

static void report_stacks(const struct machine *machine, uint32_t pid, const struct trial *trial,
                          struct findings *findings)
{
    struct process_status status = {0};
    error_destroy(procfs_status(machine->proc, pid, &status));
    const struct trial_result *result = &trial->result;
    struct finding *finding = findings_add(
        findings, "attaching", result->truncated ? VERDICT_WARNING : VERDICT_OK,
        "The %s sampler read %" PRIu64 " thread%s of process %u (%s).", findings->sampler,
        result->stacks, result->stacks == 1 ? "" : "s", pid, status.name);
    if (result->truncated)
        finding_explain(finding, "Truncated stacks: %" PRIu64 ".", result->truncated);
    /* BPF copies stacks without that, but the runtimes that compile are read afterwards. */
    if (explain_refusal(machine, pid, finding))
        finding->verdict = VERDICT_WARNING;
}

bool check_attaching(const struct machine *machine, uint32_t pid, struct findings *findings,
                     struct trial *trial)
{
    findings->sampler = NULL;
    CLEANUP(error_destroyp) struct error *error = recorder_check_process(pid);
    if (error) {
        report_unreadable(machine, pid, error, findings);
        return false;
    }
    /* As for `auto`, the first that starts is the one that is used. */
    const char *sampler = works(findings, "bpf")      ? "bpf"
                          : works(findings, "ptrace") ? "ptrace"
                                                      : NULL;
    if (!sampler) {
        findings_add(findings, "attaching", VERDICT_FAILED,
                     "Process %u can be read, but no sampler works.", pid);
        return true;
    }
    trial_run(sampler, trial_frequency(machine), pid, trial);
    if (!*trial->result.fault) {
        findings->sampler = sampler;
        report_stacks(machine, pid, trial, findings);
        return true;
    }
    struct finding *finding =
        findings_add(findings, "attaching", VERDICT_FAILED,
                     "The %s sampler cannot sample process %u.", sampler, pid);
    if (!explain_refusal(machine, pid, finding) &&
        !(strcmp(sampler, "ptrace") == 0 && explain_debugger(machine->proc, pid, finding)))
        finding_explain(finding, "The cause given is: %s.", trial->result.fault);
    return true;
}
