#include "cli/doctor/findings.h"

#include "analysis/table.h"
#include "base/json_writer.h"
#include "base/text.h"

enum {
    VERDICT_COLUMNS = 9,
    INDENT = VERDICT_COLUMNS + 15,
    TEXT_COLUMNS = 100 - INDENT,
};

static const struct {
    const char *name;
    enum style style;
} verdicts[] = {
    [VERDICT_OK] = {"ok", STYLE_FAINT},
    [VERDICT_WARNING] = {"warning", STYLE_MARKER},
    [VERDICT_FAILED] = {"failed", STYLE_GREW},
};

void findings_deinit(struct findings *findings)
{
    vector_for_each(finding, &findings->list) {
        strbuf_deinit(&finding->summary);
        vector_for_each(fix, &finding->fixes)
            free(fix->command);
        vector_deinit(&finding->fixes);
    }
    vector_deinit(&findings->list);
}

PRINTF_LIKE(2, 0)
static void add_sentence(struct strbuf *summary, const char *format, va_list arguments)
{
    if (summary->length)
        strbuf_add_char(summary, ' ');
    strbuf_vprintf(summary, format, arguments);
    /* A message that it quotes may be a question. */
    if (span_ends_with(strbuf_span(summary), "?."))
        strbuf_set_length(summary, summary->length - 1);
}

struct finding *findings_add(struct findings *findings, const char *check, enum verdict verdict,
                             const char *format, ...)
{
    struct finding finding = {check, verdict};
    va_list arguments;
    va_start(arguments, format);
    add_sentence(&finding.summary, format, arguments);
    va_end(arguments);
    vector_push(&findings->list, finding);
    return &vector_last(&findings->list);
}

void finding_explain(struct finding *finding, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_sentence(&finding->summary, format, arguments);
    va_end(arguments);
}

void finding_add_fix(struct finding *finding, const char *note, const char *command, ...)
{
    CLEANUP(strbuf_deinit) struct strbuf text = {0};
    va_list arguments;
    va_start(arguments, command);
    strbuf_vprintf(&text, command, arguments);
    va_end(arguments);
    vector_for_each(fix, &finding->fixes) {
        if (fix->command && span_is(strbuf_span(&text), fix->command))
            return;
    }
    vector_push(&finding->fixes, (struct fix){strbuf_detach(&text), note});
}

void finding_add_advice(struct finding *finding, const char *note)
{
    vector_push(&finding->fixes, (struct fix){NULL, note});
}

static void pad(struct strbuf *out, size_t columns)
{
    strbuf_printf(out, "%*s", (int)columns, "");
}

/* The first line has been indented already. */
static void add_paragraph(struct strbuf *out, struct span text)
{
    CLEANUP(strbuf_deinit) struct strbuf printable = {0};
    text_add_printable(&printable, text);
    size_t used = 0;
    for (struct span word, rest = strbuf_span(&printable); span_split(&rest, ' ', &word);) {
        if (used && used + 1 + word.length > TEXT_COLUMNS) {
            strbuf_add_char(out, '\n');
            pad(out, INDENT);
            used = 0;
        }
        pad(out, used > 0);
        strbuf_add_span(out, word);
        used += (used > 0) + word.length;
    }
    strbuf_add_char(out, '\n');
}

/* A command has a line to itself and is never broken, so that it can be copied. */
static void add_fix_text(const struct table *table, const struct fix *fix)
{
    CLEANUP(freep) char *note = xasprintf("%s%c", fix->note, fix->command ? ':' : '.');
    pad(table->out, INDENT);
    add_paragraph(table->out, span_of(note));
    if (!fix->command)
        return;
    pad(table->out, INDENT + 4);
    table_add_text(table, STYLE_HEADING, span_of(fix->command));
    strbuf_add_char(table->out, '\n');
}

void findings_write_text(const struct findings *findings, bool coloured, struct strbuf *out)
{
    struct table table = {out, coloured ? RENDER_COLOURED_TEXT : RENDER_TEXT};
    vector_for_each(finding, &findings->list) {
        const char *verdict = verdicts[finding->verdict].name;
        table_add_text(&table, verdicts[finding->verdict].style, span_of(verdict));
        pad(out, VERDICT_COLUMNS - strlen(verdict));
        strbuf_printf(out, "%-*s", INDENT - VERDICT_COLUMNS, finding->check);
        add_paragraph(out, strbuf_span(&finding->summary));
        vector_for_each(fix, &finding->fixes)
            add_fix_text(&table, fix);
    }
}

static void add_text_or_null(struct json_writer *json, const char *text)
{
    if (text)
        json_add_text(json, text);
    else
        json_add_raw(json, span_of("null"));
}

void findings_write_json(const struct findings *findings, struct strbuf *out)
{
    struct json_writer json = {out};
    json_begin_object(&json);
    add_text_or_null(json_key(&json, "sampler"), findings->sampler);
    json_begin_array(json_key(&json, "checks"));
    vector_for_each(finding, &findings->list) {
        json_begin_object(&json);
        json_add_text(json_key(&json, "name"), finding->check);
        json_add_text(json_key(&json, "status"), verdicts[finding->verdict].name);
        json_add_string(json_key(&json, "summary"), strbuf_span(&finding->summary));
        json_begin_array(json_key(&json, "fixes"));
        vector_for_each(fix, &finding->fixes) {
            json_begin_object(&json);
            json_add_text(json_key(&json, "note"), fix->note);
            add_text_or_null(json_key(&json, "command"), fix->command);
            json_end_object(&json);
        }
        json_end_array(&json);
        json_end_object(&json);
    }
    json_end_array(&json);
    json_end_object(&json);
    strbuf_add_char(out, '\n');
}
