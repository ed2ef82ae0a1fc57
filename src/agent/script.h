/* The script that an interpreter runs. Nothing else of a command line is kept. */
#pragma once

#include "base/strbuf.h"

/*
 * `words` is laid out as /proc/PID/cmdline, and the answer lies in it: the name of the script,
 * module or main class, without its folder. It is the interpreter's own name if the program is
 * inline, or if it is not certain which word that is; and empty if there is no interpreter.
 */
struct span script_name(struct span words);
/* As `find_script` in recorder/judge.h. */
void script_find(int proc, uint32_t pid, const char *program, const char *file,
                 struct strbuf *facts);
