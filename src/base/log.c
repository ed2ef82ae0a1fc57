#include "base/log.h"

#include <unistd.h>

#include "base/text.h"

static const char erase_line[] = "\r\033[K";
static bool status_shown; /* guarded by the lock of stderr */

static void print_line(bool is_status, const char *format, va_list arguments)
{
    CLEANUP(strbuf_deinit) struct strbuf raw = {0};
    CLEANUP(strbuf_deinit) struct strbuf line = {0};
    strbuf_vprintf(&raw, format, arguments);
    flockfile(stderr);
    strbuf_printf(&line, "%ssmolder: ", status_shown ? erase_line : "");
    text_add_printable(&line, strbuf_span(&raw));
    if (!is_status)
        strbuf_add_char(&line, '\n');
    fputs(strbuf_text(&line), stderr);
    status_shown = is_status;
    funlockfile(stderr);
}

void log_message(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_line(false, format, arguments);
    va_end(arguments);
}

void log_error(struct error *error)
{
    if (error)
        log_message("%s", error->message);
    error_destroy(error);
}

void log_status(const char *format, ...)
{
    /* A background job that writes to its terminal may be stopped for it. */
    if (tcgetpgrp(STDERR_FILENO) != getpgrp())
        return;
    va_list arguments;
    va_start(arguments, format);
    print_line(true, format, arguments);
    va_end(arguments);
}

void log_clear_status(void)
{
    flockfile(stderr);
    if (status_shown)
        fputs(erase_line, stderr);
    status_shown = false;
    funlockfile(stderr);
}
