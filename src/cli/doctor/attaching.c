/* Whether one process can be sampled, and by which sampler. */
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "capture/procfs.h"
#include "cli/doctor/checks.h"
#include "recorder/recorder.h"

enum {
    MAX_COMMAND_LINE = 4096,
};

static bool works(const struct findings *findings, const char *sampler)
{
    vector_for_each(finding, &findings->list) {
        if (strcmp(finding->check, sampler) == 0)
            return finding->verdict != VERDICT_FAILED;
    }
    return false;
}

/* A sampler may always trace its own child. */
static void offer_restart(const struct machine *machine, uint32_t pid, struct finding *finding)
{
    CLEANUP(strbuf_deinit) struct strbuf words = {0};
    CLEANUP(strbuf_deinit) struct strbuf command = {0};
    error_destroy(procfs_read(machine->proc, pid, "cmdline", &words));
    for (struct span word, rest = strbuf_span(&words); span_split(&rest, '\0', &word);) {
        strbuf_add_char(&command, ' ');
        text_add_shell_word(&command, word);
    }
    bool fits = command.length && command.length <= MAX_COMMAND_LINE;
    finding_add_fix(finding, "Start it under Smolder", "%s record --%s", machine->program,
                    fits ? command.data : " COMMAND");
}

/* The kernel gives the files of such a process to root. */
static bool refuses_readers(int proc, uint32_t pid)
{
    CLEANUP(freep) char *path = xasprintf("%u/environ", pid);
    struct stat status;
    return fstatat(proc, path, &status, 0) == 0 && status.st_uid != geteuid();
}

/* False if we have every right to the process. */
static bool explain_ownership(const struct machine *machine, uint32_t pid, struct finding *finding)
{
    CLEANUP(strbuf_deinit) struct strbuf file = {0};
    error_destroy(procfs_read(machine->proc, pid, "status", &file));
    const char *status = strbuf_text(&file);
    uint64_t user = status_number(status, "Uid", 10);
    if (!file.length || machine_holds(machine, CAP_SYS_PTRACE))
        return false;
    if (user != geteuid() || status_number(status, "Gid", 10) != getegid())
        finding_explain(finding, "It belongs to user %" PRIu64 " and group %" PRIu64 ".", user,
                        status_number(status, "Gid", 10));
    else if (status_number(status, "CapPrm", 16) & ~machine->effective)
        finding_explain(finding, "It has capabilities that we do not.");
    else if (refuses_readers(machine->proc, pid))
        finding_explain(finding, "It changed its user, or asked not to be read.");
    else
        return false;
    machine_explain_capabilities(machine, CAPABILITY(CAP_SYS_PTRACE), finding);
    return true;
}

static void explain_tracing(const struct machine *machine, uint32_t pid, struct finding *finding)
{
    CLEANUP(strbuf_deinit) struct strbuf status = {0};
    error_destroy(procfs_read(machine->proc, pid, "status", &status));
    uint64_t tracer = status_number(strbuf_text(&status), "TracerPid", 10);
    if (tracer) {
        finding_explain(finding, "Process %" PRIu64 " traces it, and it can have only one tracer.",
                        tracer);
        finding_add_advice(finding,
                           "Detach that one, or mend the bpf sampler, which does not mind");
    } else if (machine_setting(machine, "yama/ptrace_scope") == 1 &&
               !machine_holds(machine, CAP_SYS_PTRACE)) {
        finding_explain(finding, "kernel.yama.ptrace_scope is 1, and Smolder did not start it.");
        offer_restart(machine, pid, finding);
        finding_add_fix(finding, "Or let each user trace their own processes",
                        "sudo sysctl kernel.yama.ptrace_scope=0");
        machine_explain_capabilities(machine, CAPABILITY(CAP_SYS_PTRACE), finding);
    }
}

static void report_unreadable(const struct machine *machine, uint32_t pid,
                              const struct error *error, struct findings *findings)
{
    struct finding *finding =
        findings_add(findings, "attaching", VERDICT_FAILED, "Process %u cannot be sampled.", pid);
    if (error->kind == ERROR_PERMISSION && explain_ownership(machine, pid, finding))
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
    if (!explain_ownership(machine, pid, finding) && strcmp(sampler, "ptrace") == 0)
        explain_tracing(machine, pid, finding);
    if (!finding->fixes.count)
        finding_explain(finding, "The cause given is: %s.", trial->result.fault);
    return true;
}
