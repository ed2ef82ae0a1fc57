/* Whether each sampler works here; and if not, every cause that we can find. */
#include <fcntl.h>
#include <inttypes.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "capture/bpf/kernel_check.h"
#include "capture/ptrace/access.h"
#include "cli/doctor/checks.h"
#include "cli/targets.h"

struct system_call {
    long number;
    const char *name;
};

int64_t trial_frequency(const struct machine *machine)
{
    int64_t most = machine_setting(machine, "perf_event_max_sample_rate");
    return most > 0 ? MIN(most, DEFAULT_FREQUENCY) : DEFAULT_FREQUENCY;
}

static void explain_calls(const struct machine *machine, const struct system_call *calls,
                          size_t count, struct finding *finding)
{
    CLEANUP(strbuf_deinit) struct strbuf filtered = {0};
    for (size_t i = 0; i < count; i++) {
        enum call_outcome outcome = machine_try_call(machine, calls[i].number);
        if (outcome == CALL_FILTERED)
            strbuf_printf(&filtered, "%s%s", filtered.length ? " and " : "", calls[i].name);
        if (outcome == CALL_MISSING) {
            finding_explain(finding, "This kernel has no %s call.", calls[i].name);
            finding_add_advice(finding, "Boot a distribution's own kernel, outside any sandbox");
        }
    }
    if (filtered.length)
        machine_explain_filter(machine, filtered.data, finding);
}

static void explain_kernel(const struct machine *machine, struct finding *finding)
{
    struct utsname names = {0};
    uname(&names);
    CLEANUP(strbuf_deinit) struct strbuf signature = {0};
    error_destroy(file_read_at(machine->proc, "version_signature", KiB(4), &signature));
    if (kernel_hangs_on_user_reads(&names, strbuf_text(&signature))) {
        finding_explain(finding, "Linux %s can hang when BPF reads a program's stack.",
                        names.release);
        finding_add_advice(finding, "Update the kernel to 6.1.36, 6.3.10, 6.4 or later");
    }

    if (access("/sys/kernel", F_OK) != 0) {
        finding_explain(finding, "/sys is not mounted, so the kernel's BTF cannot be read.");
        finding_add_fix(finding, "Mount it", "sudo mount -t sysfs sysfs /sys");
    } else if (access("/sys/kernel/btf/vmlinux", F_OK) != 0) {
        finding_explain(finding, "This kernel has no BTF.");
        finding_add_advice(finding, "Boot a kernel that was built with CONFIG_DEBUG_INFO_BTF");
    }

    CLEANUP(strbuf_deinit) struct strbuf lockdown = {0};
    error_destroy(file_read_at(AT_FDCWD, "/sys/kernel/security/lockdown", KiB(4), &lockdown));
    if (strstr(strbuf_text(&lockdown), "[confidentiality]")) {
        finding_explain(finding, "The kernel is locked down, so BPF may not read its memory.");
        finding_add_advice(finding, "Boot with lockdown=integrity in place of "
                                    "lockdown=confidentiality");
    }
}

static void explain_bpf_rights(const struct machine *machine, struct finding *finding)
{
    if (machine_holds(machine, CAP_SYS_ADMIN))
        return;
    uint64_t wanted = CAPABILITY(CAP_BPF) | CAPABILITY(CAP_PERFMON);
    int64_t paranoia = machine_setting(machine, "perf_event_paranoid");
    if (paranoia <= 2) {
        machine_explain_capabilities(machine, wanted, finding);
        return;
    }
    finding_explain(
        finding, "kernel.perf_event_paranoid is %" PRId64 ", at which CAP_PERFMON is not enough.",
        paranoia);
    machine_explain_capabilities(machine, wanted | CAPABILITY(CAP_SYS_ADMIN), finding);
    if (!(wanted & ~machine->effective))
        finding_add_fix(finding,
                        "Or lower it on the host, which lets users use perf on their own "
                        "programs",
                        "sudo sysctl kernel.perf_event_paranoid=2");
}

static void explain_locked_memory(const struct machine *machine, struct finding *finding)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_MEMLOCK, &limit) != 0 || limit.rlim_cur >= MiB(8) ||
        machine_holds(machine, CAP_IPC_LOCK))
        return;
    finding_explain(finding, "Its rings must be locked in memory, and `ulimit -l` is only %ju.",
                    (uintmax_t)limit.rlim_cur / 1024);
    machine_explain_capabilities(machine, CAPABILITY(CAP_IPC_LOCK), finding);
}

static void explain_bpf(const struct machine *machine, struct finding *finding)
{
    static const struct system_call calls[] = {{SYS_bpf, "bpf"},
                                               {SYS_perf_event_open, "perf_event_open"}};
    explain_kernel(machine, finding);
    explain_bpf_rights(machine, finding);
    explain_calls(machine, calls, ARRAY_SIZE(calls), finding);
    if (!finding->fixes.count)
        explain_locked_memory(machine, finding);
}

static void explain_ptrace(const struct machine *machine, struct finding *finding)
{
    static const struct system_call calls[] = {{SYS_ptrace, "ptrace"},
                                               {SYS_process_vm_readv, "process_vm_readv"}};
    int scope = access_yama_scope(machine->proc);
    if (scope >= 3) {
        finding_explain(finding, "kernel.yama.ptrace_scope is 3, which forbids all tracing.");
        finding_add_advice(finding, "Lower it in /etc/sysctl.d and reboot, since nothing else can");
    } else if (scope == 2 && !machine_holds(machine, CAP_SYS_PTRACE)) {
        finding_explain(finding, "kernel.yama.ptrace_scope is 2, which keeps tracing for root.");
        finding_add_fix(finding, "Let users trace the commands that they start",
                        "sudo sysctl kernel.yama.ptrace_scope=1");
    }
    explain_calls(machine, calls, ARRAY_SIZE(calls), finding);
    /* With CAP_BPF, a command is not started beneath the tracer. */
    if (access_is_for_descendants(machine->proc) && machine_holds(machine, CAP_BPF)) {
        finding_explain(finding, "kernel.yama.ptrace_scope is 1.");
        finding_add_fix(finding, "Let each user trace their own processes",
                        "sudo sysctl kernel.yama.ptrace_scope=0");
    }
}

static struct finding *try_sampler(const struct machine *machine, const char *name,
                                   void (*explain)(const struct machine *, struct finding *),
                                   struct findings *findings, struct trial *trial)
{
    trial_run(name, trial_frequency(machine), 0, trial);
    const struct trial_result *result = &trial->result;
    if (!*result->fault) {
        findings->sampler = findings->sampler ? findings->sampler : name;
        return findings_add(findings, name, VERDICT_OK,
                            "It took %" PRIu64 " samples of a test process.", result->stacks);
    }
    struct finding *finding = findings_add(findings, name, VERDICT_FAILED, "It cannot sample.");
    explain(machine, finding);
    if (!finding->fixes.count) {
        finding_explain(finding, "The cause given is: %s.", result->fault);
        finding_add_fix(finding, "See more; and if SELinux or AppArmor is on, look in its log",
                        "SMOLDER_DEBUG=1 %s record --sampler %s -o /dev/null -- true",
                        machine->program, name);
    }
    return finding;
}

static void check_rate(const struct machine *machine, struct finding *finding)
{
    int64_t most = trial_frequency(machine);
    if (most >= DEFAULT_FREQUENCY)
        return;
    finding->verdict = VERDICT_WARNING;
    finding_explain(finding, "The kernel allows only -F %" PRId64 ", and `record` asks for %d.",
                    most, DEFAULT_FREQUENCY);
    finding_add_fix(finding, "Restore its usual limit",
                    "sudo sysctl kernel.perf_event_max_sample_rate=100000");
}

static void check_kernel_names(const struct machine *machine, const struct trial_result *bpf,
                               struct findings *findings)
{
    if (bpf->named_kernel_frames) {
        findings_add(findings, "kernel names", VERDICT_OK, "The kernel's functions are named.");
        return;
    }
    struct finding *finding = findings_add(findings, "kernel names", VERDICT_WARNING, "%s",
                                           *bpf->fault ? "Only the bpf sampler sees kernel frames."
                                           : bpf->kernel_frames ? "Kernel frames have no names."
                                                                : "No kernel frames were seen.");
    if (bpf->kernel_frames)
        finding_add_advice(finding, "Boot a kernel that was built with CONFIG_KALLSYMS");
    else if (!*bpf->fault && !machine_setting(machine, "perf_event_max_stack"))
        finding_add_fix(finding, "Let the kernel walk its stack",
                        "sudo sysctl kernel.perf_event_max_stack=127");
}

static void check_scope(const struct machine *machine, struct finding *finding)
{
    if (!access_is_for_descendants(machine->proc))
        return;
    finding->verdict = VERDICT_WARNING;
    finding_explain(finding, "kernel.yama.ptrace_scope is 1, so it can sample a command that it "
                             "starts, but cannot attach with -p.");
    finding_add_fix(finding, "Let each user trace their own processes",
                    "sudo sysctl kernel.yama.ptrace_scope=0");
}

static void check_auto(const struct machine *machine, const struct trial_result *bpf,
                       struct findings *findings)
{
    if (!findings->sampler)
        findings_add(findings, "auto", VERDICT_FAILED, "No sampler works here.");
    else if (bpf->was_killed)
        finding_add_fix(
            findings_add(findings, "auto", VERDICT_WARNING,
                         "--sampler auto would be killed for trying bpf; give --sampler %s.",
                         findings->sampler),
            "For example", "%s record --sampler %s -- COMMAND", machine->program,
            findings->sampler);
    else
        findings_add(findings, "auto", VERDICT_OK, "--sampler auto chooses %s.", findings->sampler);
}

void check_samplers(const struct machine *machine, struct findings *findings)
{
    CLEANUP(trial_deinit) struct trial bpf = {0};
    struct finding *finding = try_sampler(machine, "bpf", explain_bpf, findings, &bpf);
    if (finding->verdict == VERDICT_OK)
        check_rate(machine, finding);
    check_kernel_names(machine, &bpf.result, findings);

    CLEANUP(trial_deinit) struct trial ptrace = {0};
    finding = try_sampler(machine, "ptrace", explain_ptrace, findings, &ptrace);
    if (finding->verdict == VERDICT_OK)
        check_scope(machine, finding);

    check_auto(machine, &bpf.result, findings);
}
