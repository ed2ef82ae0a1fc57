#include "cli/browser.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <unistd.h>

#include "base/log.h"

#define OPENER "xdg-open"

static bool is_set(const char *variable)
{
    const char *value = getenv(variable);
    return value && *value;
}

static bool is_wanted(void)
{
    /* A browser run as root would leave files in the user's home that only root may change. */
    bool is_borrowed_root =
        geteuid() == 0 && (is_set("SUDO_USER") || is_set("SUDO_UID") || is_set("DOAS_USER") ||
                           is_set("PKEXEC_UID") || getuid() != 0);
    return isatty(STDOUT_FILENO) && (is_set("DISPLAY") || is_set("WAYLAND_DISPLAY")) &&
           !is_borrowed_root;
}

void browser_open(const char *url)
{
    if (!is_wanted())
        return;
    /* The browser must outlive our Ctrl-C, keep off our terminal, and inherit none of our signals.
     */
    posix_spawnattr_t attributes;
    sigset_t signals;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);

    signal(SIGCHLD, SIG_IGN); /* nobody waits for it */
    char *const arguments[] = {OPENER, (char *)url, NULL};
    int failure = posix_spawnp(NULL, OPENER, &actions, &attributes, arguments, environ);
    if (failure)
        log_error(error_from_errno(failure, "open the page yourself: cannot run " OPENER));
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
}
