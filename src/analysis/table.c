#include "analysis/table.h"

#include <math.h>

#include "base/text.h"
#include "profile/short_name.h"

#define SHARE_WIDTH 7
#define LEAST_VALUE_WIDTH 5

static int width_of(const char *text)
{
    int width = 0;
    for (struct span rest = span_of(text); rest.length; width++)
        utf8_next(&rest);
    return width;
}

void table_fit(struct table *table, int64_t value)
{
    int width = width_of(measure_format(&table->measure, value).text);
    table->value_width = MAX(table->value_width, width);
}

void table_add_text(const struct table *table, enum style style, struct span text)
{
    static const char *const codes[] = {
        [STYLE_HEADING] = "1", [STYLE_FAINT] = "2", [STYLE_KERNEL] = "33",
        [STYLE_MARKER] = "35", [STYLE_GREW] = "31", [STYLE_SHRANK] = "36"};
    bool styled = table->rendering == RENDER_COLOURED_TEXT && style != STYLE_PLAIN;
    if (styled)
        strbuf_printf(table->out, "\033[%sm", codes[style]);
    text_add_printable(table->out, text);
    if (styled)
        strbuf_add_text(table->out, "\033[0m");
}

void table_add_name(const struct table *table, enum style style, struct span name)
{
    CLEANUP(strbuf_deinit) struct strbuf shortened = {0};
    if (table->rendering == RENDER_SHORT_TEXT) {
        name_add_short(&shortened, name);
        name = strbuf_span(&shortened);
    }
    table_add_text(table, style, name);
}

void table_add_note(const struct table *table, const char *format, ...)
{
    CLEANUP(strbuf_deinit) struct strbuf text = {0};
    va_list arguments;
    va_start(arguments, format);
    strbuf_vprintf(&text, format, arguments);
    va_end(arguments);
    table_add_text(table, STYLE_FAINT, strbuf_span(&text));
}

void table_add_waits(const struct table *table, const char *before, const struct wait_totals *waits,
                     size_t most)
{
    CLEANUP(strbuf_deinit) struct strbuf text = {0};
    if (waits)
        wait_totals_add_text(waits, &table->measure, most, &text);
    if (text.length)
        table_add_note(table, "%s(waiting: %s)", before, text.data);
}

static void add_cell(const struct table *table, enum style style, const char *text, int width)
{
    int padding = width - width_of(text);
    strbuf_printf(table->out, "%*s", MAX(padding, 0), "");
    table_add_text(table, style, span_of(text));
    strbuf_add_text(table->out, "  ");
}

void table_add_title(const struct table *table)
{
    const struct measure *measure = &table->measure;
    table_add_text(table, STYLE_HEADING, measure->type);
    struct short_text total = measure_format(measure, table->total);
    strbuf_printf(table->out, ": %s ", total.text);
    if (!strchr(total.text, ' ') && measure->unit.length && !span_is(measure->unit, "count") &&
        !span_is(measure->unit, "none")) {
        table_add_text(table, STYLE_PLAIN, measure->unit);
        strbuf_add_char(table->out, ' ');
    }
    strbuf_add_text(table->out, "in total");
}

void table_add_value_heading(const struct table *table, const char *heading)
{
    add_cell(table, STYLE_HEADING, heading, MAX(table->value_width, LEAST_VALUE_WIDTH));
}

void table_add_value(const struct table *table, int64_t value)
{
    add_cell(table, value ? STYLE_PLAIN : STYLE_FAINT, measure_format(&table->measure, value).text,
             MAX(table->value_width, LEAST_VALUE_WIDTH));
}

void table_add_share_heading(const struct table *table, const char *heading)
{
    add_cell(table, STYLE_HEADING, heading, SHARE_WIDTH);
}

void table_add_share(const struct table *table, int64_t value)
{
    table_add_ratio(table, value ? STYLE_PLAIN : STYLE_FAINT,
                    share_format(value, table->total).text);
}

void table_add_ratio(const struct table *table, enum style style, const char *text)
{
    add_cell(table, style, text, SHARE_WIDTH);
}

void table_add_blank_value(const struct table *table)
{
    add_cell(table, STYLE_PLAIN, "", MAX(table->value_width, LEAST_VALUE_WIDTH));
}

void table_add_blank_share(const struct table *table)
{
    table_add_ratio(table, STYLE_PLAIN, "");
}

void table_add_value_text(const struct table *table, enum style style, const char *text)
{
    add_cell(table, style, text, MAX(table->value_width, LEAST_VALUE_WIDTH));
}

enum style style_of_kind(enum frame_kind kind)
{
    return kind == FRAME_KERNEL ? STYLE_KERNEL : kind == FRAME_MARKER ? STYLE_MARKER : STYLE_PLAIN;
}

double share_of(int64_t value, int64_t total)
{
    return total ? (double)value / (double)value_magnitude(total) : NAN;
}

struct short_text share_format(int64_t value, int64_t total)
{
    if (!total)
        return (struct short_text){"-"};
    double percent = 100 * share_of(value, total);
    if (percent > 0 && percent < 0.05)
        return (struct short_text){"<0.1%"};
    if (percent >= 99.95 && percent < 100)
        return (struct short_text){">99.9%"};
    struct short_text share;
    snprintf(share.text, sizeof(share.text), "%.1f%%", percent);
    return share;
}

void ratio_add_json(const char *key, double ratio, struct json_writer *json)
{
    struct short_text number = {"null"};
    if (isfinite(ratio))
        snprintf(number.text, sizeof(number.text), "%.6g", ratio);
    json_add_raw(json_key(json, key), span_of(number.text));
}
