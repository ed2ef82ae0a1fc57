#include "analysis/subject.h"

#include "analysis/top.h"
#include "profile/function_name.h"
#include "profile/short_name.h"

struct error *subject_check(const struct analysis_request *request)
{
    if (!request->function || !*request->function)
        return error_create(ERROR_USAGE, "name a function, as in --function main");
    return NULL;
}

struct error *subject_find(const struct analysis_request *request, const struct profile *profile,
                           size_t column, struct subject *subject)
{
    TRY(subject_check(request));
    uint32_t name;
    TRY(function_find(profile, column, span_of(request->function), NAME_OR_PART, &name));
    *subject = (struct subject){request->function, name, profile_string(profile, name)};
    CLEANUP(top_deinit) struct top top = {0};
    top_build(profile, column, TOP_BY_FUNCTION, &top);
    vector_for_each(row, &top.rows) {
        if (profile_frame(profile, row->frame)->name == name) {
            subject->self = row->self;
            subject->total = row->total;
            subject->waits = row->waits ? *row->waits : (struct wait_totals){0};
        }
    }
    return NULL;
}

static bool is_exact(const struct subject *subject)
{
    return name_is(subject->name, span_of(subject->asked)) ||
           name_has_handle(subject->name, span_of(subject->asked));
}

void subject_add_text(const struct subject *subject, const struct table *table)
{
    table_add_title(table);
    strbuf_add_char(table->out, '\n');
    table_add_name(table, STYLE_HEADING, subject->name);
    if (!is_exact(subject))
        table_add_note(table, " (the only match for \"%s\")", subject->asked);
    strbuf_printf(table->out, ": total %s (%s), self %s (%s)",
                  measure_format(&table->measure, subject->total).text,
                  share_format(subject->total, table->total).text,
                  measure_format(&table->measure, subject->self).text,
                  share_format(subject->self, table->total).text);
    table_add_waits(table, " ", &subject->waits, WAIT_REASON_COUNT);
    strbuf_add_char(table->out, '\n');
}

void subject_add_json(const struct subject *subject, const struct measure *measure, int64_t total,
                      struct json_writer *json)
{
    measure_add_json_header(measure, total, json);
    json_begin_object(json_key(json, "function"));
    json_add_string(json_key(json, "name"), subject->name);
    json_add_bool(json_key(json, "exact"), is_exact(subject));
    measure_add_json(measure, "self", subject->self, json);
    measure_add_json(measure, "total", subject->total, json);
    wait_totals_add_json(&subject->waits, measure, json);
    json_end_object(json);
}
