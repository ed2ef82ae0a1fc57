#include "analysis/ratios.h"

#include <ctype.h>
#include <math.h>

#include "profile/measure.h"

static const struct known_ratio {
    const char *name, *heading, *over, *under;
    enum ratio_kind kind;
} known_ratios[] = {
#define RATIO(name, heading, over, under, kind) {name, heading, over, under, RATIO_##kind},
#include "analysis/ratios.def"
#undef RATIO
};

static const char *const aliases[][2] = {
    {"cpu-cycles", "cycles"},
    {"inst-retired", "instructions"},
    {"inst-retired.any", "instructions"},
    {"cpu-clk-unhalted.thread", "cycles"},
    {"branch-instructions", "branches"},
    {"idle-cycles-frontend", "stalled-cycles-frontend"},
    {"idle-cycles-backend", "stalled-cycles-backend"},
    {"faults", "page-faults"},
};

static const char *const events_in_no_ratio[] = {
    "minor-faults", "context-switches", "cs",         "cpu-migrations", "migrations",
    "cpu-clock",    "task-clock",       "ref-cycles", "bus-cycles",
};

struct event_name {
    char base[40]; /* in lower case, with dashes; empty if it is too long to be any of ours */
    struct span pmu;
    bool counts_user, counts_kernel;
};

static void set_base(struct event_name *name, struct span base)
{
    for (size_t i = 0; i < base.length && base.length < sizeof(name->base); i++)
        name->base[i] = (char)(base.data[i] == '_' ? '-' : tolower((unsigned char)base.data[i]));
    for (size_t i = 0; i < ARRAY_SIZE(aliases); i++) {
        if (strcmp(name->base, aliases[i][0]) == 0)
            snprintf(name->base, sizeof(name->base), "%s", aliases[i][1]);
    }
}

/* "cycles", "cycles:upp", "cycles/period=1000/u" or "cpu_core/cycles,period=1000/u" */
static struct event_name parse_name(struct span rest)
{
    struct event_name name = {0};
    struct span base = {0};
    bool has_terms = rest.length && memchr(rest.data, '/', rest.length);
    span_split(&rest, has_terms ? '/' : ':', &base);
    struct span terms = {0};
    struct span first;
    if (has_terms && span_split(&rest, '/', &terms) && span_split(&terms, ',', &first) &&
        !memchr(first.data, '=', first.length)) {
        name.pmu = span_is(base, "cpu") ? name.pmu : base;
        base = first;
    }
    set_base(&name, base);
    bool user = rest.length && memchr(rest.data, 'u', rest.length);
    bool kernel = rest.length && memchr(rest.data, 'k', rest.length);
    name.counts_user = user || !kernel;
    name.counts_kernel = kernel || !user;
    return name;
}

bool type_is_event(struct span type)
{
    struct event_name name = parse_name(type);
    for (size_t i = 0; i < ARRAY_SIZE(known_ratios); i++) {
        if (!strcmp(name.base, known_ratios[i].over) || !strcmp(name.base, known_ratios[i].under))
            return true;
    }
    for (size_t i = 0; i < ARRAY_SIZE(events_in_no_ratio); i++) {
        if (strcmp(name.base, events_in_no_ratio[i]) == 0)
            return true;
    }
    return false;
}

static bool count_alike(const struct event_name *a, const struct event_name *b)
{
    return span_equal(a->pmu, b->pmu) && a->counts_user == b->counts_user &&
           a->counts_kernel == b->counts_kernel;
}

static bool is_over_another(const struct ratios *ratios, size_t column)
{
    for (size_t i = 0; i < ratios->count; i++) {
        if (ratios->items[i].over == column)
            return true;
    }
    return false;
}

struct ratios ratios_find(const struct profile *profile)
{
    size_t count = profile->types.count;
    CLEANUP(freep) struct event_name *names = xcalloc(count, sizeof(*names));
    for (size_t i = 0; i < count; i++) {
        struct measure measure = measure_of(profile, i);
        if (span_is(measure.unit, "count") && !measure.in_millionths)
            names[i] = parse_name(measure.type);
        /* No counter is sampled at every event, so these are samples whose periods are unknown. */
        if (profile->types.items[i].grain == 1 && !strstr(names[i].base, "faults"))
            names[i] = (struct event_name){0};
    }
    struct ratios ratios = {0};
    for (size_t i = 0; i < ARRAY_SIZE(known_ratios); i++) {
        const struct known_ratio *known = &known_ratios[i];
        for (size_t over = 0; over < count && ratios.count < MAX_RATIOS; over++) {
            if (strcmp(names[over].base, known->over) != 0 || is_over_another(&ratios, over))
                continue;
            size_t under = 0;
            while (under < count && (strcmp(names[under].base, known->under) != 0 ||
                                     !count_alike(&names[over], &names[under])))
                under++;
            if (under < count)
                ratios.items[ratios.count++] =
                    (struct ratio){known->name, known->heading, known->kind, over, under};
        }
    }
    return ratios;
}

const char *ratio_kind_name(enum ratio_kind kind)
{
    return kind == RATIO_SHARE ? "share" : kind == RATIO_PLAIN ? "plain" : "per_thousand";
}

double ratio_of(const struct ratio *ratio, int64_t over, int64_t under)
{
    if (under <= 0 || over < 0)
        return NAN;
    return (ratio->kind == RATIO_PER_THOUSAND ? 1000 : 1) * (double)over / (double)under;
}

struct short_text ratio_format(const struct ratio *ratio, double value)
{
    struct short_text out = {"-"};
    bool is_share = ratio->kind == RATIO_SHARE;
    double shown = is_share ? 100 * value : value;
    int digits = (shown < 9.995) + (shown < 99.95);
    if (shown >= 9999.5)
        snprintf(out.text, sizeof(out.text), ">9999%s", is_share ? "%" : "");
    else if (!isnan(value))
        snprintf(out.text, sizeof(out.text), "%.*f%s", digits, shown, is_share ? "%" : "");
    return out;
}
