#include "analysis/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "base/alloc.h"
#include "base/text.h"
#include "profile/short_name.h"

/*
 * PCRE2's own limit starts afresh at each place in each text, so we count the work over a pattern's
 * whole life: a step for each item tried and each byte passed. It may take a fraction of a second's
 * worth, and then far more for each byte than a sane expression does.
 */
#define FIRST_STEPS 20000000
#define STEPS_PER_BYTE 64
#define HEAP_LIMIT_KIB 16384
/* With a callout before each item, a longer one may not fit PCRE2's compiled form. */
#define SOURCE_LIMIT 4096

struct pattern {
    char *source;
    bool is_for_names;
    pcre2_code *code;
    pcre2_match_data *data;
    pcre2_match_context *context;
    int64_t steps_left;
    size_t position; /* at the last step */
};

static int count_step(pcre2_callout_block *step, void *opaque)
{
    struct pattern *pattern = opaque;
    pattern->steps_left -= 1 + llabs((int64_t)step->current_position - (int64_t)pattern->position);
    pattern->position = step->current_position;
    return pattern->steps_left < 0 ? PCRE2_ERROR_MATCHLIMIT : 0;
}

struct reason {
    char text[256];
};

static struct reason reason_for(int code)
{
    struct reason reason;
    pcre2_get_error_message(code, (PCRE2_UCHAR *)reason.text, sizeof(reason.text));
    return reason;
}

struct error *pattern_create(struct span source, enum pattern_extent extent,
                             struct pattern **pattern)
{
    if (source.length > SOURCE_LIMIT)
        return error_create(ERROR_USAGE, "a regular expression is over the limit of %d bytes",
                            SOURCE_LIMIT);
    CLEANUP(freep) char *text = xmemdup(source.data, source.length);
    uint32_t options = PCRE2_UTF | PCRE2_DOTALL | PCRE2_NEVER_BACKSLASH_C | PCRE2_AUTO_CALLOUT;
    if (extent == PATTERN_WHOLE)
        options |= PCRE2_ANCHORED | PCRE2_ENDANCHORED;
    if (extent == PATTERN_NAME && name_read_handle(source, &(uint32_t){0}))
        options = PCRE2_UTF | PCRE2_LITERAL | PCRE2_AUTO_CALLOUT;
    int fault;
    size_t offset;
    pcre2_code *code =
        pcre2_compile((PCRE2_SPTR)text, source.length, options, &fault, &offset, NULL);
    if (!code)
        return error_create(ERROR_USAGE, "\"%s\" is not a regular expression: %s at offset %zu",
                            text, reason_for(fault).text, offset);
    struct pattern *made = xmalloc(sizeof(*made));
    *made = (struct pattern){MOVE(text),
                             extent == PATTERN_NAME,
                             code,
                             allocated(pcre2_match_data_create(1, NULL)),
                             allocated(pcre2_match_context_create(NULL)),
                             FIRST_STEPS};
    pcre2_set_callout(made->context, count_step, made);
    pcre2_set_heap_limit(made->context, HEAP_LIMIT_KIB);
    *pattern = made;
    return NULL;
}

void pattern_destroy(struct pattern *pattern)
{
    if (!pattern)
        return;
    pcre2_match_context_free(pattern->context);
    pcre2_match_data_free(pattern->data);
    pcre2_code_free(pattern->code);
    free(pattern->source);
    free(pattern);
}

static int try_match(struct pattern *pattern, struct span text)
{
    pattern->steps_left += STEPS_PER_BYTE * ((int64_t)text.length + 1);
    pattern->position = 0;
    return pcre2_match(pattern->code, (PCRE2_SPTR)(text.data ? text.data : ""), text.length, 0, 0,
                       pattern->data, pattern->context);
}

static bool spells_out(const char *source, struct span name)
{
    if (span_is(name, source))
        return true;
    for (const char *at = source; name.length > LONGEST_PLAIN_NAME && (at = strchr(at, '@'));
         at++) {
        if (name_has_handle(name, (struct span){at, strnlen(at, HANDLE_LENGTH)}))
            return true;
    }
    return false;
}

struct error *pattern_match(struct pattern *pattern, struct span text, bool *matches)
{
    if (pattern->is_for_names && spells_out(pattern->source, text)) {
        *matches = true;
        return NULL;
    }
    int result = try_match(pattern, text);
    /* PCRE2's own mode for invalid text would let a part of it pass for the whole. */
    if (result <= PCRE2_ERROR_UTF8_ERR1 && result >= PCRE2_ERROR_UTF8_ERR21) {
        CLEANUP(strbuf_deinit) struct strbuf repaired = {0};
        utf8_add_repaired(&repaired, text);
        result = try_match(pattern, strbuf_span(&repaired));
    }
    if (result < 0 && result != PCRE2_ERROR_NOMATCH)
        return error_create(ERROR_USAGE, "the regular expression \"%s\" takes too much work (%s)",
                            pattern->source, reason_for(result).text);
    *matches = result >= 0;
    return NULL;
}
