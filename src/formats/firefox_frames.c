#include "formats/firefox_frames.h"

#include <ctype.h>
#include <inttypes.h>
#include <limits.h>

#include "formats/reader.h"

/* Of a GNU build id, in hex. Other systems put other things in `codeId`. */
#define BUILD_ID_LENGTH 40

static struct span base_name(struct span path)
{
    size_t start = path.length;
    while (start && path.length - start < NAME_MAX && path.data[start - 1] != '/' &&
           path.data[start - 1] != '\\')
        start--;
    return (struct span){path.data + start, path.length - start};
}

/* JavaScript wrote these, so those of a kernel are rounded and over INT64_MAX. */
static uint64_t address_at(struct json_reader *json, size_t position)
{
    double address = position ? json_read_double(json_at(json, position)) : 0;
    return address >= 0x1p64 ? UINT64_MAX : (uint64_t)MAX(address, 0);
}

void firefox_libraries_read(struct json_reader *json, struct profile *profile,
                            firefox_libraries *libraries)
{
    for (json_enter_array(json); json_next_item(json);) {
        struct {
            size_t path, name, code_id, start, end, offset;
        } at = {0};
        JSON_LOCATE(json, {"path", &at.path}, {"name", &at.name}, {"codeId", &at.code_id},
                    {"start", &at.start}, {"end", &at.end}, {"offset", &at.offset});
        size_t next = json->at;
        struct firefox_library library = {0};
        library.path = profile_add_string(profile, json_string_at(json, at.path));
        if (!library.path)
            library.path = profile_add_string(profile, json_string_at(json, at.name));
        library.base_name =
            profile_add_string(profile, base_name(profile_string(profile, library.path)));
        struct span code_id = json_string_at(json, at.code_id);
        if (code_id.length == BUILD_ID_LENGTH)
            library.build_id = profile_add_string(profile, code_id);
        library.start = address_at(json, at.start);
        library.end = address_at(json, at.end);
        library.offset = address_at(json, at.offset);
        vector_push(libraries, library);
        json_seek(json, next);
    }
}

static int compare_libraries(const void *left, const void *right)
{
    return COMPARE(((const struct firefox_library *)left)->start,
                   ((const struct firefox_library *)right)->start);
}

void firefox_libraries_sort(firefox_libraries *libraries)
{
    vector_sort(libraries, compare_libraries);
}

static int compare_address(const void *key, const void *item)
{
    uint64_t address = *(const uint64_t *)key;
    const struct firefox_library *library = item;
    return address < library->start ? -1 : address >= library->end;
}

bool firefox_parse_address(struct span name, uint64_t *address)
{
    char digits[sizeof("0123456789abcdef")] = {0};
    if (!span_starts_with(name, "0x") || name.length == 2 || name.length - 2 >= sizeof(digits))
        return false;
    memcpy(digits, name.data + 2, name.length - 2);
    *address = strtoull(digits, NULL, 16);
    return strspn(digits, "0123456789abcdefABCDEF") == name.length - 2;
}

void firefox_frame_set_library(struct profile *profile, const struct firefox_library *library,
                               struct frame *frame)
{
    struct span name = profile_string(profile, library->base_name);
    bool is_kernel = span_starts_with(name, "[kernel") || span_starts_with(name, "vmlinux");
    frame->module = library->path;
    frame->build_id = library->build_id;
    frame->kind = is_kernel ? FRAME_KERNEL : FRAME_NATIVE;
}

void firefox_frame_name_by_offset(struct profile *profile, const struct firefox_library *library,
                                  uint64_t offset, struct frame *frame)
{
    CLEANUP(strbuf_deinit) struct strbuf name = {0};
    strbuf_add_span(&name, profile_string(profile, library->base_name));
    strbuf_printf(&name, "+0x%" PRIx64, offset);
    frame->name = profile_add_string(profile, strbuf_span(&name));
}

/* Cuts `before`, some digits and `after` off the end of `text`, if it ends so. */
static bool cut_number(struct span *text, const char *before, const char *after, uint32_t *number)
{
    if (!span_ends_with(*text, after))
        return false;
    size_t end = text->length - strlen(after);
    size_t start = end;
    while (start && end - start < 9 && isdigit((unsigned char)text->data[start - 1]))
        start--;
    if (start == end || !span_ends_with((struct span){text->data, start}, before))
        return false;
    *number = 0;
    for (size_t i = start; i < end; i++)
        *number = *number * 10 + (uint32_t)(text->data[i] - '0');
    text->length = start - strlen(before);
    return true;
}

/* Cuts the last `separator`, and the `tail` that follows it, off `text`. */
static bool cut_last(struct span *text, const char *separator, struct span *tail)
{
    for (struct span head = *text; head.length; head.length--) {
        if (span_ends_with(head, separator)) {
            *tail = (struct span){text->data + head.length, text->length - head.length};
            text->length = head.length - strlen(separator);
            return true;
        }
    }
    return false;
}

/* Cuts ":LINE" or ":LINE:COLUMN" off the end. */
static bool cut_line(struct span *text, uint32_t *line)
{
    if (!cut_number(text, ":", "", line))
        return false;
    cut_number(text, ":", "", line);
    return true;
}

/* "name (in library)", and then perhaps " + 12" or " (file:line)". */
static bool parse_native(struct profile *profile, struct span text, struct frame *frame)
{
    struct span rest;
    if (!cut_last(&text, " (in ", &rest) || !text.length || !memchr(rest.data, ')', rest.length))
        return false;
    struct span library = {0};
    span_split(&rest, ')', &library);
    frame->name = profile_add_string(profile, text);
    frame->module = profile_add_string(profile, library);
    frame->kind = FRAME_NATIVE;
    if (span_starts_with(rest, " (") && cut_number(&rest, ":", ")", &frame->line))
        frame->file = profile_add_string(profile, (struct span){rest.data + 2, rest.length - 2});
    return true;
}

static void parse_script(struct profile *profile, struct span text, struct frame *frame)
{
    uint32_t source;
    cut_number(&text, "[", "]", &source);
    struct span name = text;
    struct span url = text;
    if (span_ends_with(text, ")") && cut_last(&name, " (", &url))
        url.length--;
    if (!cut_line(&url, &frame->start_line))
        return;
    frame->name = profile_add_string(profile, name.length ? name : text);
    frame->file = profile_add_string(profile, url);
}

struct frame firefox_frame_parse(struct profile *profile, const firefox_libraries *libraries,
                                 uint32_t location)
{
    struct span text = profile_string(profile, location);
    struct frame frame = {.name = location};
    uint64_t address;
    if (firefox_parse_address(text, &address)) {
        const struct firefox_library *library = NULL;
        if (libraries->count)
            library = bsearch(&address, libraries->items, libraries->count, sizeof(*library),
                              compare_address);
        if (library) {
            firefox_frame_set_library(profile, library, &frame);
            firefox_frame_name_by_offset(profile, library,
                                         address - library->start + library->offset, &frame);
        }
    } else if (!parse_native(profile, text, &frame)) {
        parse_script(profile, text, &frame);
    }
    return frame;
}
