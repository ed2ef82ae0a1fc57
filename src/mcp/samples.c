#include "mcp/samples.h"

#include "profile/function_name.h"
#include "profile/short_name.h"

/* Of a name, in an expression. An expression may be 4 KiB. */
#define QUOTED_BYTES 1500

void samples_deinit(struct samples *samples)
{
    profile_deinit(&samples->storage);
    store_loan_deinit(&samples->loan);
    scope_deinit(&samples->scope);
}

struct error *samples_load(struct call *call, const char *role, struct samples *samples)
{
    TRY(call_introduce(call, role, &samples->scope));
    return store_borrow(call->question.store, &samples->scope.query, &samples->loan);
}

static void add_expression_for(struct span name, struct strbuf *out)
{
    size_t length = name.length;
    if (length > QUOTED_BYTES)
        for (length = QUOTED_BYTES; length && ((uint8_t)name.data[length] & 0xc0) == 0x80;)
            length--;
    strbuf_add_char(out, '^');
    for (size_t i = 0; i < length; i++) {
        if (name.data[i] && strchr("\\^$.|?*+()[]{}", name.data[i]))
            strbuf_add_char(out, '\\');
        strbuf_add_char(out, name.data[i]);
    }
    strbuf_add_text(out, length == name.length ? "$" : "");
}

static struct error *expand_handle(struct call *call, const char *name,
                                   const struct samples *samples, size_t count)
{
    const char *text = question_text(&call->question, name);
    if (!text || !name_read_handle(span_of(text), &(uint32_t){0}))
        return NULL;
    struct error *error = NULL;
    for (size_t i = 0; i < count; i++) {
        const struct profile *profile = &samples[i].loan.profile;
        uint32_t found;
        error_destroy(error);
        error = function_find(profile, 0, span_of(text), NAME_WHOLE, &found);
        if (error)
            continue;
        CLEANUP(strbuf_deinit) struct strbuf expression = {0};
        add_expression_for(profile_string(profile, found), &expression);
        call_take(call, name);
        call_set_default(call, name, strbuf_text(&expression));
        break;
    }
    return error_wrap(error, "%s", name);
}

struct error *samples_expand_handles(struct call *call, const struct samples *samples, size_t count)
{
    static const char *const names[] = {"focus", "ignore", "hide", "match"};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        TRY(expand_handle(call, names[i], samples, count));
    return NULL;
}

struct error *samples_filter(struct call *call, struct samples *samples, size_t count)
{
    TRY(samples_expand_handles(call, samples, count));
    struct filter_request filter = {0};
    TRY(scope_read_filter(&call->question, &filter));
    bool has_samples = false;
    for (size_t i = 0; i < count; i++) {
        TRY(filter_apply(&filter, &samples[i].loan.profile, &samples[i].storage,
                         &samples[i].filtered));
        has_samples |= samples[i].filtered->samples.count > 0;
    }
    if (has_samples)
        return NULL;
    const struct profile *whole = &samples[count - 1].loan.profile;
    if (!whole->samples.count && !filter.where)
        return error_create(
            ERROR_NOT_FOUND,
            "these profiles have no samples, so the programs were idle; try a longer range");
    CLEANUP(freep) char *cause = filter_explain_emptiness(&filter, whole);
    return error_create(
        ERROR_NOT_FOUND,
        "%s. list_labels has the values for where, and top with match finds functions", cause);
}
