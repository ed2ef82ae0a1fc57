#include "cli/child.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "capture/ptrace/tracer.h"
#include "cli/command.h"

static _Noreturn void run_child(const char *const *arguments, const sigset_t *mask, int gate)
{
    char go;
    if (read(gate, &go, 1) != 1)
        _exit(EXIT_OWN_FAILURE);
    sigprocmask(SIG_SETMASK, mask, NULL);
    execvp(arguments[0], (char *const *)arguments);
    int failure = errno;
    send(gate, &failure, sizeof(failure), MSG_NOSIGNAL);
    _exit(failure == ENOENT ? EXIT_NO_SUCH_COMMAND : EXIT_CANNOT_RUN);
}

struct error *child_fork(const char *const *arguments, const sigset_t *mask, struct child *child)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return error_from_errno(errno, "cannot start %s", arguments[0]);
    pid_t pid = tracer_fork_command();
    int failure = errno;
    closep(&ends[pid != 0]);
    if (pid == 0)
        run_child(arguments, mask, ends[1]);
    if (pid < 0) {
        close(ends[0]);
        return error_from_errno(failure, "cannot start %s", arguments[0]);
    }
    /* If our parent left this ignored, the kernel would throw the exit status away. */
    signal(SIGCHLD, SIG_DFL);
    *child = (struct child){pid, arguments[0], ends[0]};
    return NULL;
}

static bool reap(struct child *child, int flags)
{
    /* As a container's first process we are given every orphan too. */
    int status;
    for (pid_t pid; child->pid && (pid = waitpid(-1, &status, flags)) > 0;) {
        if (pid != child->pid)
            continue;
        child->pid = 0;
        child->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
        child->status = child->signal ? 128 + child->signal : WEXITSTATUS(status);
    }
    return !child->pid;
}

bool child_reap(struct child *child)
{
    return reap(child, WNOHANG);
}

struct error *child_release(struct child *child)
{
    CLEANUP(closep) int gate = child->gate;
    child->gate = -1;
    int failure;
    /* A successful exec closes the other end. */
    if (send(gate, "", 1, MSG_NOSIGNAL) != 1 ||
        recv(gate, &failure, sizeof(failure), MSG_WAITALL) != sizeof(failure))
        return NULL;
    reap(child, 0);
    if (failure == ENOENT && !strchr(child->program, '/'))
        return error_create(ERROR_NOT_FOUND, "%s: no such command", child->program);
    return error_from_errno(failure, "cannot run %s", child->program);
}

void child_cancel(struct child *child)
{
    if (child->pid && child->gate >= 0) {
        closep(&child->gate);
        reap(child, 0);
    }
}
