#include "analysis/changes.h"

#include <math.h>

struct change_table change_table_init(const struct comparison *comparison,
                                      const struct noise *noise, enum rendering rendering,
                                      struct strbuf *out)
{
    struct table table = {out, rendering, comparison->measure, .value_width = strlen("change")};
    return (struct change_table){table, comparison, noise};
}

void change_table_fit(struct change_table *changes, struct pair part)
{
    for (enum side side = 0; side < SIDE_COUNT; side++)
        table_fit(&changes->table, comparison_value(changes->comparison, part.of[side]));
    /* A plus is as wide as a minus. */
    table_fit(&changes->table, comparison_value(changes->comparison, -fabs(pair_growth(part))));
}

void change_table_add_title(const struct change_table *changes)
{
    CLEANUP(strbuf_deinit) struct strbuf title = {0};
    comparison_describe(changes->comparison, &title);
    table_add_text(&changes->table, STYLE_HEADING, strbuf_span(&title));
    strbuf_add_char(changes->table.out, '\n');
}

void change_table_add_headings(const struct change_table *changes, const char *first)
{
    table_add_value_heading(&changes->table, first);
    table_add_value_heading(&changes->table, "new");
    table_add_value_heading(&changes->table, "change");
    table_add_share_heading(&changes->table, "of all");
}

void change_table_add(struct change_table *changes, struct pair part)
{
    const struct comparison *comparison = changes->comparison;
    for (enum side side = 0; side < SIDE_COUNT; side++)
        table_add_value(&changes->table, comparison_value(comparison, part.of[side]));
    double growth = pair_growth(part);
    bool is_noise = noise_explains(changes->noise, part);
    bool marked = is_noise && comparison_value(comparison, growth);
    changes->has_noise |= marked;
    enum style style = is_noise ? STYLE_FAINT : growth > 0 ? STYLE_GREW : STYLE_SHRANK;
    struct short_text share;
    snprintf(share.text, sizeof(share.text), "%s%.46s", marked ? "~" : "",
             format_change_share(growth, comparison->total[0].of[SIDE_BASE]).text);
    table_add_value_text(&changes->table, style, comparison_format_change(comparison, growth).text);
    table_add_ratio(&changes->table, style, share.text);
}

void change_table_add_function(const struct change_table *changes, uint32_t frame)
{
    const struct profile *profile = &changes->comparison->profile;
    table_add_name(&changes->table, style_of_kind(profile_frame(profile, frame)->kind),
                   profile_string(profile, profile_frame(profile, frame)->name));
}

void change_table_add_waits(const struct change_table *changes, const char *before,
                            const struct wait_totals *waits, size_t most)
{
    enum wait_reason order[WAIT_REASON_COUNT];
    size_t count = waits ? wait_totals_rank(waits, order) : 0;
    CLEANUP(strbuf_deinit) struct strbuf text = {0};
    for (size_t i = 0; i < MIN(count, most); i++) {
        int64_t change = waits->of[order[i]];
        strbuf_add_text(&text, i ? ", " : "");
        strbuf_add_span(&text, wait_reason_name(order[i]));
        strbuf_printf(&text, " %s%s", change > 0 ? "+" : "",
                      measure_format(&changes->table.measure, change).text);
    }
    if (count > most)
        strbuf_printf(&text, " and %zu more", count - most);
    if (count)
        table_add_note(&changes->table, "%s(waiting: %s)", before, text.data);
}

void change_table_add_notes(const struct change_table *changes)
{
    if (changes->has_noise) {
        table_add_note(&changes->table, "~ marks a change that noise could explain");
        strbuf_add_char(changes->table.out, '\n');
    }
    vector_for_each(note, &changes->comparison->notes) {
        table_add_note(&changes->table, "note: %s",
                       profile_text(&changes->comparison->profile, *note));
        strbuf_add_char(changes->table.out, '\n');
    }
}
