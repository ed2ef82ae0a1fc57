#include "base/error.h"

#include <errno.h>

#include "base/alloc.h"
#include "base/strbuf.h"

/* Formats the variable arguments that follow `last` into `buffer`. */
#define FORMAT_INTO(buffer, last)                 \
    do {                                          \
        va_list arguments_;                       \
        va_start(arguments_, last);               \
        strbuf_vprintf(buffer, last, arguments_); \
        va_end(arguments_);                       \
    } while (0)

static struct error *error_from_text(enum error_kind kind, struct strbuf *text)
{
    struct error *error = xmalloc(sizeof(*error));
    *error = (struct error){kind, strbuf_detach(text)};
    return error;
}

struct error *error_create(enum error_kind kind, const char *format, ...)
{
    struct strbuf text = {0};
    FORMAT_INTO(&text, format);
    return error_from_text(kind, &text);
}

static enum error_kind kind_of_errno(int number)
{
    switch (number) {
    case ENOENT:
    case ESRCH:
        return ERROR_NOT_FOUND;
    case EPERM:
    case EACCES:
        return ERROR_PERMISSION;
    case ENOSYS:
    case EOPNOTSUPP:
        return ERROR_UNSUPPORTED;
    default:
        return ERROR_SYSTEM;
    }
}

struct error *error_from_errno(int number, const char *format, ...)
{
    struct strbuf text = {0};
    FORMAT_INTO(&text, format);
    char scratch[128];
    strbuf_printf(&text, ": %s", strerror_r(number, scratch, sizeof(scratch)));
    return error_from_text(kind_of_errno(number), &text);
}

struct error *error_wrap(struct error *error, const char *format, ...)
{
    if (!error)
        return NULL;
    struct strbuf text = {0};
    FORMAT_INTO(&text, format);
    strbuf_printf(&text, ": %s", error->message);
    free(error->message);
    error->message = strbuf_detach(&text);
    return error;
}

void error_destroy(struct error *error)
{
    if (error)
        free(error->message);
    free(error);
}
