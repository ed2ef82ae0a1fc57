#include "capture/event_spec.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"

enum {
    MOST_LISTED = 600, /* bytes of the PMUs' own names, in a message */
};

static const struct usual_event {
    const char *name, *alias;
    uint32_t type;
    uint64_t config;
} usual_events[] = {
#define EVENT(name, alias, type, config) {name, alias, PERF_TYPE_##type, PERF_COUNT_##config},
#include "capture/events.def"
#undef EVENT
};

/* In the order of the kernel's numbers. */
static const char *const caches[] = {"L1-dcache", "L1-icache", "LLC", "dTLB",
                                     "iTLB",      "branch",    "node"};
static const char *const cache_uses[][2] = {
    {"loads", "load-misses"}, {"stores", "store-misses"}, {"prefetches", "prefetch-misses"}};

enum {
    USES = 2 * ARRAY_SIZE(cache_uses),
    CACHE_EVENTS = ARRAY_SIZE(caches) * USES,
};

static struct event_spec cache_event(uint64_t index)
{
    uint64_t cache = index / USES;
    uint64_t use = index % USES / 2;
    uint64_t misses = index % 2;
    struct event_spec spec = {.type = PERF_TYPE_HW_CACHE,
                              .config = {cache | use << 8 | misses << 16}};
    snprintf(spec.name, sizeof(spec.name), "%s-%s", caches[cache], cache_uses[use][misses]);
    return spec;
}

bool event_is_software(const struct event_spec *spec)
{
    return spec->type == PERF_TYPE_SOFTWARE && spec->config[0] > PERF_COUNT_SW_TASK_CLOCK;
}

static void add_name(struct strbuf *names, const char *name)
{
    strbuf_printf(names, "%s%s", names->length ? ", " : "", name);
}

void event_list_usual(bool software, bool (*works)(const struct event_spec *spec),
                      struct strbuf *names)
{
    for (size_t i = 0; i < ARRAY_SIZE(usual_events); i++) {
        const struct usual_event *usual = &usual_events[i];
        if ((usual->type == PERF_TYPE_SOFTWARE) == software &&
            (!works || works(&(struct event_spec){.type = usual->type, .config = {usual->config}})))
            add_name(names, usual->name);
    }
    for (uint64_t i = 0; works && !software && i < CACHE_EVENTS; i++) {
        struct event_spec spec = cache_event(i);
        if (works(&spec))
            add_name(names, spec.name);
    }
}

static bool parse_number(const char *text, int base, uint64_t *number)
{
    char *end;
    errno = 0;
    *number = strtoull(text, &end, base);
    return isxdigit((unsigned char)*text) && !*end && !errno;
}

static bool find_usual(const char *name, struct event_spec *spec)
{
    for (size_t i = 0; i < ARRAY_SIZE(usual_events); i++) {
        const struct usual_event *usual = &usual_events[i];
        if (strcmp(name, usual->name) == 0 || (*name && strcmp(name, usual->alias) == 0)) {
            spec->type = usual->type;
            spec->config[0] = usual->config;
            return true;
        }
    }
    for (uint64_t i = 0; i < CACHE_EVENTS; i++) {
        struct event_spec cached = cache_event(i);
        if (strcasecmp(name, cached.name) == 0) {
            spec->type = cached.type;
            spec->config[0] = cached.config[0];
            return true;
        }
    }
    spec->type = PERF_TYPE_RAW;
    uint64_t raw;
    bool is_raw = *name == 'r' && parse_number(name + 1, 16, &raw);
    spec->config[0] = is_raw ? raw : 0;
    return is_raw;
}

/* Replaces `text` with the first line of PMUS/PMU/FOLDER/NAME. */
static bool read_pmu_file(const char *pmus, const char *pmu, const char *folder, const char *name,
                          struct strbuf *text)
{
    CLEANUP(freep) char *path = xasprintf("%s/%s/%s%s", pmus, pmu, folder, name);
    strbuf_set_length(text, 0);
    CLEANUP(error_destroyp) struct error *error = file_read_at(AT_FDCWD, path, KiB(4), text);
    strbuf_set_length(text, strcspn(strbuf_text(text), "\n"));
    return !error && *pmu && *pmu != '.' && !strchr(name, '.');
}

/* `format` is such as "config:0-7,32-35", and the value's lowest bits go to the first range. */
static struct error *place_bits(const char *format, const char *term, uint64_t value,
                                struct event_spec *spec)
{
    static const char *const fields[] = {"config:", "config1:", "config2:"};
    size_t field = 0;
    while (field < ARRAY_SIZE(fields) && !span_starts_with(span_of(format), fields[field]))
        field++;
    if (field == ARRAY_SIZE(fields))
        return error_create(ERROR_USAGE, "%s goes in \"%s\", which cannot be set", term, format);
    for (const char *at = strchr(format, ':'); *at == ':' || *at == ',';) {
        char *end;
        unsigned long first = strtoul(at + 1, &end, 10);
        unsigned long last = *end == '-' ? strtoul(end + 1, &end, 10) : first;
        for (unsigned long bit = first; bit <= MIN(last, 63); bit++, value >>= 1)
            spec->config[field] = (spec->config[field] & ~(UINT64_C(1) << bit)) | (value & 1)
                                                                                      << bit;
        at = end;
    }
    return value ? error_create(ERROR_USAGE, "the value of %s is too large", term) : NULL;
}

/* `term` is NAME or NAME=VALUE, and is cut in two. */
static struct error *set_term(const char *pmus, char *term, struct event_spec *spec)
{
    char *equals = strchr(term, '=');
    uint64_t value = 1;
    if (equals)
        *equals = '\0';
    if (equals && strcmp(equals + 1, "?") == 0)
        return error_create(ERROR_USAGE, "it needs a value for %s; spell out its terms", term);
    if (equals && !parse_number(equals + 1, 0, &value))
        return error_create(ERROR_USAGE, "%s: \"%s\" is not a number", term, equals + 1);
    if (strcmp(term, "period") == 0) {
        spec->period = value;
        return equals && value && value <= UINT32_MAX
                   ? NULL
                   : error_create(ERROR_USAGE, "the period must be from 1 to %u", UINT32_MAX);
    }
    if (!*spec->pmu)
        return error_create(ERROR_USAGE, "it takes only period=N, and not \"%s\"", term);
    CLEANUP(strbuf_deinit) struct strbuf format = {0};
    if (!read_pmu_file(pmus, spec->pmu, "format/", term, &format)) {
        if (!span_starts_with(span_of(term), "config"))
            return error_create(ERROR_USAGE, "\"%s\" is in neither events/ nor format/ of %s/%s",
                                term, pmus, spec->pmu);
        strbuf_printf(&format, "%s:0-63", term);
    }
    return place_bits(strbuf_text(&format), term, value, spec);
}

static struct error *set_plain_terms(const char *pmus, struct span terms, struct event_spec *spec)
{
    for (struct span term; span_split(&terms, ',', &term);) {
        CLEANUP(freep) char *text = xasprintf("%.*s", (int)term.length, term.data);
        TRY(set_term(pmus, text, spec));
    }
    return NULL;
}

/* A term may also be one of the PMU's events. `kept` gets all but the period. */
static struct error *set_terms(const char *pmus, struct span terms, struct strbuf *kept,
                               struct event_spec *spec)
{
    for (struct span term; span_split(&terms, ',', &term);) {
        CLEANUP(freep) char *name = xasprintf("%.*s", (int)term.length, term.data);
        if (!span_starts_with(term, "period="))
            strbuf_printf(kept, "%s%s", kept->length ? "," : "", name);
        CLEANUP(strbuf_deinit) struct strbuf meaning = {0};
        if (*spec->pmu && read_pmu_file(pmus, spec->pmu, "events/", name, &meaning))
            term = strbuf_span(&meaning);
        TRY(set_plain_terms(pmus, term, spec));
    }
    return NULL;
}

static bool use_pmu(const char *pmus, const char *pmu, struct event_spec *spec)
{
    CLEANUP(strbuf_deinit) struct strbuf text = {0};
    uint64_t type;
    if (strlen(pmu) >= sizeof(spec->pmu) || !read_pmu_file(pmus, pmu, "", "type", &text) ||
        !parse_number(strbuf_text(&text), 10, &type))
        return false;
    spec->type = (uint32_t)type;
    snprintf(spec->pmu, sizeof(spec->pmu), "%s", pmu);
    return true;
}

struct listing {
    struct dirent **entries;
    int count;
};

/* Files such as NAME.unit only describe an event. */
static int has_no_dot(const struct dirent *entry)
{
    return !strchr(entry->d_name, '.');
}

static struct listing list_folder(const char *path)
{
    struct listing listing = {0};
    listing.count = scandir(path, &listing.entries, has_no_dot, alphasort);
    return listing;
}

static void listing_deinit(struct listing *listing)
{
    for (int i = 0; i < listing->count; i++)
        free(listing->entries[i]);
    free(listing->entries);
}

static struct error *refuse_unknown(const char *pmus, const struct listing *all, const char *name)
{
    CLEANUP(strbuf_deinit) struct strbuf own = {0};
    for (int i = 0; i < all->count; i++) {
        CLEANUP(freep) char *path = xasprintf("%s/%s/events", pmus, all->entries[i]->d_name);
        CLEANUP(listing_deinit) struct listing events = list_folder(path);
        for (int j = 0; j < events.count && own.length < MOST_LISTED; j++)
            strbuf_printf(&own, "%s%s/%s/", own.length ? ", " : "; this machine's ",
                          all->entries[i]->d_name, events.entries[j]->d_name);
    }
    if (own.length >= MOST_LISTED)
        strbuf_printf(&own, " and others in %s/*/events", pmus);
    CLEANUP(strbuf_deinit) struct strbuf usual = {0};
    event_list_usual(true, NULL, &usual);
    event_list_usual(false, NULL, &usual);
    return error_create(
        ERROR_USAGE,
        "there is no event \"%s\"; the events are %s; one of L1-dcache, L1-icache, "
        "LLC, dTLB, iTLB, branch and node with -loads, -load-misses, -stores, "
        "-store-misses, -prefetches or -prefetch-misses%s; and r with a code in hex",
        name, usual.data, strbuf_text(&own));
}

static struct error *find_in_pmus(const char *pmus, const char *name, struct event_spec *spec)
{
    CLEANUP(listing_deinit) struct listing all = list_folder(pmus);
    CLEANUP(strbuf_deinit) struct strbuf meaning = {0};
    for (int i = 0; *name && i < all.count; i++) {
        const char *pmu = all.entries[i]->d_name;
        if (read_pmu_file(pmus, pmu, "events/", name, &meaning) && use_pmu(pmus, pmu, spec))
            return set_plain_terms(pmus, strbuf_span(&meaning), spec);
    }
    return refuse_unknown(pmus, &all, name);
}

struct event_parts {
    struct span head, terms, modifiers;
};

static struct error *split_event(struct span text, struct event_parts *parts)
{
    bool has_terms = memchr(text.data, '/', text.length);
    struct span rest = text;
    *parts = (struct event_parts){span_of(""), span_of("")};
    span_split(&rest, has_terms ? '/' : ':', &parts->head);
    if (has_terms && !memchr(rest.data, '/', rest.length))
        return error_create(ERROR_USAGE, "its terms must end with a slash");
    if (has_terms)
        span_split(&rest, '/', &parts->terms);
    if (has_terms && span_starts_with(rest, ":"))
        rest = (struct span){rest.data + 1, rest.length - 1};
    parts->modifiers = rest;
    if (!rest.length || span_is(rest, "u") || span_is(rest, "k") || span_is(rest, "uk"))
        return NULL;
    bool is_tracepoint = !has_terms && rest.length > 3;
    return error_create(ERROR_USAGE, "%sthe modifiers are u, for user space, and k, for the kernel",
                        is_tracepoint ? "tracepoints cannot be sampled; " : "");
}

static struct error *parse_event(struct span text, const char *pmus, struct event_spec *spec)
{
    struct event_parts parts;
    TRY(split_event(text, &parts));
    *spec = (struct event_spec){.excludes_user = span_is(parts.modifiers, "k"),
                                .excludes_kernel = span_is(parts.modifiers, "u")};
    CLEANUP(freep) char *head = xasprintf("%.*s", (int)parts.head.length, parts.head.data);
    bool is_pmu = parts.terms.length && use_pmu(pmus, head, spec);
    if (!is_pmu && !find_usual(head, spec))
        TRY(find_in_pmus(pmus, head, spec));
    CLEANUP(strbuf_deinit) struct strbuf kept = {0};
    TRY(set_terms(pmus, parts.terms, &kept, spec));
    if (is_pmu && !kept.length)
        return error_create(ERROR_USAGE, "it names a PMU, but none of its events");
    if (spec->type == PERF_TYPE_TRACEPOINT)
        return error_create(ERROR_USAGE, "tracepoints cannot be sampled");
    const char *between = kept.length ? "/" : parts.modifiers.length ? ":" : "";
    int length =
        snprintf(spec->name, sizeof(spec->name), "%s%s%s%s%.*s", head, kept.length ? "/" : "",
                 strbuf_text(&kept), between, (int)parts.modifiers.length, parts.modifiers.data);
    if (length >= EVENT_NAME_SIZE)
        return error_create(ERROR_USAGE, "a name may have %d bytes at most", EVENT_NAME_SIZE - 1);
    return NULL;
}

/* A comma between slashes parts terms, and not events. */
static struct span take_event(struct span *list)
{
    size_t length = 0;
    for (bool in_terms = false; length < list->length && (in_terms || list->data[length] != ',');)
        in_terms ^= list->data[length++] == '/';
    struct span event = {list->data, length};
    size_t taken = MIN(length + 1, list->length);
    *list = (struct span){list->data + taken, list->length - taken};
    return text_trim(event);
}

static struct error *add_event(const struct event_spec *spec, struct event_specs *specs)
{
    for (size_t i = 0; i < specs->count; i++) {
        if (strcmp(specs->items[i].name, spec->name) == 0) {
            specs->items[i] = *spec;
            return NULL;
        }
    }
    if (specs->count == MAX_EVENTS)
        return error_create(ERROR_USAGE, "--event: at most %d can be recorded at once", MAX_EVENTS);
    specs->items[specs->count++] = *spec;
    return NULL;
}

struct error *event_specs_parse(struct span list, const char *pmus, struct event_specs *specs)
{
    list = text_trim(list);
    do {
        struct span text = take_event(&list);
        struct event_spec spec;
        TRY(error_wrap(parse_event(text, pmus, &spec), "--event %.*s", (int)text.length,
                       text.data));
        TRY(add_event(&spec, specs));
    } while (list.length);
    return NULL;
}
