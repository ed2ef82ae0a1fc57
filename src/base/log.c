#include "base/log.h"

#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"

static int status_width; /* of the one that is showing; guarded by the lock of stderr */

/*
 * A command that we run may share the terminal, and be in the middle of a line. So a status stands
 * at the right margin, and the cursor goes back to where it was.
 */
static void replace_status(const char *text, int width)
{
    flockfile(stderr);
    int room = MAX(width, status_width);
    if (room)
        fprintf(stderr, "\0337\033[999C\033[%dD%*s%s\0338", room, room - width, "", text);
    status_width = width;
    funlockfile(stderr);
}

static char *format_line(const char *format, va_list arguments)
{
    CLEANUP(strbuf_deinit) struct strbuf raw = {0};
    strbuf_vprintf(&raw, format, arguments);
    struct strbuf line = {0};
    strbuf_add_text(&line, "smolder: ");
    text_add_printable(&line, strbuf_span(&raw));
    return strbuf_detach(&line);
}

void log_message(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    CLEANUP(freep) char *line = format_line(format, arguments);
    va_end(arguments);
    log_clear_status();
    fprintf(stderr, "%s\n", line);
}

void log_error(struct error *error)
{
    if (error)
        log_message("%s", error->message);
    error_destroy(error);
}

void log_status(const char *format, ...)
{
    /* A background job may be stopped for writing, and a full-screen program owns its screen. */
    struct termios modes;
    if (tcgetpgrp(STDERR_FILENO) != getpgrp() || tcgetattr(STDERR_FILENO, &modes) != 0 ||
        !(modes.c_lflag & ICANON))
        return;
    va_list arguments;
    va_start(arguments, format);
    CLEANUP(freep) char *line = format_line(format, arguments);
    va_end(arguments);
    struct winsize window = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    int width = (int)strlen(line);
    if (!window.ws_col || width < window.ws_col)
        replace_status(line, width);
}

void log_clear_status(void)
{
    replace_status("", 0);
}
