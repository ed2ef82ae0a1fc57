#include "analysis/filter.h"

#include <inttypes.h>

#include "analysis/selector.h"
#include "analysis/span_choice.h"
#include "base/units.h"
#include "profile/merge.h"
#include "profile/time_range.h"
#include "profile/waiting.h"

enum expression {
    FOCUS,
    IGNORE,
    HIDE,
    EXPRESSION_COUNT,
};

#define BIT(expression) (1U << (expression))

struct filter {
    struct selector where;
    struct time_range during;
    struct pattern *patterns[EXPRESSION_COUNT]; /* NULL if not given */
    bool hide_native;
    bool hide_kernel;
    bool hide_inlined;
    bool hide_idle;
    struct span_choice ids;
    bool is_empty;
};

static void filter_deinit(struct filter *filter)
{
    selector_deinit(&filter->where);
    for (size_t i = 0; i < EXPRESSION_COUNT; i++)
        pattern_destroy(filter->patterns[i]);
}

static struct error *compile(const struct filter_request *request, struct filter *filter)
{
    static const char *const names[] = {"focus", "ignore", "hide"};
    const char *sources[] = {request->focus, request->ignore, request->hide};
    TRY(error_wrap(time_range_parse(request->during, &filter->during), "during"));
    if (request->where)
        TRY(error_wrap(selector_parse(request->where, &filter->where), "where"));
    filter->hide_native = request->hide_native;
    filter->hide_kernel = request->hide_kernel;
    filter->hide_inlined = request->hide_inlined;
    filter->is_empty = !filter->where.matchers.count && !filter->hide_native &&
                       !filter->hide_kernel && !filter->hide_inlined;
    TRY(span_choice_parse(request->trace, request->span, &filter->ids));
    filter->hide_idle = request->hide_idle;
    filter->is_empty &= !filter_has_ids(request) && !filter->hide_idle;
    for (size_t i = 0; i < EXPRESSION_COUNT; i++) {
        if (!sources[i] || !*sources[i])
            continue;
        TRY(error_wrap(pattern_create(span_of(sources[i]), PATTERN_NAME, &filter->patterns[i]),
                       "%s", names[i]));
        filter->is_empty = false;
    }
    return NULL;
}

struct error *filter_check(const struct filter_request *request)
{
    CLEANUP(filter_deinit) struct filter filter = {0};
    return compile(request, &filter);
}

bool filter_has_ids(const struct filter_request *request)
{
    return (request->trace && *request->trace) || (request->span && *request->span);
}

struct error *filter_check_ids(const struct filter_request *request, const struct profile *profile,
                               const char *type)
{
    struct span_choice choice;
    TRY(span_choice_parse(request->trace, request->span, &choice));
    return span_choice_check_found(&choice, profile, type);
}

bool filter_drops_samples(const struct filter_request *request)
{
    if (filter_has_ids(request) || request->hide_idle)
        return true;
    return (request->where && *request->where) || (request->focus && *request->focus) ||
           (request->ignore && *request->ignore) || filter_needs_times(request);
}

bool filter_needs_times(const struct filter_request *request)
{
    return request->during && *request->during;
}

/* By frame id: a bit for each expression that its name matches. */
static struct error *match_frames(const struct filter *filter, const struct profile *profile,
                                  uint8_t *frames)
{
    CLEANUP(freep) uint8_t *names = xcalloc(interner_count(&profile->strings), 1);
    for (uint32_t id = 1; id <= profile->frames.count; id++) {
        uint32_t name = profile_frame(profile, id)->name;
        bool tried = names[name] & BIT(EXPRESSION_COUNT);
        for (size_t i = 0; i < EXPRESSION_COUNT && !tried; i++) {
            bool matches = false;
            if (filter->patterns[i])
                TRY(pattern_match(filter->patterns[i], profile_string(profile, name), &matches));
            names[name] |= BIT(EXPRESSION_COUNT) | (matches ? BIT(i) : 0);
        }
        frames[id] = names[name];
    }
    return NULL;
}

struct error *filter_match_labels(const struct selector *where, const struct profile *profile,
                                  struct label_list labels, bool *matches)
{
    CLEANUP(freep) struct label_pair *pairs = xcalloc(labels.count, sizeof(*pairs));
    CLEANUP(freep) struct short_text *numbers = xcalloc(labels.count, sizeof(*numbers));
    for (size_t i = 0; i < labels.count; i++) {
        struct label label = labels.items[i];
        if (!label.text)
            snprintf(numbers[i].text, sizeof(numbers[i].text), "%" PRId64, label.number);
        pairs[i].key = profile_string(profile, label.key);
        pairs[i].value =
            label.text ? profile_string(profile, label.text) : span_of(numbers[i].text);
    }
    return selector_match(where, pairs, labels.count, matches);
}

static bool hides_kind_of(const struct filter *filter, const struct frame *frame)
{
    if (frame->inlined && filter->hide_inlined)
        return true;
    /* Most formats have no kinds, but name a binary only for the code that came from one. */
    if (frame->kind == FRAME_NATIVE || (frame->kind == FRAME_UNKNOWN && frame->module))
        return filter->hide_native;
    return frame->kind == FRAME_KERNEL && filter->hide_kernel;
}

static struct error *copy_matching(const struct filter *filter, const struct profile *from,
                                   struct profile *into)
{
    CLEANUP(freep) uint8_t *frames = xcalloc(from->frames.count + 1, 1);
    TRY(match_frames(filter, from, frames));
    CLEANUP(freep) bool *hidden = xcalloc(from->frames.count + 1, sizeof(*hidden));
    for (uint32_t id = 1; id <= from->frames.count; id++)
        hidden[id] = (frames[id] & BIT(HIDE)) || hides_kind_of(filter, profile_frame(from, id));
    CLEANUP(freep) uint8_t *stacks = xcalloc(from->stacks.count + 1, 1);
    for (uint32_t id = 1; id <= from->stacks.count; id++)
        stacks[id] = stacks[profile_stack(from, id).parent] | frames[profile_stack(from, id).frame];
    CLEANUP(freep) bool *selected = xcalloc(interner_count(&from->label_sets), sizeof(*selected));
    for (uint32_t id = 0; id < interner_count(&from->label_sets); id++) {
        if (span_choice_matches(&filter->ids, from, profile_labels(from, id)))
            TRY(filter_match_labels(&filter->where, from, profile_labels(from, id), &selected[id]));
    }
    CLEANUP(freep) struct waited *waits = filter->hide_idle ? waits_find(from) : NULL;

    CLEANUP(profile_copier_deinit) struct profile_copier copier = profile_copier_init(into, from);
    copier.hidden = hidden;
    profile_copy_header(&copier);
    unsigned wanted = filter->patterns[FOCUS] ? BIT(FOCUS) : 0;
    for (size_t s = 0; s < from->samples.count; s++) {
        struct sample sample = from->samples.items[s];
        if (!selected[sample.labels] ||
            (stacks[sample.stack] & (BIT(FOCUS) | BIT(IGNORE))) != wanted)
            continue;
        if (waits && wait_is_idle(waits, from, sample))
            continue;
        struct sample copy = profile_copy_sample(&copier, sample);
        if (sample.stack && !copy.stack)
            copy.stack = profile_add_stack(into, 0, profile_add_marker(into, MARKER_HIDDEN));
        int64_t *sums = profile_add_sample(into, copy);
        for (size_t i = 0; i < from->types.count; i++)
            value_add(&sums[i], profile_values(from, s)[i]);
    }
    return NULL;
}

struct error *filter_apply(const struct filter_request *request, const struct profile *profile,
                           struct profile *storage, const struct profile **result)
{
    CLEANUP(filter_deinit) struct filter filter = {0};
    TRY(compile(request, &filter));
    bool cuts = !time_range_is_whole(filter.during);
    /* First, since where a sample lies depends on its neighbours, which the others may drop. */
    CLEANUP(profile_deinit) struct profile cut = {0};
    if (cuts)
        TRY(error_wrap(time_range_cut(filter.during, profile, filter.is_empty ? storage : &cut),
                       "during"));
    if (!filter.is_empty)
        TRY(copy_matching(&filter, cuts ? &cut : profile, storage));
    *result = filter.is_empty && !cuts ? profile : storage;
    return NULL;
}

/* The keys that any sample has, as "a, b". */
static void list_label_keys(const struct profile *profile, struct strbuf *out)
{
    CLEANUP(map_deinit) struct map seen = {0};
    for (uint32_t id = 1; id < interner_count(&profile->label_sets) && out->length < 200; id++) {
        struct label_list labels = profile_labels(profile, id);
        for (size_t i = 0; i < labels.count; i++) {
            if (!map_put(&seen, labels.items[i].key)->value++)
                strbuf_printf(out, "%s%s", out->length ? ", " : "",
                              profile_text(profile, labels.items[i].key));
        }
    }
}

char *filter_explain_emptiness(const struct filter_request *request, const struct profile *profile)
{
    struct time_range range;
    CLEANUP(error_destroyp) struct error *unread = time_range_parse(request->during, &range);
    if (!unread && profile->duration > 0 && range.from >= profile->duration)
        return xasprintf("the filters keep no samples; the profile ends after %s, before the range",
                         format_duration(profile->duration).text);
    if (!request->where || !*request->where)
        return xstrdup("the filters keep no samples");
    CLEANUP(strbuf_deinit) struct strbuf keys = {0};
    list_label_keys(profile, &keys);
    return xasprintf("the filters keep no samples; the profile's labels are: %s",
                     keys.length ? keys.data : "none");
}
