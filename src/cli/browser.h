/* The user's web browser. */
#pragma once

/*
 * Opens `url` there, without waiting, if someone is at this machine's screen: standard output is a
 * terminal, there is a display, and we are not root through sudo. A failure is only logged.
 */
void browser_open(const char *url);
