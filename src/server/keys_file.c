#include "server/keys_file.h"

#include <ctype.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"

#define MAX_FILE_SIZE MiB(1)

static struct span take_word(struct span *line)
{
    const char *end = line->data + line->length;
    const char *start = line->data;
    while (start < end && isspace((unsigned char)*start))
        start++;
    const char *at = start;
    while (at < end && !isspace((unsigned char)*at))
        at++;
    *line = (struct span){at, (size_t)(end - at)};
    return (struct span){start, (size_t)(at - start)};
}

/* Returns what is wrong with the line, or NULL. */
static const char *add_line(struct span line, key_vector *keys)
{
    struct span role = take_word(&line);
    if (!role.length || *role.data == '#')
        return NULL;
    struct span secret = take_word(&line);
    if (!secret.length || take_word(&line).length)
        return "it is not ROLE KEY";
    struct key key = {.hash = key_hash_of(secret)};
    if (!role_parse(role, &key.role))
        return "the role is not ingest, read or admin";
    if (keys->count == KEYS_MAX)
        return "the file has too many keys";
    vector_push(keys, key);
    return NULL;
}

static struct error *parse(struct keys_file *file, struct span text)
{
    struct error *first = NULL;
    struct span line;
    for (size_t number = 1; span_split(&text, '\n', &line); number++) {
        const char *fault = add_line(line, &file->keys);
        if (fault && !first)
            first = error_create(ERROR_INPUT, "%s, line %zu: %s", file->path, number, fault);
    }
    if (!first && !file->keys.count)
        return error_create(ERROR_INPUT, "%s holds no key", file->path);
    return first;
}

struct error *keys_file_refresh(struct keys_file *file)
{
    if (file->is_stream)
        return NULL;
    struct stat status;
    file->is_stream = stat(file->path, &status) == 0 && S_ISFIFO(status.st_mode);
    /* It is read each time, since two changes can fall within one tick of a file's clock. */
    CLEANUP(strbuf_deinit) struct strbuf text = {0};
    CLEANUP(error_destroyp)
    struct error *error = file_read_at(AT_FDCWD, file->path, MAX_FILE_SIZE, &text);
    struct key_hash seen = key_hash_of(error ? span_of(error->message) : strbuf_span(&text));
    if (key_hash_equal(&seen, &file->seen))
        return NULL;
    file->seen = seen;
    file->keys.count = 0;
    return error ? MOVE(error) : parse(file, strbuf_span(&text));
}

void keys_file_deinit(struct keys_file *file)
{
    vector_deinit(&file->keys);
}
