#include "analysis/source_file.h"

#include <limits.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/safe_open.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static bool read_text(const char *path, struct strbuf *text)
{
    CLEANUP(closep) int fd = open_regular_file(-1, path);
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
    return read_text(strbuf_text(&file->path), &file->text);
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

void source_file_find(struct span recorded, const text_vector *folders, struct source_file *file)
{
    if (recorded.length >= PATH_MAX || memchr(recorded.data, '\0', recorded.length))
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
