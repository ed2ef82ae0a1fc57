/*
 * The symbolizer on its own, for tests/e2e/test_symbols.py: `symbolize FILE [ROOT]`.
 *
 * Reads lines of "ADDRESS [FUNCTION_START]" in hexadecimal. For each it prints one line per frame,
 * with the function, file, line and start line between tabs, and then an empty line. A line
 * without an address flushes the output.
 */
#include <errno.h>
#include <fcntl.h>

#include "base/file.h"
#include "base/log.h"
#include "base/safe_open.h"
#include "binary/symbolizer.h"

static struct error *symbolize(const char *path, const char *root_path)
{
    CLEANUP(closep) int root = root_path ? open(root_path, O_PATH | O_DIRECTORY) : -1;
    if (root_path && root < 0)
        return error_from_errno(errno, "cannot open %s", root_path);
    int fd = open_regular_file(root, path);
    if (fd < 0)
        return error_from_errno(errno, "cannot open %s", path);
    CLEANUP(binary_destroyp) struct binary *binary = NULL;
    TRY(binary_create(fd, path, root, &binary));

    CLEANUP(symbolizer_destroyp) struct symbolizer *symbolizer = symbolizer_create(binary);
    CLEANUP(vector_deinit) source_frame_vector frames = {0};
    for (char line[64]; fgets(line, sizeof(line), stdin);) {
        char *rest;
        uint64_t address = strtoull(line, &rest, 16);
        symbolizer_lookup(symbolizer, address, strtoull(rest, NULL, 16), &frames);
        vector_for_each(frame, &frames)
            printf("%s\t%s\t%u\t%u\n", frame->function ? frame->function : "",
                   frame->file ? frame->file : "", frame->line, frame->start_line);
        putchar('\n');
        if (rest == line)
            fflush(stdout);
    }
    return NULL;
}

int main(int count, char **arguments)
{
    struct error *error = count == 2 || count == 3
                              ? symbolize(arguments[1], arguments[2])
                              : error_create(ERROR_USAGE, "usage: symbolize FILE [ROOT]");
    int status = error != NULL;
    log_error(error);
    return status;
}
