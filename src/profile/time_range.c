#include "profile/time_range.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "profile/merge.h"
#include "profile/timeline.h"

static struct error *read_end(struct span text, int64_t *time)
{
    CLEANUP(freep) char *copy = xasprintf("%.*s", (int)text.length, text.data);
    return text.length ? parse_duration(copy, time) : NULL;
}

static bool lacks_unit(struct span text)
{
    return text.length && isdigit((unsigned char)text.data[text.length - 1]);
}

/* Whether it may be meant for a number before it that has none, as in 1..2m. */
static bool has_other_unit_than_seconds(struct span text)
{
    if (!text.length || lacks_unit(text))
        return false;
    return !span_ends_with(text, "s") || !lacks_unit((struct span){text.data, text.length - 1});
}

struct error *time_range_parse(const char *text, struct time_range *range)
{
    *range = WHOLE_TIME;
    if (!text || !*text)
        return NULL;
    const char *dots = strstr(text, "..");
    /* A third dot could be a decimal point. */
    if (!dots || dots[2] == '.')
        return error_create(ERROR_USAGE,
                            "\"%s\" is not a range from the profile's start, such as 1.5s..2s, "
                            "..300ms or 1m..",
                            text);
    struct span from = text_trim((struct span){text, (size_t)(dots - text)});
    struct span to = text_trim(span_of(dots + 2));
    TRY(read_end(from, &range->from));
    TRY(read_end(to, &range->to));
    if (range->from && lacks_unit(from) && has_other_unit_than_seconds(to))
        return error_create(ERROR_USAGE,
                            "give both ends of \"%s\" a unit, as in 100ms..200ms; a bare number is "
                            "seconds",
                            text);
    if (range->from >= range->to)
        return error_create(ERROR_USAGE, "the range \"%s\" must end after it begins", text);
    return NULL;
}

static void add_seconds(struct strbuf *out, int64_t time)
{
    strbuf_printf(out, "%" PRId64 ".%09" PRId64, time / SECOND, time % SECOND);
    size_t length = out->length;
    while (out->data[length - 1] == '0')
        length--;
    strbuf_set_length(out, length - (out->data[length - 1] == '.'));
    strbuf_add_char(out, 's');
}

struct short_text time_range_format(struct time_range range)
{
    CLEANUP(strbuf_deinit) struct strbuf text = {0};
    add_seconds(&text, range.from);
    strbuf_add_text(&text, "..");
    if (range.to != INT64_MAX)
        add_seconds(&text, range.to);
    struct short_text result;
    snprintf(result.text, sizeof(result.text), "%s", strbuf_text(&text));
    return result;
}

static void copy_part(struct profile_copier *copier, const struct stretch *stretch,
                      struct time_range range)
{
    const struct profile *from = copier->from;
    const int64_t *values = profile_values(from, stretch->sample);
    struct sample sample = from->samples.items[stretch->sample];
    if (stretch->begin < range.from || stretch->end > range.to) {
        sample.time = from->start;
        value_add(&sample.time, MIN(stretch->end, range.to));
    }
    int64_t *sums = NULL;
    for (size_t i = 0; i < from->types.count; i++) {
        int64_t part = stretch_part(stretch, values[i], range.from, range.to);
        if (!part)
            continue;
        if (!sums)
            sums = profile_add_sample(copier->into, profile_copy_sample(copier, sample));
        value_add(&sums[i], part);
    }
}

struct error *time_range_cut(struct time_range range, const struct profile *from,
                             struct profile *into)
{
    if (from->samples.count && !profile_has_times(from))
        return error_create(ERROR_USAGE,
                            "the profile's samples have no times; files from \"smolder record "
                            "--timeline\" and traces have them, and a server keeps none");
    CLEANUP(timeline_deinit) struct timeline timeline = {0};
    timeline_build(from, &timeline);
    CLEANUP(profile_copier_deinit) struct profile_copier copier = profile_copier_init(into, from);
    profile_copy_header(&copier);
    value_add(&into->start, range.from);
    into->duration = MAX(MIN(range.to, timeline.duration) - range.from, 0);
    vector_for_each(stretch, &timeline.stretches) {
        if (stretch->end >= range.from && stretch->begin < range.to)
            copy_part(&copier, stretch, range);
    }
    return NULL;
}
