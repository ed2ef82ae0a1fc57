#include "analysis/top_ratios.h"

struct counts {
    int64_t self, total;
};

struct row_counts {
    struct counts over, under;
};

static struct row_counts *counts_of(const struct top *top, uint32_t id, size_t ratio)
{
    return &top->ratio_counts[id * top->ratios.count + ratio];
}

static void count_column(struct top *top, size_t ratio, bool is_over)
{
    const struct ratio *about = &top->ratios.items[ratio];
    CLEANUP(top_deinit) struct top other = {0};
    top_build(top->profile, is_over ? about->over : about->under, top->by, &other);
    vector_for_each(row, &other.rows) {
        struct row_counts *counts = counts_of(top, row->id, ratio);
        *(is_over ? &counts->over : &counts->under) = (struct counts){row->self, row->total};
    }
}

void top_add_ratios(struct top *top)
{
    if (!type_is_event(top->measure.type))
        return;
    top->ratios = ratios_find(top->profile);
    /* No row is without a frame. */
    top->ratio_counts =
        xcalloc(top->profile->frames.count * top->ratios.count + 1, sizeof(*top->ratio_counts));
    for (size_t i = 0; i < top->ratios.count; i++) {
        count_column(top, i, true);
        count_column(top, i, false);
    }
}

static double ratio_of_row(const struct top *top, const struct top_row *row, size_t ratio,
                           bool of_total)
{
    const struct row_counts *counts = counts_of(top, row->id, ratio);
    return ratio_of(&top->ratios.items[ratio], of_total ? counts->over.total : counts->over.self,
                    of_total ? counts->under.total : counts->under.self);
}

static double ratio_of_whole(const struct top *top, const struct ratio *ratio)
{
    return ratio_of(ratio, profile_total(top->profile, ratio->over),
                    profile_total(top->profile, ratio->under));
}

void top_ratios_add_json(const struct top *top, struct json_writer *json)
{
    if (!top->ratios.count)
        return;
    json_begin_array(json_key(json, "ratios"));
    for (size_t i = 0; i < top->ratios.count; i++) {
        const struct ratio *ratio = &top->ratios.items[i];
        json_begin_object(json);
        json_add_text(json_key(json, "name"), ratio->name);
        json_add_text(json_key(json, "heading"), ratio->heading);
        json_add_text(json_key(json, "kind"), ratio_kind_name(ratio->kind));
        json_add_string(json_key(json, "over"), measure_of(top->profile, ratio->over).type);
        json_add_string(json_key(json, "under"), measure_of(top->profile, ratio->under).type);
        ratio_add_json("value", ratio_of_whole(top, ratio), json);
        json_end_object(json);
    }
    json_end_array(json);
}

void top_ratios_add_row_json(const struct top *top, const struct top_row *row,
                             struct json_writer *json)
{
    if (!top->ratios.count)
        return;
    json_begin_array(json_key(json, "ratios"));
    for (size_t i = 0; i < top->ratios.count; i++) {
        json_begin_object(json);
        ratio_add_json("self", ratio_of_row(top, row, i, false), json);
        ratio_add_json("total", ratio_of_row(top, row, i, true), json);
        json_end_object(json);
    }
    json_end_array(json);
}

void top_ratios_add_headings(const struct top *top, const struct table *table)
{
    for (size_t i = 0; i < top->ratios.count; i++)
        table_add_share_heading(table, top->ratios.items[i].heading);
}

void top_ratios_add_cells(const struct top *top, const struct top_row *row,
                          const struct table *table)
{
    for (size_t i = 0; i < top->ratios.count; i++) {
        double value = ratio_of_row(top, row, i, top->is_by_total);
        table_add_ratio(table, STYLE_PLAIN, ratio_format(&top->ratios.items[i], value).text);
    }
}

void top_ratios_add_legend(const struct top *top, const struct table *table)
{
    for (size_t i = 0; i < top->ratios.count; i++) {
        const struct ratio *ratio = &top->ratios.items[i];
        table_add_note(table, "%s: %s over %s%s, in the row's %s; %s in the whole", ratio->heading,
                       measure_of(top->profile, ratio->over).type.data,
                       ratio->kind == RATIO_PER_THOUSAND ? "1,000 " : "",
                       measure_of(top->profile, ratio->under).type.data,
                       top->is_by_total ? "total" : "self",
                       ratio_format(ratio, ratio_of_whole(top, ratio)).text);
        strbuf_add_char(table->out, '\n');
    }
}
