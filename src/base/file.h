/* Whole-file reads, and writes that never leave half a file. */
#pragma once

#include "base/error.h"
#include "base/strbuf.h"

/* For `CLEANUP(closep) int fd`. Ignores a negative descriptor, and leaves -1. */
void closep(int *fd);

/* Appends all that `fd` yields. More than `limit` bytes is ERROR_TOO_LARGE. */
MUST_USE struct error *fd_read_all(int fd, size_t limit, struct strbuf *contents);
/* The same for a path, relative to `directory` (or AT_FDCWD). The error names the path. */
MUST_USE struct error *file_read_at(int directory, const char *path, size_t limit,
                                    struct strbuf *contents);
MUST_USE struct error *fd_write_all(int fd, struct span bytes);

/*
 * Says whether file_write could write `path`, and changes nothing. Call it before work that would
 * be lost.
 */
MUST_USE struct error *file_check_writable(const char *path);
/*
 * Replaces `path` in one step, so a failure leaves what was there. "-" is standard output. Devices,
 * pipes, symbolic links and files in a folder that we may not change are written in place.
 */
MUST_USE struct error *file_write(const char *path, struct span bytes);

/* What follows the last slash. */
const char *path_basename(const char *path);
