/*
 * The source files that a profile names. Those names can be anything, so they are followed freely
 * only for a caller that runs as the person who will see the text: never for a server.
 */
#pragma once

#include "base/error.h"
#include "base/strbuf.h"
#include "base/vector.h"

#define SOURCE_SIZE_LIMIT MiB(16)

/* `{0}` is one that was not found. */
struct source_file {
    struct strbuf path; /* where it was found; if confined, relative to its folder */
    struct strbuf text;
    u32_vector line_starts;
};

/*
 * Looks for the longest suffix of `recorded` that is a regular file of text within the size limit:
 * under one of `folders`, each of which may be several joined by colons; as it stands; or under the
 * working folder. `file` must be zeroed.
 */
void source_file_find(struct span recorded, const text_vector *folders, struct source_file *file);
/*
 * The same for anyone's profile. It looks only beneath `folders`, follows no ".." or symbolic link
 * there, and passes by every file and folder whose name begins with a dot.
 */
void source_file_find_confined(struct span recorded, const text_vector *folders,
                               struct source_file *file);
/* Says whether each is a folder that can be searched. */
MUST_USE struct error *source_check_folders(const text_vector *folders);
void source_file_deinit(struct source_file *file);

/* Lines count from 1, and come without their endings. False if there is no such line. */
bool source_file_line(const struct source_file *file, uint64_t number, struct span *line);
