#include "cli/supervisor.h"

#include <unistd.h>

#include "base/clock.h"
#include "capture/shim/door.h"

/* Services are told things by these, which mean nothing to us. */
static const int only_passed_on[] = {SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH, SIGPWR};

static bool asks_to_stop(int number)
{
    return number == SIGINT || number == SIGTERM || number == SIGQUIT || number == SIGHUP;
}

struct error *supervisor_init(struct supervisor *supervisor, const text_vector *command)
{
    *supervisor = (struct supervisor){.has_command = command->count};
    sigset_t *signals = &supervisor->signals;
    sigemptyset(signals);
    sigaddset(signals, SIGINT);
    sigaddset(signals, SIGTERM);
    sigaddset(signals, SIGQUIT);
    sigaddset(signals, SIGCHLD);
    /* Under nohup, a hang-up is nobody's business. */
    struct sigaction hang_up;
    if (sigaction(SIGHUP, NULL, &hang_up) == 0 && hang_up.sa_handler != SIG_IGN)
        sigaddset(signals, SIGHUP);
    for (size_t i = 0; command->count && i < ARRAY_SIZE(only_passed_on); i++)
        sigaddset(signals, only_passed_on[i]);
    for (int number = SIGRTMIN; command->count && number <= SIGRTMAX; number++)
        sigaddset(signals, number);
    sigset_t before;
    sigprocmask(SIG_BLOCK, signals, &before);
    if (command->count) {
        door_advertise();
        TRY(child_fork(command->items, &before, &supervisor->child));
    }
    /* A closed pipe or a limit on file sizes is an error to report, not the end of us. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    return NULL;
}

void supervisor_deinit(struct supervisor *supervisor)
{
    child_cancel(&supervisor->child);
    /* A shell gives up its loop or script only if Ctrl-C really ended what it was waiting for. */
    if (supervisor->child.signal != SIGINT)
        return;
    sigset_t interrupt;
    sigemptyset(&interrupt);
    sigaddset(&interrupt, SIGINT);
    siginfo_t unread;
    if (supervisor->saw_ctrl_c || (sigtimedwait(&interrupt, &unread, &(struct timespec){0}) > 0 &&
                                   unread.si_code == SI_KERNEL)) {
        sigprocmask(SIG_UNBLOCK, &interrupt, NULL);
        raise(SIGINT);
    }
}

static void pass_on(const struct child *child, const siginfo_t *signal)
{
    /* The terminal signals our whole group, and the command may have signalled its own. */
    bool has_it = getpgid(child->pid) == getpgrp() &&
                  ((signal->si_code == SI_KERNEL && signal->si_signo != SIGHUP) ||
                   signal->si_pid == child->pid);
    if (!has_it && signal->si_code == SI_QUEUE)
        sigqueue(child->pid, signal->si_signo, signal->si_value);
    else if (!has_it)
        kill(child->pid, signal->si_signo);
}

enum wake_reason supervisor_wait(struct supervisor *supervisor, int64_t deadline)
{
    for (;;) {
        if (supervisor->has_command && child_reap(&supervisor->child))
            return WAKE_COMMAND_ENDED;
        int64_t left = deadline - clock_monotonic();
        struct timespec timeout = {MAX(left, 0) / SECOND, MAX(left, 0) % SECOND};
        siginfo_t signal;
        int number = sigtimedwait(&supervisor->signals, &signal, &timeout);
        if (number > 0 && number != SIGCHLD && supervisor->child.pid)
            pass_on(&supervisor->child, &signal);
        if (asks_to_stop(number)) {
            supervisor->saw_ctrl_c |= number == SIGINT && signal.si_code == SI_KERNEL;
            return WAKE_SIGNAL;
        }
        if (clock_monotonic() >= deadline)
            return WAKE_DEADLINE;
    }
}

int supervisor_finish(struct supervisor *supervisor)
{
    while (supervisor->child.pid)
        supervisor_wait(supervisor, NO_DEADLINE);
    return supervisor->child.status;
}
