#include "formats/timed_writer.h"

#include <inttypes.h>

#include "base/units.h"

void timed_writer_deinit(struct timed_writer *writer)
{
    timeline_deinit(&writer->timeline);
    vector_deinit(&writer->ids);
    map_deinit(&writer->taken);
    vector_deinit(&writer->marks);
}

int64_t timed_writer_make_id(struct timed_writer *writer)
{
    while (map_find(&writer->taken, (uint64_t)++writer->last_made_up))
        continue;
    return writer->last_made_up;
}

static bool is_number(struct label id)
{
    return id.key && !id.text;
}

static bool share_a_process(const struct lane *a, const struct lane *b)
{
    return memcmp(&a->pid, &b->pid, sizeof(a->pid)) == 0 &&
           (a->pid.key || a->process == b->process);
}

static void number_lanes(struct timed_writer *writer)
{
    writer->last_made_up = FIRST_MADE_UP_ID;
    vector_for_each(lane, &writer->timeline.lanes) {
        map_put(&writer->taken, (uint64_t)lane->pid.number);
        map_put(&writer->taken, (uint64_t)lane->tid.number);
    }
    vector_for_each(lane, &writer->timeline.lanes) {
        struct lane_ids ids = {lane->pid.number, lane->tid.number};
        if (!is_number(lane->pid))
            ids.pid = writer->ids.count && share_a_process(lane, lane - 1)
                          ? vector_last(&writer->ids).pid
                          : timed_writer_make_id(writer);
        if (!is_number(lane->tid))
            ids.tid = timed_writer_make_id(writer);
        vector_push(&writer->ids, ids);
    }
}

struct error *timed_writer_init(struct timed_writer *writer, const struct profile *profile,
                                const struct write_options *options, struct strbuf *out)
{
    *writer = (struct timed_writer){profile, .json = {out}, .start = out->length};
    TRY(profile_find_type(profile, options->type, &writer->column));
    timeline_build_whole(profile, writer->column, &writer->timeline);
    number_lanes(writer);
    return NULL;
}

struct error *timed_writer_mark(struct timed_writer *writer, const struct lane *lane)
{
    if (timeline_marks(&writer->timeline, lane, &writer->marks))
        return NULL;
    return error_create(
        ERROR_TOO_LARGE,
        "a thread has more than the limit of %s regions; choose a part with --during",
        format_count(MOST_REGIONS).text);
}

struct error *timed_writer_check_size(const struct timed_writer *writer)
{
    if (writer->json.out->length - writer->start <= MAX_WRITTEN_SIZE)
        return NULL;
    return error_create(ERROR_TOO_LARGE,
                        "the file would be over the limit of %s; choose a part with --during or "
                        "--where",
                        format_size(MAX_WRITTEN_SIZE).text);
}

void timed_writer_add_thread_name(struct timed_writer *writer, const struct lane *lane,
                                  const char *suffix)
{
    CLEANUP(strbuf_deinit) struct strbuf name = {0};
    if (lane->thread || lane->tid.text)
        strbuf_add_span(
            &name, profile_string(writer->profile, lane->thread ? lane->thread : lane->tid.text));
    else if (lane->tid.key)
        strbuf_printf(&name, "%" PRId64, lane->tid.number);
    else
        strbuf_add_text(&name, "all threads");
    strbuf_add_text(&name, suffix);
    json_add_string(&writer->json, strbuf_span(&name));
}

void mark_add_title(const struct mark *mark, struct strbuf *out)
{
    strbuf_add_text(out, mark->kind == MARK_WAIT ? "Wait: " : "");
    strbuf_add_span(out, mark->name);
}

void json_add_scaled(struct json_writer *json, int64_t value, int decimals)
{
    char text[48];
    char *end = text + sizeof(text);
    char *at = end;
    uint64_t rest = value_magnitude(value);
    for (int place = 0; place < decimals; place++, rest /= 10) {
        if (at < end || rest % 10)
            *--at = (char)('0' + rest % 10);
    }
    if (at < end)
        *--at = '.';
    do {
        *--at = (char)('0' + rest % 10);
        rest /= 10;
    } while (rest);
    if (value < 0)
        *--at = '-';
    json_add_raw(json, (struct span){at, (size_t)(end - at)});
}
