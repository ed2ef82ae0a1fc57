#include "cli/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <termios.h>
#include <unistd.h>
#include <wchar.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

/* The alternate screen, with no cursor and no wrapping; and back. */
#define ENTER "\033[?1049h\033[?25l\033[?7l"
#define LEAVE "\033[0m\033[?7h\033[?25h\033[?1049l"

enum {
    MAX_HELD = 64 << 10, /* bytes of messages */
    ESCAPE = 033,
};

/* Global, since signal handlers need it. */
static struct {
    bool is_open;
    volatile sig_atomic_t is_taken;
    bool has_keys;
    struct termios modes; /* as we found them */
    int signals;
    int held, real_stderr; /* -1 unless standard error is a terminal */
    char typed[64];
    size_t typed_count, typed_used;
} terminal;

bool terminal_is_present(void)
{
    const char *name = getenv("TERM");
    return isatty(STDOUT_FILENO) && !(name && strcmp(name, "dumb") == 0);
}

/* Safe in a signal handler. A terminal that has gone shows in terminal_wait. */
static void put(int fd, const char *bytes, size_t length)
{
    while (length) {
        ssize_t written = write(fd, bytes, length);
        if (written < 0 && errno == EAGAIN)
            poll(&(struct pollfd){fd, POLLOUT}, 1, -1);
        else if (written < 0 && errno != EINTR)
            return;
        bytes += MAX(written, 0);
        length -= (size_t)MAX(written, 0);
    }
}

static void print_held(void)
{
    dup2(terminal.real_stderr, STDERR_FILENO);
    off_t end = lseek(terminal.held, 0, SEEK_CUR);
    char bytes[1024];
    for (off_t at = 0; at < end; at += (off_t)sizeof(bytes)) {
        ssize_t length = pread(terminal.held, bytes, MIN(sizeof(bytes), (size_t)(end - at)), at);
        put(STDERR_FILENO, bytes, (size_t)MAX(length, 0));
    }
    lseek(terminal.held, 0, SEEK_SET);
}

/* Safe in a signal handler. */
static void give_back(void)
{
    if (!terminal.is_taken)
        return;
    terminal.is_taken = false;
    put(STDOUT_FILENO, LEAVE, strlen(LEAVE));
    if (terminal.has_keys)
        tcsetattr(STDIN_FILENO, TCSANOW, &terminal.modes);
    if (terminal.held >= 0)
        print_held();
}

static bool in_foreground(void)
{
    pid_t group = tcgetpgrp(STDOUT_FILENO);
    return group < 0 || group == getpgrp();
}

/* Ctrl-C and Ctrl-Z stay signals. Ctrl-S would leave us stuck in a write. */
static void set_modes(void)
{
    struct termios modes = terminal.modes;
    modes.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    modes.c_iflag &= ~(tcflag_t)IXON;
    modes.c_cc[VMIN] = 1;
    modes.c_cc[VTIME] = 0;
    if (terminal.has_keys)
        tcsetattr(STDIN_FILENO, TCSANOW, &modes);
    put(STDOUT_FILENO, ENTER, strlen(ENTER));
}

static void take(void)
{
    if (terminal.is_taken || !in_foreground())
        return;
    terminal.has_keys = tcgetattr(STDIN_FILENO, &terminal.modes) == 0;
    terminal.is_taken = true;
    if (terminal.held >= 0)
        dup2(terminal.held, STDERR_FILENO);
    set_modes();
}

static void on_fatal_signal(int number)
{
    give_back();
    raise(number);
}

static void catch_fatal_signals(void)
{
    static const int fatal[] = {SIGABRT, SIGALRM, SIGBUS,  SIGFPE,    SIGILL, SIGIO,
                                SIGPROF, SIGPWR,  SIGSEGV, SIGSTKFLT, SIGSYS, SIGTRAP,
                                SIGUSR1, SIGUSR2, SIGXCPU, SIGVTALRM};
    const struct sigaction once = {.sa_handler = on_fatal_signal, .sa_flags = (int)SA_RESETHAND};
    for (int number = 1; number <= SIGRTMAX; number++) {
        bool is_fatal = number >= SIGRTMIN;
        for (size_t i = 0; i < ARRAY_SIZE(fatal); i++)
            is_fatal |= number == fatal[i];
        struct sigaction before;
        if (is_fatal && sigaction(number, NULL, &before) == 0 && before.sa_handler == SIG_DFL)
            sigaction(number, &once, NULL);
    }
}

/* The file cannot grow, so messages beyond its size are refused. */
static void prepare_to_hold(void)
{
    terminal.held = terminal.real_stderr = -1;
    if (!isatty(STDERR_FILENO))
        return;
    terminal.real_stderr = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
    terminal.held = memfd_create("messages", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (terminal.real_stderr < 0 || ftruncate(terminal.held, MAX_HELD) != 0 ||
        fcntl(terminal.held, F_ADD_SEALS, F_SEAL_GROW) != 0)
        closep(&terminal.held);
}

struct error *terminal_open(const sigset_t *stop_signals)
{
    sigset_t signals = *stop_signals;
    sigaddset(&signals, SIGWINCH);
    sigaddset(&signals, SIGTSTP);
    sigaddset(&signals, SIGCONT);
    terminal.signals = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    if (terminal.signals < 0)
        return error_from_errno(errno, "cannot wait for signals");
    sigprocmask(SIG_BLOCK, &signals, NULL);
    catch_fatal_signals();
    prepare_to_hold();
    terminal.is_open = true;
    return NULL;
}

void terminal_close(void)
{
    if (!terminal.is_open)
        return;
    give_back();
    closep(&terminal.signals);
    closep(&terminal.held);
    closep(&terminal.real_stderr);
    terminal.is_open = false;
}

void terminal_suspend(void)
{
    give_back();
    /* Not SIGSTOP: where no shell could continue us, the kernel discards this one. */
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTSTP);
    raise(SIGTSTP);
    pthread_sigmask(SIG_UNBLOCK, &stop, NULL);
    pthread_sigmask(SIG_BLOCK, &stop, NULL);
}

/* After a SIGSTOP, which gives no warning, a shell has had the terminal and set its own modes. */
static void on_continued(void)
{
    if (!terminal.is_taken)
        return;
    if (in_foreground()) {
        set_modes();
    } else {
        terminal.has_keys = false;
        give_back();
    }
}

static enum terminal_event read_signal(void)
{
    struct signalfd_siginfo signal;
    if (read(terminal.signals, &signal, sizeof(signal)) != sizeof(signal))
        return TERMINAL_CHANGED;
    switch (signal.ssi_signo) {
    case SIGTSTP:
        return TERMINAL_SUSPEND;
    case SIGCONT:
        on_continued();
        return TERMINAL_CHANGED;
    case SIGWINCH:
    case SIGCHLD:
        return TERMINAL_CHANGED;
    default:
        return TERMINAL_END;
    }
}

/* Arrows and the like send an escape and then letters, which are no keys of ours. */
static void read_keys(void)
{
    ssize_t length = read(STDIN_FILENO, terminal.typed, sizeof(terminal.typed));
    terminal.typed_used = 0;
    terminal.typed_count = (size_t)MAX(length, 0);
    const char *escape = memchr(terminal.typed, ESCAPE, terminal.typed_count);
    if (escape)
        terminal.typed_count = (size_t)(escape - terminal.typed);
}

enum terminal_event terminal_wait(int64_t deadline, char *key)
{
    /* A shell sends no signal when it brings a running job to the foreground. */
    if (!terminal.is_taken && in_foreground()) {
        take();
        return TERMINAL_CHANGED;
    }
    while (terminal.typed_used == terminal.typed_count) {
        struct pollfd waits[] = {
            {terminal.signals, POLLIN},
            {terminal.is_taken && terminal.has_keys ? STDIN_FILENO : -1, POLLIN},
            {STDOUT_FILENO, 0},
        };
        int64_t left = deadline - clock_monotonic();
        struct timespec timeout = {MAX(left, 0) / SECOND, MAX(left, 0) % SECOND};
        if (ppoll(waits, ARRAY_SIZE(waits), &timeout, NULL) == 0)
            return TERMINAL_DEADLINE;
        if (waits[0].revents)
            return read_signal();
        if ((waits[1].revents | waits[2].revents) & (POLLHUP | POLLERR | POLLNVAL))
            return TERMINAL_END;
        if (waits[1].revents)
            read_keys();
    }
    *key = terminal.typed[terminal.typed_used++];
    return TERMINAL_KEY;
}

struct screen_size terminal_size(void)
{
    struct winsize window = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);
    return (struct screen_size){window.ws_col ? window.ws_col : 80,
                                window.ws_row ? window.ws_row : 24};
}

/* We write UTF-8 whatever the locale, so we measure by it too. */
static int character_width(uint32_t character)
{
    static locale_t utf8;
    if (character < 0x80)
        return 1;
    utf8 = utf8 ? utf8 : newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    locale_t before = uselocale(utf8);
    int width = wcwidth((wchar_t)character);
    uselocale(before);
    return width < 0 ? 1 : width;
}

/* Takes a character or a style off `text`, and returns its width. */
static int next_width(struct span *text)
{
    if (*text->data != ESCAPE)
        return character_width(utf8_next(text));
    struct span style;
    span_split(text, 'm', &style);
    return 0;
}

int terminal_text_width(struct span text)
{
    int width = 0;
    while (text.length)
        width += next_width(&text);
    return width;
}

static void add_fitted(struct strbuf *out, struct span line, int columns)
{
    if (terminal_text_width(line) <= columns) {
        strbuf_add_span(out, line);
        return;
    }
    size_t length = 0;
    for (struct span rest = line; (columns -= next_width(&rest)) > 0;)
        length = line.length - rest.length;
    strbuf_add(out, line.data, length);
    strbuf_add_text(out, "…\033[0m");
}

void terminal_draw(struct span lines)
{
    take();
    if (!terminal.is_taken)
        return;
    struct screen_size size = terminal_size();
    CLEANUP(strbuf_deinit) struct strbuf out = {0};
    for (int row = 1; row <= size.rows; row++) {
        struct span line;
        strbuf_printf(&out, "\033[%dH\033[K", row);
        if (span_split(&lines, '\n', &line))
            add_fitted(&out, line, size.columns);
    }
    put(STDOUT_FILENO, out.data, out.length);
}

void terminal_add_last_message(struct strbuf *out)
{
    char bytes[1024];
    off_t end = terminal.held < 0 ? 0 : lseek(terminal.held, 0, SEEK_CUR);
    size_t length = MIN(sizeof(bytes), (size_t)MAX(end - 1, 0));
    if (!length || pread(terminal.held, bytes, length, end - 1 - (off_t)length) != (ssize_t)length)
        return;
    const char *newline = memrchr(bytes, '\n', length);
    const char *start = newline ? newline + 1 : bytes;
    strbuf_add(out, start, length - (size_t)(start - bytes));
}
