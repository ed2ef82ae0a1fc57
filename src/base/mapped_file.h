/*
 * A read-only mapping of a file that someone else may shorten or overwrite.
 *
 * Reading beyond the end of a shortened file raises SIGBUS. The first mapping installs a handler
 * that puts zeros there instead and passes every other fault on, so a thread that reads a mapping
 * must not block SIGBUS. Every function here is thread-safe.
 */
#pragma once

#include "base/error.h"
#include "base/span.h"

struct mapped_file;

/* Takes `fd`, even on failure. */
MUST_USE struct error *mapped_file_create(int fd, struct mapped_file **file);
void mapped_file_destroy(struct mapped_file *file);

/* A page of zeros follows the bytes, so a string that loses its NUL still ends. */
struct span mapped_file_bytes(const struct mapped_file *file);
/* Takes its pages out of our resident memory, until they are read again. */
void mapped_file_release_pages(const struct mapped_file *file);
/*
 * False for good once a read has faulted, or its size or modification time has changed. A new time
 * is forgiven if `witness` is not empty, and the file still begins with it.
 */
bool mapped_file_is_intact(struct mapped_file *file, struct span witness);
