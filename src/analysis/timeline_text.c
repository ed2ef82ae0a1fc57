/* A timeline in a terminal: a line of letters for each thread. */
#include <inttypes.h>

#include "analysis/timeline.h"
#include "base/clock.h"
#include "base/text.h"

#define RUNS '#'
#define RUNS_A_LITTLE '+'
#define COLLECTS 'G'

static char letter_of(enum activity activity)
{
    static const char waits[WAIT_REASON_COUNT] = {
        [WAIT_LOCK] = 'l',      [WAIT_DISK] = 'd', [WAIT_NETWORK] = 'n', [WAIT_SLEEP] = '.',
        [WAIT_RUN_QUEUE] = 'q', [WAIT_PIPE] = 'p', [WAIT_CHILD] = 'c',   [WAIT_EVENT] = 'e',
        [WAIT_STOPPED] = 's',   [WAIT_GIL] = 'g',  [WAIT_GVL] = 'g',
    };
    if (activity < ACTIVITY_WAIT)
        return activity == ACTIVITY_GC ? COLLECTS : RUNS;
    return waits[activity - ACTIVITY_WAIT] ? waits[activity - ACTIVITY_WAIT] : 'w';
}

static enum style style_of(char letter)
{
    if (letter == RUNS || letter == RUNS_A_LITTLE || letter == ' ')
        return STYLE_PLAIN;
    return letter == COLLECTS ? STYLE_MARKER : letter == 'g' ? STYLE_GREW : STYLE_FAINT;
}

/* What had most of that column, with all languages together. */
static char choose_letter(const struct lanes *lanes, const struct lane_picture *picture,
                          size_t column)
{
    int64_t running = 0;
    int64_t most = 0;
    char letter = ' ';
    for (enum activity activity = 0; activity < ACTIVITY_COUNT; activity++) {
        int64_t time = picture->cells[activity] ? picture->cells[activity][column] : 0;
        if (activity < ACTIVITY_GC) {
            value_add(&running, time);
            time = running;
        }
        if (time > most) {
            most = time;
            letter = letter_of(activity);
        }
    }
    int64_t length = lanes_edge(lanes, column + 1) - lanes_edge(lanes, column);
    return letter == RUNS && most < length / 2 ? RUNS_A_LITTLE : letter;
}

static void add_strip(const struct table *table, struct span strip, bool is_styled)
{
    strbuf_add_char(table->out, '|');
    for (size_t first = 0, next = 0; first < strip.length; first = next) {
        enum style style = is_styled ? style_of(strip.data[first]) : STYLE_PLAIN;
        while (next < strip.length && (!is_styled || style_of(strip.data[next]) == style))
            next++;
        table_add_text(table, style, (struct span){strip.data + first, next - first});
    }
    strbuf_add_text(table->out, "|  ");
}

static void add_lane_name(const struct table *table, const struct lanes *lanes,
                          const struct lane *lane)
{
    const struct profile *profile = lanes->timeline.profile;
    if (lane->process && lane->process != lane->thread) {
        table_add_name(table, STYLE_PLAIN, profile_string(profile, lane->process));
        strbuf_add_text(table->out, lane->thread ? "/" : "");
    }
    table_add_name(table, STYLE_PLAIN, profile_string(profile, lane->thread));
    bool has_name = lane->process || lane->thread;
    if (lane->tid.key && !lane->tid.text)
        table_add_note(table, "%stid=%" PRId64, has_name ? " " : "", lane->tid.number);
    else if (!has_name)
        strbuf_add_text(table->out, "all threads");
}

/* "[name---]", with as much of the name as fits and is plain. */
static void draw_region(const struct badge *badge, char *first, char *last)
{
    memset(first, '-', (size_t)(last - first + 1));
    if (badge->count > 1 || first == last) {
        memset(first, '=', (size_t)(last - first + 1));
        return;
    }
    *first = '[';
    *last = ']';
    for (struct span rest = badge->name; rest.length && ++first < last;) {
        uint32_t letter = utf8_next(&rest);
        *first = letter >= ' ' && letter <= '~' && letter != '\\' ? (char)letter : '?';
    }
}

static void add_badges(const struct table *table, const struct lanes *lanes,
                       const badge_vector *badges, bool are_regions, char *strip)
{
    if (!badges->count)
        return;
    memset(strip, ' ', lanes->width);
    int64_t count = 0;
    bool is_mixed = false;
    vector_for_each(badge, badges) {
        char *first = strip + lanes_column(lanes, badge->begin);
        if (are_regions)
            draw_region(badge, first,
                        strip + lanes_column(lanes, MAX(badge->end - 1, badge->begin)));
        else
            *first = '^';
        value_add(&count, badge->count);
        is_mixed |= badge->is_mixed || !span_equal(badge->name, badges->items[0].name);
    }
    table_add_blank_value(table);
    table_add_blank_value(table);
    add_strip(table, (struct span){strip, lanes->width}, false);
    table_add_note(table, "  %s %s%s: ", format_count(count).text,
                   are_regions ? "region" : "marker", count == 1 ? "" : "s");
    table_add_name(table, STYLE_FAINT, badges->items[0].name);
    table_add_note(table, "%s", is_mixed ? " and others" : "");
    strbuf_add_char(table->out, '\n');
}

static void add_picture(const struct table *table, const struct lanes *lanes,
                        const struct lane_picture *picture)
{
    CLEANUP(freep) char *strip = xmalloc(lanes->width);
    for (size_t i = 0; i < lanes->width; i++)
        strip[i] = choose_letter(lanes, picture, i);
    table_add_value(table, picture->times.running);
    table_add_value(table, picture->times.waiting);
    add_strip(table, (struct span){strip, lanes->width}, true);
    add_lane_name(table, lanes, picture->lane);
    if (picture->deeper_regions)
        table_add_note(table, " (%zu regions lie too deep to show)", picture->deeper_regions);
    strbuf_add_char(table->out, '\n');
    for (size_t i = 0; i < LANES_REGION_ROWS; i++)
        add_badges(table, lanes, &picture->regions[i], true, strip);
    add_badges(table, lanes, &picture->instants, false, strip);
}

/* Widened to a round number, which at that length makes no difference. */
static struct short_text format_range(int64_t from, int64_t to)
{
    int64_t unit = 1;
    while (unit < SECOND && 1000 * unit <= to - from)
        unit *= 10;
    return time_range_format(
        (struct time_range){from / unit * unit, (to + unit - 1) / unit * unit});
}

static void add_legend(const struct table *table, const struct lanes *lanes)
{
    const char *separator = "";
    for (enum activity activity = 0; activity < ACTIVITY_COUNT; activity++) {
        if (!lanes->times.of[activity])
            continue;
        struct span name = activity ? activity_name(activity) : span_of("running");
        strbuf_printf(table->out, "%s%c %.*s %s", separator, letter_of(activity), (int)name.length,
                      name.data, format_duration(lanes->times.of[activity]).text);
        separator = ", ";
    }
    if (lanes->times.running)
        table_add_note(table, "; %c is running for under half of a column", RUNS_A_LITTLE);
    strbuf_add_char(table->out, '\n');
}

static void add_longest(struct table table, const struct lanes *lanes, const char *title,
                        const struct longest *longest)
{
    if (!longest->count)
        return;
    strbuf_add_char(table.out, '\n');
    table_add_text(&table, STYLE_HEADING, span_of(title));
    strbuf_add_char(table.out, '\n');
    const struct long_mark *end = longest->items + longest->count;
    for (const struct long_mark *each = longest->items; each < end; each++)
        table_fit(&table, each->mark.end - each->mark.begin);
    for (const struct long_mark *each = longest->items; each < end; each++) {
        table_add_value(&table, each->mark.end - each->mark.begin);
        strbuf_printf(table.out, "%-20s  ", format_range(each->mark.begin, each->mark.end).text);
        add_lane_name(&table, lanes, each->lane);
        if (each->mark.kind != MARK_GC) {
            strbuf_add_text(table.out, ": ");
            table_add_name(&table, STYLE_PLAIN, each->mark.name);
        }
        if (each->function) {
            strbuf_add_text(table.out, " in ");
            table_add_name(&table, STYLE_PLAIN,
                           profile_string(lanes->timeline.profile, each->function));
        }
        strbuf_add_char(table.out, '\n');
    }
}

static void add_heading(const struct table *table, const struct lanes *lanes)
{
    size_t threads = lanes->pictures.count + lanes->omitted;
    table_add_text(table, STYLE_HEADING, span_of("timeline"));
    strbuf_printf(table->out, ": %s of %s; %s %s; a column is %s\n",
                  format_range(lanes->range.from, lanes->range.to).text,
                  format_duration(lanes->timeline.duration).text,
                  format_count((int64_t)threads).text, threads == 1 ? "thread" : "threads",
                  format_duration(lanes_edge(lanes, 1) - lanes->range.from).text);
    table_add_value_heading(table, "running");
    table_add_value_heading(table, "waiting");
    strbuf_printf(table->out, "%*s", (int)lanes->width + 4, "");
    table_add_text(table, STYLE_HEADING, span_of("thread"));
    strbuf_add_char(table->out, '\n');
}

void timeline_add_text(const struct lanes *lanes, enum rendering rendering, struct strbuf *out)
{
    if (!lanes->width && !lanes->timeline.untimed) {
        strbuf_add_text(out, "timeline: no samples\n");
        return;
    }
    if (!lanes->width) {
        strbuf_add_text(out,
                        "timeline: no sample has a time. Files from \"smolder record --timeline\" "
                        "and traces have them.\n");
        return;
    }
    struct table table = {out,
                          rendering,
                          {span_of("time"), span_of("nanoseconds")},
                          .value_width = (int)strlen("running")};
    vector_for_each(picture, &lanes->pictures) {
        table_fit(&table, picture->times.running);
        table_fit(&table, picture->times.waiting);
    }
    table_fit(&table, lanes->omitted_times.running);
    table_fit(&table, lanes->omitted_times.waiting);
    table_fit(&table, lanes->exiting_times.running);
    table_fit(&table, lanes->exiting_times.waiting);
    add_heading(&table, lanes);
    vector_for_each(picture, &lanes->pictures)
        add_picture(&table, lanes, picture);
    if (lanes->omitted) {
        table_add_value(&table, lanes->omitted_times.running);
        table_add_value(&table, lanes->omitted_times.waiting);
        table_add_note(&table, "(%s more %s, which ran less)",
                       format_count((int64_t)lanes->omitted).text,
                       lanes->omitted == 1 ? "thread" : "threads");
        strbuf_add_char(out, '\n');
    }
    if (lanes->exiting_times.running || lanes->exiting_times.waiting) {
        table_add_value(&table, lanes->exiting_times.running);
        table_add_value(&table, lanes->exiting_times.waiting);
        table_add_note(&table, "(threads as they exited, when they no longer had ids)");
        strbuf_add_char(out, '\n');
    }
    add_legend(&table, lanes);
    if (lanes->timeline.untimed)
        strbuf_printf(out, "samples with no time, left out: %s\n",
                      format_count((int64_t)lanes->timeline.untimed).text);
    add_longest(table, lanes, "longest regions", &lanes->regions);
    add_longest(table, lanes, "longest waits", &lanes->waits);
    add_longest(table, lanes, "longest garbage collections", &lanes->collections);
}
