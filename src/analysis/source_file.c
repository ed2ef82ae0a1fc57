#include "analysis/source_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/safe_open.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static bool read_text(int fd, struct strbuf *text)
{
    struct stat status;
    /* The kernel's files pass as regular, and reading some blocks; those have no size. */
    if (fd < 0 || fstat(fd, &status) != 0 || !status.st_size ||
        (uint64_t)status.st_size > SOURCE_SIZE_LIMIT)
        return false;
    strbuf_set_length(text, 0);
    CLEANUP(error_destroyp) struct error *error = fd_read_all(fd, SOURCE_SIZE_LIMIT, text);
    return !error && strlen(strbuf_text(text)) == text->length;
}

static bool try_path(struct span folder, struct span name, struct source_file *file)
{
    strbuf_set_length(&file->path, 0);
    strbuf_add_span(&file->path, folder);
    if (folder.length && !span_ends_with(folder, "/") && !span_starts_with(name, "/"))
        strbuf_add_char(&file->path, '/');
    strbuf_add_span(&file->path, name);
    CLEANUP(closep) int fd = open_regular_file(-1, strbuf_text(&file->path));
    return read_text(fd, &file->text);
}

static bool try_suffix(struct span suffix, const text_vector *folders, struct source_file *file)
{
    vector_for_each(list, folders) {
        for (struct span rest = span_of(*list), folder; span_split(&rest, ':', &folder);) {
            if (folder.length && try_path(folder, suffix, file))
                return true;
        }
    }
    return try_path(span_of(""), suffix, file);
}

static void index_lines(struct source_file *file)
{
    struct span text = strbuf_span(&file->text);
    size_t start = span_starts_with(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    for (; start < text.length; start += strcspn(text.data + start, "\n") + 1)
        vector_push(&file->line_starts, (uint32_t)start);
}

static bool could_be_a_path(struct span recorded)
{
    return recorded.length < PATH_MAX && !memchr(recorded.data, '\0', recorded.length);
}

void source_file_find(struct span recorded, const text_vector *folders, struct source_file *file)
{
    if (!could_be_a_path(recorded))
        return;
    for (struct span suffix = recorded, dropped; suffix.length;
         span_split(&suffix, '/', &dropped)) {
        if (try_suffix(suffix, folders, file)) {
            index_lines(file);
            return;
        }
    }
    source_file_deinit(file);
}

typedef VECTOR(int) fd_vector;

static void fd_vector_deinit(fd_vector *fds)
{
    vector_for_each(fd, fds)
        closep(fd);
    vector_deinit(fds);
}

/* Opens all that it can, and fails for the first that it cannot. */
static struct error *open_folders(const text_vector *folders, fd_vector *fds)
{
    struct error *error = NULL;
    vector_for_each(list, folders) {
        for (struct span rest = span_of(*list), folder; span_split(&rest, ':', &folder);) {
            /* In a PATH an empty entry is the working folder, but that is never shown unasked. */
            if (!folder.length)
                continue;
            CLEANUP(freep) char *path = xmemdup(folder.data, folder.length);
            int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
            if (fd >= 0)
                vector_push(fds, fd);
            else if (!error)
                error = error_from_errno(errno, "cannot open the folder %s", path);
        }
    }
    return error;
}

struct error *source_check_folders(const text_vector *folders)
{
    CLEANUP(fd_vector_deinit) fd_vector fds = {0};
    TRY(open_folders(folders, &fds));
    if (folders->count && !fds.count)
        return error_create(ERROR_USAGE, "the name of the folder is empty");
    return NULL;
}

/* What follows its last hidden part, which may be "..", without the parts that lead nowhere. */
static void add_visible_end(struct span recorded, struct strbuf *out)
{
    for (struct span part; span_split(&recorded, '/', &part);) {
        if (!part.length || span_is(part, "."))
            continue;
        if (span_starts_with(part, ".")) {
            strbuf_set_length(out, 0);
            continue;
        }
        if (out->length)
            strbuf_add_char(out, '/');
        strbuf_add_span(out, part);
    }
}

void source_file_find_confined(struct span recorded, const text_vector *folders,
                               struct source_file *file)
{
    if (!could_be_a_path(recorded))
        return;
    CLEANUP(strbuf_deinit) struct strbuf visible = {0};
    add_visible_end(recorded, &visible);
    /* They are opened afresh, since a deployment may have replaced one; or removed it. */
    CLEANUP(fd_vector_deinit) fd_vector fds = {0};
    error_destroy(open_folders(folders, &fds));
    for (struct span suffix = span_of(strbuf_text(&visible)), dropped; suffix.length;
         span_split(&suffix, '/', &dropped)) {
        vector_for_each(folder, &fds) {
            CLEANUP(closep) int fd = open_regular_file_beneath(*folder, suffix.data);
            if (read_text(fd, &file->text)) {
                strbuf_add_span(&file->path, suffix);
                index_lines(file);
                return;
            }
        }
    }
    source_file_deinit(file);
}

void source_file_deinit(struct source_file *file)
{
    strbuf_deinit(&file->path);
    strbuf_deinit(&file->text);
    vector_deinit(&file->line_starts);
}

bool source_file_line(const struct source_file *file, uint64_t number, struct span *line)
{
    if (!number || number > file->line_starts.count)
        return false;
    const char *start = file->text.data + file->line_starts.items[number - 1];
    *line = (struct span){start, strcspn(start, "\n")};
    line->length -= span_ends_with(*line, "\r");
    return true;
}
