/* Who may be traced, and why not, in words. */
#pragma once

#include "base/error.h"
#include "base/strbuf.h"

/* Yama's kernel.yama.ptrace_scope; 0 without Yama. */
int access_yama_scope(int proc);
/* Whether Yama lets us trace only our own descendants. */
bool access_is_for_descendants(int proc);
/* Whether this process could sample with ptrace at all. A seccomp filter may kill it for asking. */
MUST_USE struct error *access_check_machine(int proc);
/*
 * Whether this process may trace and read that one, and if not, why. The message has no subject:
 * "it belongs to another user". ERROR_NOT_FOUND if it has ended.
 */
MUST_USE struct error *access_check_process(int proc, uint32_t pid);
/* The same for whether another tracer has it. */
MUST_USE struct error *access_check_undebugged(int proc, uint32_t pid);
RETURNS_ERROR struct error *access_describe_debugger(int proc, uint32_t tracer);

/*
 * Turns one of the errors above into "cannot attach to process PID: ...", with the `record --
 * COMMAND` that would work. Takes `error`, which may be NULL.
 */
MUST_USE struct error *access_refuse(struct error *error, int proc, uint32_t pid);
/* Appends the words that started the process, for a shell, each after a space. */
void access_add_command(int proc, uint32_t pid, struct strbuf *out);
