#include "cli/doctor/machine.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

/* The kernel gives its first namespaces these numbers. */
#define FIRST_PID_NAMESPACE 0xeffffffcU
#define FIRST_USER_NAMESPACE 0xeffffffdU

static const struct {
    int number;
    const char *name;
} capabilities[] = {
    {CAP_BPF, "BPF"},
    {CAP_PERFMON, "PERFMON"},
    {CAP_SYS_ADMIN, "SYS_ADMIN"},
    {CAP_SYS_PTRACE, "SYS_PTRACE"},
    {CAP_DAC_READ_SEARCH, "DAC_READ_SEARCH"},
    {CAP_CHECKPOINT_RESTORE, "CHECKPOINT_RESTORE"},
    {CAP_IPC_LOCK, "IPC_LOCK"},
};

static const char *const container_names[] = {
    [CONTAINER_NONE] = "",
    [CONTAINER_DOCKER] = ", in a Docker container",
    [CONTAINER_PODMAN] = ", in a Podman container",
    [CONTAINER_KUBERNETES] = ", in a Kubernetes pod",
    [CONTAINER_OTHER] = ", in a container",
};

static bool is_in_first_namespace(int proc, const char *link, ino_t first)
{
    struct stat status;
    return fstatat(proc, link, &status, 0) != 0 || status.st_ino == first;
}

static enum container find_container(void)
{
    if (getenv("KUBERNETES_SERVICE_HOST"))
        return CONTAINER_KUBERNETES;
    if (access("/run/.containerenv", F_OK) == 0)
        return CONTAINER_PODMAN;
    if (access("/.dockerenv", F_OK) == 0)
        return CONTAINER_DOCKER;
    return access("/run/systemd/container", F_OK) == 0 ? CONTAINER_OTHER : CONTAINER_NONE;
}

static char *quote_own_path(int proc)
{
    char path[PATH_MAX];
    ssize_t length = readlinkat(proc, "self/exe", path, sizeof(path));
    struct strbuf quoted = {0};
    text_add_shell_word(&quoted,
                        length > 0 ? (struct span){path, (size_t)length} : span_of("smolder"));
    return strbuf_detach(&quoted);
}

/* The number after "KEY:"; 0 if there is none. */
static uint64_t status_number(const char *status, const char *key, int base)
{
    CLEANUP(freep) char *prefix = xasprintf("\n%s:", key);
    const char *line = strstr(status, prefix);
    return line ? strtoull(line + strlen(prefix), NULL, base) : 0;
}

void machine_init(struct machine *machine, int proc, uint32_t pid)
{
    CLEANUP(strbuf_deinit) struct strbuf file = {0};
    error_destroy(file_read_at(proc, "self/status", MiB(1), &file));
    const char *status = strbuf_text(&file);
    bool in_user_namespace = !is_in_first_namespace(proc, "self/ns/user", FIRST_USER_NAMESPACE);
    *machine = (struct machine){
        .proc = proc,
        .effective = in_user_namespace ? 0 : capabilities_effective(),
        .bounding = status_number(status, "CapBnd", 16),
        .in_user_namespace = in_user_namespace,
        .has_seccomp_filter = status_number(status, "Seccomp", 10) != 0,
        .no_new_privileges = status_number(status, "NoNewPrivs", 10) != 0,
        .container = find_container(),
        .program = quote_own_path(proc),
    };
    machine->retry = pid ? xasprintf("%s record -p %u", machine->program, pid)
                         : xasprintf("%s doctor", machine->program);
}

void machine_deinit(struct machine *machine)
{
    free(machine->program);
    free(machine->retry);
}

int64_t machine_setting(const struct machine *machine, const char *name)
{
    CLEANUP(freep) char *path = xasprintf("sys/kernel/%s", name);
    CLEANUP(strbuf_deinit) struct strbuf text = {0};
    error_destroy(file_read_at(machine->proc, path, KiB(4), &text));
    return text.length ? strtoll(text.data, NULL, 10) : NO_SETTING;
}

enum call_outcome machine_try_call(const struct machine *machine, long number)
{
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_DUMPABLE, 0); /* so that a filter that kills leaves no core file */
        _exit(syscall(number, -1L, -1L, -1L, -1L, -1L, -1L) < 0 ? errno : 0);
    }
    int status;
    if (child < 0 || waitpid(child, &status, 0) != child)
        return CALL_REACHES_KERNEL;
    int answer = WIFEXITED(status) ? WEXITSTATUS(status) : EPERM;
    if (machine->has_seccomp_filter && (answer == EPERM || answer == EACCES || answer == ENOSYS))
        return CALL_FILTERED;
    return answer == ENOSYS ? CALL_MISSING : CALL_REACHES_KERNEL;
}

static char *list_capabilities(uint64_t set, const char *prefix, const char *separator)
{
    struct strbuf list = {0};
    for (size_t i = 0; i < ARRAY_SIZE(capabilities); i++) {
        if (set & CAPABILITY(capabilities[i].number))
            strbuf_printf(&list, "%s%s%s", list.length ? separator : "", prefix,
                          capabilities[i].name);
    }
    return strbuf_detach(&list);
}

/* NULL unless one command of it starts a container. */
static const char *container_engine(const struct machine *machine)
{
    return machine->container == CONTAINER_DOCKER   ? "docker"
           : machine->container == CONTAINER_PODMAN ? "sudo podman"
                                                    : NULL;
}

static void offer_unconfined_start(const struct machine *machine, struct finding *finding)
{
    finding_add_fix(finding, "Start it from outside what confines this shell or unit",
                    "sudo systemd-run --quiet --wait --pipe --same-dir %s", machine->retry);
}

/* Not for the rights that would let every user of the machine read any file or become root. */
static void offer_setcap(const struct machine *machine, uint64_t missing, struct finding *finding)
{
    const uint64_t for_sampling =
        CAPABILITY(CAP_BPF) | CAPABILITY(CAP_PERFMON) | CAPABILITY(CAP_IPC_LOCK);
    if (missing & ~for_sampling)
        return;
    CLEANUP(freep) char *list = list_capabilities(for_sampling & machine->bounding, "CAP_", ",");
    for (char *letter = list; *letter; letter++)
        *letter = (char)tolower(*letter);
    finding_add_fix(finding, "Or let every user who can run it profile the whole machine",
                    "sudo setcap %s=ep %s", list, machine->program);
}

void machine_explain_capabilities(const struct machine *machine, uint64_t wanted,
                                  struct finding *finding)
{
    uint64_t missing = wanted & ~machine->effective;
    if (!missing)
        return;
    CLEANUP(freep) char *names = list_capabilities(missing, "CAP_", ", ");
    if (machine->in_user_namespace) {
        finding_explain(finding, "That takes %s outside this user namespace.", names);
        finding_add_advice(finding, "Run it on the host, or in a container that is not rootless");
        return;
    }
    finding_explain(finding, "This process lacks %s.", names);
    bool is_withheld = missing & ~machine->bounding || machine->no_new_privileges || !geteuid();
    if (!is_withheld) {
        finding_add_fix(finding, "Run it as root", "sudo %s", machine->retry);
        offer_setcap(machine, missing, finding);
    } else if (container_engine(machine)) {
        CLEANUP(freep) char *flags = list_capabilities(wanted, "--cap-add ", " ");
        finding_add_fix(finding, "Start the container with more rights", "%s run --user 0 %s IMAGE",
                        container_engine(machine), flags);
    } else if (machine->container == CONTAINER_KUBERNETES) {
        finding_add_advice(finding, "In the container's securityContext, set runAsUser to 0 and "
                                    "list what is lacking in capabilities.add, without CAP_");
    } else {
        offer_unconfined_start(machine, finding);
    }
}

void machine_explain_filter(const struct machine *machine, const char *calls,
                            struct finding *finding)
{
    finding_explain(finding, "A seccomp filter refuses %s.", calls);
    if (container_engine(machine))
        finding_add_fix(finding, "If it has every capability that it needs, lift the filter",
                        "%s run --security-opt seccomp=unconfined IMAGE",
                        container_engine(machine));
    else if (machine->container == CONTAINER_KUBERNETES)
        finding_add_advice(finding, "If it has every capability that it needs, set the container's "
                                    "securityContext.seccompProfile.type to Unconfined");
    else
        offer_unconfined_start(machine, finding);
}

static bool is_mounted_to_hide(int proc)
{
    CLEANUP(strbuf_deinit) struct strbuf mounts = {0};
    error_destroy(file_read_at(proc, "self/mounts", MiB(64), &mounts));
    bool hides = false;
    /* The last mount is the one on top. */
    for (struct span line, rest = strbuf_span(&mounts); span_split(&rest, '\n', &line);) {
        if (memmem(line.data, line.length, " /proc proc ", strlen(" /proc proc ")))
            hides = memmem(line.data, line.length, "hidepid=", strlen("hidepid=")) != NULL;
    }
    return hides;
}

bool machine_hides_processes(const struct machine *machine)
{
    /* Root and the mount's group are exempt, so ask for a process that is always there. */
    CLEANUP(closep) int first = openat(machine->proc, "1/status", O_RDONLY | O_CLOEXEC);
    return first < 0 && is_mounted_to_hide(machine->proc);
}

static void check_visibility(const struct machine *machine, struct findings *findings)
{
    bool is_nested = !is_in_first_namespace(machine->proc, "self/ns/pid", FIRST_PID_NAMESPACE);
    bool hides = machine_hides_processes(machine);
    struct finding *finding = findings_add(
        findings, "processes", is_nested || hides ? VERDICT_WARNING : VERDICT_OK, "%s",
        is_nested ? "Only this PID namespace's processes can be seen, by their ids here."
        : hides   ? ""
                  : "Every process of the machine can be seen.");
    if (is_nested && container_engine(machine))
        finding_add_fix(finding, "To see the host's", "%s run --pid host IMAGE",
                        container_engine(machine));
    else if (is_nested && machine->container == CONTAINER_KUBERNETES)
        finding_add_advice(finding, "Set the pod's shareProcessNamespace to see its other "
                                    "containers, or hostPID to see the node");
    else if (is_nested)
        finding_add_advice(finding, "To see the host's, run it there");
    if (hides) {
        finding_explain(finding,
                        "/proc is mounted with hidepid, which hides other users' processes.");
        machine_explain_capabilities(machine, CAPABILITY(CAP_SYS_PTRACE), finding);
    }
}

static void check_other_users(const struct machine *machine, struct findings *findings)
{
    uint64_t wanted = CAPABILITY(CAP_SYS_PTRACE);
    if (!machine_holds(machine, CAP_DAC_OVERRIDE))
        wanted |= CAPABILITY(CAP_DAC_READ_SEARCH);
    if (!(wanted & ~machine->effective)) {
        findings_add(findings, "other users", VERDICT_OK, "Their memory and files can be read.");
        return;
    }
    machine_explain_capabilities(
        machine, wanted,
        findings_add(findings, "other users", VERDICT_WARNING,
                     "Their memory or files cannot be read, which a host's agent needs."));
}

void machine_check(const struct machine *machine, struct findings *findings)
{
    struct utsname names = {0};
    uname(&names);
    findings_add(findings, "system", VERDICT_OK, "Smolder %s on Linux %s (%s), as user %u%s%s%s.",
                 SMOLDER_VERSION, names.release, names.machine, geteuid(),
                 machine->in_user_namespace ? " of a user namespace" : "",
                 container_names[machine->container],
                 machine->has_seccomp_filter ? ", under a seccomp filter" : "");
    check_visibility(machine, findings);
    check_other_users(machine, findings);
}
