#include "profile/comparison.h"

#include <math.h>

#include "base/clock.h"
#include "profile/matching.h"

/* How much slower or faster a whole run may be for no reason in the program. */
#define MACHINE_DRIFT 0.05
/* Hours of one CPU at the usual rates. */
#define UNLIKELY_SAMPLES 2e7
/* What the widths add up to. */
#define WHOLE_WIDTH 1e9

const char *normalization_name(enum normalization normalization)
{
    static const char *const names[] = {"none", "rate", "share"};
    return names[normalization];
}

const char *side_name(enum side side)
{
    return side == SIDE_BASE ? "BASE" : "NEW";
}

static bool find_like_column(const struct profile *profile, struct measure wanted, size_t *column)
{
    for (*column = 0; *column < profile->types.count; ++*column) {
        struct measure measure = measure_of(profile, *column);
        if (span_equal(measure.type, wanted.type) && span_equal(measure.unit, wanted.unit))
            return true;
    }
    return false;
}

/* Folded stacks call their values samples even when they are sums of periods. */
static struct error *check_like_sizes(const struct profile *const profiles[SIDE_COUNT],
                                      const size_t columns[SIDE_COUNT])
{
    enum {
        MOST_TIMES = 1000
    };
    struct pair totals;
    bool has_other_default = false;
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        size_t usual;
        TRY(profile_find_type(profiles[side], NULL, &usual));
        has_other_default |= usual != columns[side];
        totals.of[side] = (double)profile_total(profiles[side], columns[side]) /
                          (measure_of(profiles[side], columns[side]).in_millionths ? MILLION : 1);
    }
    double smaller = MIN(totals.of[SIDE_BASE], totals.of[SIDE_NEW]);
    if (!has_other_default || smaller <= 0 ||
        MAX(totals.of[SIDE_BASE], totals.of[SIDE_NEW]) < MOST_TIMES * smaller)
        return NULL;
    return error_create(ERROR_INPUT,
                        "the type that the sides share, %s, is %.0f in BASE and %.0f in NEW, so it "
                        "seems to mean different things; normalize by share, or name the type",
                        measure_of(profiles[SIDE_BASE], columns[SIDE_BASE]).type.data,
                        totals.of[SIDE_BASE], totals.of[SIDE_NEW]);
}

static struct error *choose_columns(const struct profile *const profiles[SIDE_COUNT],
                                    const char *type, size_t columns[SIDE_COUNT])
{
    struct measure measures[SIDE_COUNT];
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        TRY(error_wrap(profile_find_type(profiles[side], type, &columns[side]), "%s",
                       side_name(side)));
        measures[side] = measure_of(profiles[side], columns[side]);
    }
    const struct profile *base = profiles[SIDE_BASE];
    if (find_like_column(profiles[SIDE_NEW], measures[SIDE_BASE], &columns[SIDE_NEW]))
        return NULL;
    for (size_t i = 0; i <= base->types.count && !(type && *type); i++) {
        struct measure wanted = i ? measure_of(base, base->types.count - i) : measures[SIDE_NEW];
        if (find_like_column(base, wanted, &columns[SIDE_BASE]) &&
            find_like_column(profiles[SIDE_NEW], wanted, &columns[SIDE_NEW]))
            return NULL;
    }
    return error_create(ERROR_INPUT,
                        "cannot compare BASE's %s/%.*s with NEW's %s/%.*s: their types or units "
                        "differ",
                        measures[SIDE_BASE].type.data, (int)measures[SIDE_BASE].unit.length,
                        measures[SIDE_BASE].unit.data, measures[SIDE_NEW].type.data,
                        (int)measures[SIDE_NEW].unit.length, measures[SIDE_NEW].unit.data);
}

static struct error *sum_column(const struct profile *profile, size_t column, double *sum)
{
    for (size_t i = 0; i < profile->samples.count; i++) {
        if (profile_values(profile, i)[column] < 0)
            return error_create(ERROR_INPUT, "it has negative values, as the difference of two "
                                             "profiles does; compare those two instead");
        *sum += (double)profile_values(profile, i)[column];
    }
    return NULL;
}

/* Finds what to divide each side's values by. */
static struct error *find_divisors(const struct profile *const profiles[SIDE_COUNT],
                                   const size_t columns[SIDE_COUNT],
                                   enum normalization normalization, struct pair *divisors)
{
    struct pair sums = {0};
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        const struct profile *profile = profiles[side];
        TRY(error_wrap(sum_column(profile, columns[side], &sums.of[side]), "%s", side_name(side)));
        divisors->of[side] = measure_of(profile, columns[side]).in_millionths ? MILLION : 1;
        if (normalization != NORMALIZE_RATE || sums.of[side] <= 0)
            continue;
        if (profile->duration <= 0)
            return error_create(ERROR_INPUT,
                                "%s does not say how long it lasted, so it has no rate; normalize "
                                "by none or share",
                                side_name(side));
        divisors->of[side] *= (double)profile->duration / SECOND;
    }
    if (normalization == NORMALIZE_SHARE && sums.of[SIDE_BASE] > 0 && sums.of[SIDE_NEW] > 0)
        divisors->of[SIDE_NEW] = divisors->of[SIDE_BASE] * sums.of[SIDE_NEW] / sums.of[SIDE_BASE];
    return NULL;
}

struct builder {
    struct profile *into;
    struct matching matching;
    struct map frame_of_name;
    VECTOR(struct pair) self;    /* by stack id */
    VECTOR(struct waited) waits; /* likewise; or empty */
};

static void builder_deinit(struct builder *builder)
{
    matching_deinit(&builder->matching);
    map_deinit(&builder->frame_of_name);
    vector_deinit(&builder->self);
    vector_deinit(&builder->waits);
}

/* The first frame of a name gives the function its module and kind. */
static uint32_t add_function(struct builder *builder, struct span name, struct span module,
                             const struct frame *like)
{
    uint32_t id = profile_add_string(builder->into, name);
    struct map_entry *entry = map_put(&builder->frame_of_name, id);
    if (!entry->value) {
        struct frame frame = {.name = id, .kind = like->kind, .inlined = like->inlined};
        frame.module = profile_add_string(builder->into, module);
        entry->value = profile_add_frame(builder->into, frame);
    }
    return (uint32_t)entry->value;
}

/* Adds the stacks that have value, and returns the id that each has now. */
static uint32_t *add_stacks(struct builder *builder, const struct profile *from, size_t column)
{
    uint32_t *stacks = xcalloc(from->stacks.count + 1, sizeof(*stacks));
    CLEANUP(freep) bool *wanted = xcalloc(from->stacks.count + 1, sizeof(*wanted));
    for (size_t i = 0; i < from->samples.count; i++)
        wanted[from->samples.items[i].stack] |= profile_values(from, i)[column] != 0;
    if (wanted[0]) {
        uint32_t marker = add_function(builder, span_of(MARKER_NO_STACK), span_of(""),
                                       &(struct frame){.kind = FRAME_MARKER});
        stacks[0] = profile_add_stack(builder->into, 0, marker);
    }
    for (uint32_t id = (uint32_t)from->stacks.count; id; id--)
        wanted[profile_stack(from, id).parent] |= wanted[id];

    CLEANUP(freep) uint32_t *functions = xcalloc(from->frames.count + 1, sizeof(*functions));
    CLEANUP(freep) bool *pooled = xcalloc(from->frames.count + 1, sizeof(*pooled));
    CLEANUP(strbuf_deinit) struct strbuf name = {0};
    for (uint32_t id = 1; id <= from->stacks.count; id++) {
        if (!wanted[id])
            continue;
        struct stack stack = profile_stack(from, id);
        if (!functions[stack.frame]) {
            const struct frame *frame = profile_frame(from, stack.frame);
            pooled[stack.frame] = matching_name(&builder->matching, from, frame, &name);
            functions[stack.frame] = add_function(builder, strbuf_span(&name),
                                                  profile_string(from, frame->module), frame);
        }
        uint32_t parent = stack.parent ? stacks[stack.parent] : 0;
        uint32_t function = functions[stack.frame];
        /* How many unnamed functions lie in a row also changes with the build. */
        bool repeats =
            pooled[stack.frame] && parent && profile_stack(builder->into, parent).frame == function;
        stacks[id] = repeats ? parent : profile_add_stack(builder->into, parent, function);
    }
    return stacks;
}

static void add_side(struct builder *builder, const struct profile *from, size_t column,
                     enum side side)
{
    CLEANUP(freep) uint32_t *stacks = add_stacks(builder, from, column);
    vector_resize(&builder->self, builder->into->stacks.count + 1);
    for (size_t i = 0; i < from->samples.count; i++)
        builder->self.items[stacks[from->samples.items[i].stack]].of[side] +=
            (double)profile_values(from, i)[column];
    /* Telling a waiter takes its file, which a function here does not have. */
    CLEANUP(freep) struct waited *waits = waits_find(from);
    for (uint32_t id = 1; waits && id <= from->stacks.count; id++) {
        if (!waits[id].waiter || !stacks[id])
            continue;
        vector_resize(&builder->waits, builder->self.count);
        builder->waits.items[stacks[id]] =
            (struct waited){stacks[waits[id].waiter], waits[id].reason};
    }
    if (builder->waits.count)
        vector_resize(&builder->waits, builder->self.count);
}

static struct pair *charge_waiters(const struct comparison *comparison)
{
    size_t count = comparison->profile.stacks.count + 1;
    struct pair *own = xcalloc(count, sizeof(*own));
    for (size_t id = 0; id < count; id++) {
        uint32_t waiter = comparison->waits ? comparison->waits[id].waiter : 0;
        pair_add(&own[waiter ? waiter : id], comparison->self[id]);
    }
    return own;
}

static void sum_stacks(struct comparison *comparison, struct pair divisors)
{
    struct profile *profile = &comparison->profile;
    struct pair *self = comparison->self;
    struct pair *total = xcalloc(profile->stacks.count + 1, sizeof(*total));
    comparison->total = total;
    for (uint32_t id = (uint32_t)profile->stacks.count; id; id--) {
        for (enum side side = 0; side < SIDE_COUNT; side++)
            self[id].of[side] /= divisors.of[side];
        pair_add(&total[id], self[id]);
        pair_add(&total[profile_stack(profile, id).parent], total[id]);
    }
    double whole = total[0].of[SIDE_BASE] + total[0].of[SIDE_NEW];
    for (uint32_t id = 1; id <= profile->stacks.count; id++) {
        double both = self[id].of[SIDE_BASE] + self[id].of[SIDE_NEW];
        if (both > 0)
            *profile_add_sample(profile, (struct sample){id}) =
                (int64_t)ceil(both / whole * WHOLE_WIDTH);
    }
}

static bool *find_outermost(const struct profile *profile)
{
    struct links {
        uint32_t first_child, next_sibling;
    };
    CLEANUP(freep) struct links *links = xcalloc(profile->stacks.count + 1, sizeof(*links));
    for (uint32_t id = (uint32_t)profile->stacks.count; id; id--) {
        struct links *parent = &links[profile_stack(profile, id).parent];
        links[id].next_sibling = parent->first_child;
        parent->first_child = id;
    }
    bool *outermost = xcalloc(profile->stacks.count + 1, sizeof(*outermost));
    CLEANUP(freep) uint32_t *entered = xcalloc(profile->frames.count + 1, sizeof(*entered));
    for (uint32_t id = links[0].first_child, next; id; id = next) {
        outermost[id] = !entered[profile_stack(profile, id).frame]++;
        for (next = links[id].first_child; !next && id; id = profile_stack(profile, id).parent) {
            entered[profile_stack(profile, id).frame]--;
            next = links[id].next_sibling;
        }
    }
    return outermost;
}

void comparison_add_note(struct comparison *comparison, const char *format, ...)
{
    CLEANUP(strbuf_deinit) struct strbuf text = {0};
    va_list arguments;
    va_start(arguments, format);
    strbuf_vprintf(&text, format, arguments);
    va_end(arguments);
    vector_push(&comparison->notes, profile_add_string(&comparison->profile, strbuf_span(&text)));
}

static void note_assumptions(struct comparison *comparison, const struct matching *matching)
{
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        const struct sampling *sampling = &comparison->noise.sampling[side];
        if (comparison->total[0].of[side] <= 0)
            comparison_add_note(comparison, "%s has no samples", side_name(side));
        else if (sampling->source == COUNT_NONE)
            comparison_add_note(comparison,
                                "%s has no sample counts, so its values are taken as exact",
                                side_name(side));
        else if (sampling->source == COUNT_DIVISOR)
            comparison_add_note(comparison,
                                "%s is taken to have %s samples, from its values' common divisor",
                                side_name(side), format_count(llround(sampling->samples)).text);
        else if (sampling->source == COUNT_COLUMN && sampling->samples > UNLIKELY_SAMPLES)
            comparison_add_note(
                comparison,
                "%s's values are taken for counts of samples; if they are sums of periods, "
                "noise is understated",
                side_name(side));
        else if (sampling->source == COUNT_GUESS)
            comparison_add_note(
                comparison,
                "%s's values look like sums of periods, so it is taken to have about %s samples",
                side_name(side), format_count(llround(sampling->samples)).text);
    }
    size_t modules = interner_count(&matching->unlike_modules) - 1;
    if (modules)
        comparison_add_note(
            comparison,
            "addresses in %s%s differ between the sides, so functions without names there "
            "are compared as one",
            interner_get(&matching->unlike_modules, 1).data,
            modules > 1 ? " and other modules" : "");
}

/* Whether the values grow on a slower machine, as bytes and instructions do not. */
static bool depends_on_speed(const struct measure *measure)
{
    /* perf gives its events, such as cpu-clock and cycles, as counts. */
    return span_is(measure->type, "samples") || span_ends_with(measure->unit, "seconds") ||
           strstr(measure->type.data, "clock") || strstr(measure->type.data, "cycles");
}

static void choose_precision(struct comparison *comparison, bool has_fractions)
{
    double larger = fmax(comparison->total[0].of[SIDE_BASE], comparison->total[0].of[SIDE_NEW]);
    bool scaled = comparison->normalization != NORMALIZE_NONE && larger > 0 && larger < 1e4;
    comparison->measure.in_millionths = has_fractions || scaled;
    /* Scaling gives endless digits; those past the total's fourth mean nothing. */
    comparison->resolution = scaled ? fmax(1, pow(10, floor(log10(larger * MILLION)) - 4)) : 1;
}

struct error *comparison_build(const struct profile *const profiles[SIDE_COUNT], const char *type,
                               enum normalization normalization, struct comparison *comparison)
{
    size_t columns[SIDE_COUNT] = {0};
    struct pair divisors = {0};
    TRY(choose_columns(profiles, type, columns));
    if (!(type && *type) && normalization != NORMALIZE_SHARE)
        TRY(check_like_sizes(profiles, columns));
    TRY(find_divisors(profiles, columns, normalization, &divisors));

    struct profile *profile = &comparison->profile;
    struct measure measure = measure_of(profiles[SIDE_BASE], columns[SIDE_BASE]);
    profile_add_type(profile, measure.type, measure.unit);
    comparison->measure = measure_of(profile, 0);
    comparison->normalization = normalization;

    CLEANUP(builder_deinit) struct builder builder = {profile};
    matching_build(profiles, columns, &builder.matching);
    add_side(&builder, profiles[SIDE_NEW], columns[SIDE_NEW], SIDE_NEW);
    add_side(&builder, profiles[SIDE_BASE], columns[SIDE_BASE], SIDE_BASE);
    comparison->self = MOVE(builder.self.items);
    comparison->waits = MOVE(builder.waits.items);
    sum_stacks(comparison, divisors);
    comparison->own = charge_waiters(comparison);
    comparison->is_outermost = find_outermost(profile);
    choose_precision(comparison,
                     measure.in_millionths ||
                         measure_of(profiles[SIDE_NEW], columns[SIDE_NEW]).in_millionths);

    struct noise *noise = &comparison->noise;
    bool by_share = normalization == NORMALIZE_SHARE;
    noise->total = comparison->total[0];
    noise->drift = !by_share && depends_on_speed(&measure) ? MACHINE_DRIFT : 0;
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        noise->sampling[side] = sampling_of(profiles[side], columns[side]);
        if (by_share)
            noise->sampling[side].busy = 1;
    }
    noise_allow_for(noise, profile->frames.count);
    note_assumptions(comparison, &builder.matching);
    return NULL;
}

void comparison_deinit(struct comparison *comparison)
{
    profile_deinit(&comparison->profile);
    vector_deinit(&comparison->notes);
    free(comparison->self);
    free(comparison->total);
    free(comparison->waits);
    free(comparison->own);
    free(comparison->is_outermost);
}

int64_t comparison_value(const struct comparison *comparison, double amount)
{
    double value = comparison->measure.in_millionths ? amount * MILLION : amount;
    value = round(value / comparison->resolution) * comparison->resolution;
    if (fabs(value) >= 0x1p63)
        return value < 0 ? -INT64_MAX : INT64_MAX;
    return (int64_t)value;
}

struct short_text comparison_format(const struct comparison *comparison, double amount)
{
    return measure_format(&comparison->measure, comparison_value(comparison, amount));
}

struct short_text comparison_format_change(const struct comparison *comparison, double change)
{
    struct short_text out;
    snprintf(out.text, sizeof(out.text), "%s%.46s",
             comparison_value(comparison, change) > 0 ? "+" : "",
             comparison_format(comparison, change).text);
    return out;
}

struct short_text format_change_share(double change, double whole)
{
    struct short_text out = {"-"};
    if (whole > 0 && fabs(change / whole) < 0.0005)
        return (struct short_text){"0.0%"};
    if (whole > 0)
        snprintf(out.text, sizeof(out.text), "%+.1f%%", 100 * change / whole);
    return out;
}

static const char *basis_of_rate(const struct comparison *comparison)
{
    return comparison->rate_basis ? comparison->rate_basis : "second";
}

void comparison_describe(const struct comparison *comparison, struct strbuf *out)
{
    struct pair total = comparison->total[0];
    strbuf_add_span(out, comparison->measure.type);
    strbuf_printf(out, ": %s", comparison_format(comparison, total.of[SIDE_BASE]).text);
    if (comparison->normalization == NORMALIZE_SHARE) {
        strbuf_add_text(out, " in BASE, with NEW scaled to the same total");
        return;
    }
    strbuf_printf(out, " -> %s", comparison_format(comparison, total.of[SIDE_NEW]).text);
    if (comparison->normalization == NORMALIZE_RATE)
        strbuf_printf(out, " per %s", basis_of_rate(comparison));
    if (total.of[SIDE_BASE] > 0)
        strbuf_printf(out, " (%s)",
                      format_change_share(pair_growth(total), total.of[SIDE_BASE]).text);
}

static void add_amount(const struct comparison *comparison, const char *key, double amount,
                       struct json_writer *json)
{
    measure_add_json(&comparison->measure, key, comparison_value(comparison, amount), json);
}

void comparison_add_json(const struct comparison *comparison, const struct noise *noise,
                         const char *key, struct pair part, struct json_writer *json)
{
    double whole = comparison->total[0].of[SIDE_BASE];
    struct short_text share = {"null"};
    if (whole > 0)
        snprintf(share.text, sizeof(share.text), "%.6g",
                 round(pair_growth(part) / whole * 1e9) / 1e9 + 0.0);
    json_begin_object(json_key(json, key));
    add_amount(comparison, "base", part.of[SIDE_BASE], json);
    add_amount(comparison, "new", part.of[SIDE_NEW], json);
    add_amount(comparison, "change", pair_growth(part), json);
    json_add_raw(json_key(json, "share"), span_of(share.text));
    json_add_bool(json_key(json, "noise"), noise_explains(noise, part));
    json_end_object(json);
}

void comparison_add_json_header(const struct comparison *comparison, struct json_writer *json)
{
    json_add_string(json_key(json, "type"), comparison->measure.type);
    json_add_string(json_key(json, "unit"), comparison->measure.unit);
    json_add_text(json_key(json, "normalize"), normalization_name(comparison->normalization));
    if (comparison->normalization == NORMALIZE_RATE)
        json_add_text(json_key(json, "per"), basis_of_rate(comparison));
    comparison_add_json(comparison, &comparison->noise, "total", comparison->total[0], json);
    json_begin_object(json_key(json, "samples"));
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        const struct sampling *sampling = &comparison->noise.sampling[side];
        json_key(json, side == SIDE_BASE ? "base" : "new");
        if (sampling->source == COUNT_NONE)
            json_add_raw(json, span_of("null"));
        else
            json_add_int(json, llround(fmin(sampling->samples, 0x1p62)));
    }
    json_end_object(json);
    json_begin_array(json_key(json, "notes"));
    vector_for_each(note, &comparison->notes)
        json_add_string(json, profile_string(&comparison->profile, *note));
    json_end_array(json);
}
