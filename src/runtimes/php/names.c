/* From what the walker copied to the name that is shown. */
#include "base/cursor.h"
#include "runtimes/php/php.h"

/* An anonymous class has its place of birth after a NUL, which PHP does not print either. */
static struct span before_nul(struct span text)
{
    struct span head = {"", 0};
    span_split(&text, '\0', &head);
    return head;
}

static struct span base_name(struct span path)
{
    const char *slash = memrchr(path.data, '/', path.length);
    size_t skipped = slash ? (size_t)(slash + 1 - path.data) : 0;
    return (struct span){path.data + skipped, path.length - skipped};
}

/* Up to 8.3 it is "Namespace\{closure}"; from 8.4, "{closure:Class::method():12}". */
static bool is_closure(struct span name)
{
    return span_ends_with(name, "{closure}") || span_starts_with(name, "{closure:");
}

void php_describe(struct runtime_process *process UNUSED, const struct description *description,
                  struct function_draft *draft)
{
    struct span name = before_nul(description->parts[PHP_PART_NAME]);
    struct span class = before_nul(description->parts[PHP_PART_CLASS]);
    struct span file = before_nul(description->parts[PHP_PART_FILE]);
    struct cursor line = cursor_of(description->parts[PHP_PART_LINE]);
    if (description->is_partial || (!name.length && !file.length))
        return;
    draft->start_line = cursor_u32(&line);
    strbuf_add_span(&draft->file, file);
    if (class.length) {
        strbuf_add_span(&draft->name, class);
        strbuf_add_text(&draft->name, "::");
    }
    if (name.length && !is_closure(name)) {
        strbuf_add_span(&draft->name, name);
        return;
    }
    /* What has no name is told apart by its file, or a flame graph would add it all up. */
    strbuf_add_text(&draft->name, name.length ? "{closure:" : "{main:");
    strbuf_add_span(&draft->name, base_name(file));
    if (name.length)
        strbuf_printf(&draft->name, ":%u", draft->start_line);
    strbuf_add_char(&draft->name, '}');
}
