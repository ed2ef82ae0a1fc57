/*
 * The whole screen of the terminal on standard output, and the keys of the one on standard input.
 * A process has one, used from one thread.
 *
 * The terminal is put back as it was when we close it, are suspended, or die of any signal that can
 * be caught. While we are a background job it is left alone. Messages for standard error are held
 * while the screen is ours, and printed when it is given back.
 */
#pragma once

#include <signal.h>

#include "base/error.h"
#include "base/strbuf.h"

struct screen_size {
    int columns, rows;
};

enum terminal_event {
    TERMINAL_DEADLINE,
    TERMINAL_KEY,
    TERMINAL_CHANGED, /* it was resized, or is ours again: draw anew */
    TERMINAL_SUSPEND, /* Ctrl-Z: call terminal_suspend */
    TERMINAL_END,     /* one of the stop signals came, or the terminal has gone */
};

/* Whether standard output is a terminal that can be drawn on. */
bool terminal_is_present(void);
/* Call it before any thread is started. `stop_signals` must be blocked already. */
MUST_USE struct error *terminal_open(const sigset_t *stop_signals);
/* Does nothing unless it is open. */
void terminal_close(void);

/* `deadline` is on the monotonic clock. */
enum terminal_event terminal_wait(int64_t deadline, char *key);
/* Stops the process, and returns when it is continued. */
void terminal_suspend(void);

struct screen_size terminal_size(void);
/*
 * Replaces the screen with these lines, each cut to its width. Foreign text in them must have been
 * made printable; the only escapes allowed are those that set a style.
 */
void terminal_draw(struct span lines);
/* Appends the latest message that is being held, without its newline. */
void terminal_add_last_message(struct strbuf *out);

/* How many columns printable text takes. */
int terminal_text_width(struct span text);
