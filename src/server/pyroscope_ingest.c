/* Pyroscope's POST /ingest: one profile, as the body or in a form, described by the URL. */
#include "base/clock.h"
#include "base/json_reader.h"
#include "base/log.h"
#include "formats/reader.h"
#include "profile/measure.h"
#include "server/batch.h"
#include "server/ingest.h"
#include "server/multipart.h"
#include "server/senders.h"

#define DEFAULT_SAMPLE_RATE 100

/* What the URL says. */
struct description {
    struct span application;
    struct span labels; /* "k=v,k2=v2" */
    int64_t from;
    int64_t until;
    int64_t rate; /* samples a second; 0 if it is not given */
};

static bool parse_date(const char *digits, int64_t *time)
{
    struct tm date = {0};
    const char *end = strptime(digits, "%Y%m%d", &date);
    return end && !*end && !__builtin_mul_overflow(timegm(&date), SECOND, time) && *time >= 0;
}

/* The number of digits tells the unit. */
static struct error *read_time(const struct request *request, const char *name, int64_t *time)
{
    const char *text = request_parameter(request, name);
    uint64_t number;
    if (!text || !parse_digits(span_of(text), 10, &number))
        return request_time(request, name, time);
    size_t digits = strlen(text);
    if (digits == strlen("YYYYMMDD") && parse_date(text, time))
        return NULL;
    int64_t unit = digits == 19   ? 1
                   : digits == 16 ? MICROSECOND
                   : digits == 13 ? MILLISECOND
                                  : SECOND;
    if (__builtin_mul_overflow(number, unit, time))
        return error_create(ERROR_USAGE,
                            "%s: %s is out of range; give seconds, or 13, 16 or 19 digits", name,
                            text);
    return NULL;
}

static struct error *read_name(const char *name, struct description *description)
{
    if (!name)
        return error_create(ERROR_USAGE,
                            "the parameter \"name\" is required: add name=SERVICE to the URL");
    struct span rest = span_of(name);
    span_split(&rest, '{', &description->application);
    description->application = trim_blanks(description->application);
    if (!strchr(name, '{'))
        return NULL;
    rest = trim_blanks(rest);
    if (!span_ends_with(rest, "}"))
        return error_create(ERROR_USAGE, "name: the labels of \"%s\" do not end with }", name);
    description->labels = (struct span){rest.data, rest.length - 1};
    return NULL;
}

static struct error *describe(const struct request *request, struct description *description)
{
    const char *format = request_parameter(request, "format");
    static const char *const unread[] = {"trie", "tree", "lines", "speedscope"};
    for (size_t i = 0; format && i < ARRAY_SIZE(unread); i++) {
        if (strcmp(format, unread[i]) == 0)
            return error_create(ERROR_UNSUPPORTED,
                                "format=%s is not taken here; send pprof, jfr or folded", format);
    }
    TRY(read_name(request_parameter(request, "name"), description));
    description->from = request->arrival;
    TRY(read_time(request, "from", &description->from));
    TRY(read_time(request, "until", &description->until));
    const char *rate = request_parameter(request, "sampleRate");
    if (!rate)
        return NULL;
    return error_wrap(parse_integer(rate, 0, SECOND, &description->rate), "sampleRate");
}

static struct error *add_labels(const struct description *description, struct batch *batch,
                                series_label_vector *labels)
{
    TRY(batch_add_label(batch, span_of(LABEL_SERVICE), description->application, labels));
    struct span rest = description->labels;
    for (struct span pair; span_split(&rest, ',', &pair);) {
        struct span key = pair = trim_blanks(pair);
        if (!pair.length)
            continue;
        if (!memchr(pair.data, '=', pair.length))
            return error_create(ERROR_USAGE, "name: the label \"%.*s\" has no =", (int)pair.length,
                                pair.data);
        span_split(&pair, '=', &key);
        TRY(error_wrap(batch_add_label(batch, trim_blanks(key), trim_blanks(pair), labels),
                       "name"));
    }
    return NULL;
}

static const struct folded_type {
    const char *suffix, *name, *unit;
    bool is_sampled_time; /* the file has counts of samples */
} folded_types[] = {
    {"cpu", TYPE_CPU, "nanoseconds", true},        {"itimer", TYPE_CPU, "nanoseconds", true},
    {"wall", "wall", "nanoseconds", true},         {"alloc_space", "alloc_space", "bytes"},
    {"alloc_objects", "alloc_objects", "count"},   {"inuse_space", "inuse_space", "bytes"},
    {"inuse_objects", "inuse_objects", "count"},   {"lock_count", "lock_count", "count"},
    {"lock_duration", "lock_time", "nanoseconds"},
};

/* Takes the type off the end of "cart.alloc_space". NULL if it is unknown. */
static const struct folded_type *take_type(struct span *application)
{
    const char *dot = memrchr(application->data, '.', application->length);
    if (!dot)
        return folded_types;
    size_t length = (size_t)(dot - application->data);
    for (size_t i = 0; i < ARRAY_SIZE(folded_types); i++) {
        if (span_is((struct span){dot + 1, application->length - length - 1},
                    folded_types[i].suffix)) {
            application->length = length;
            return &folded_types[i];
        }
    }
    return NULL;
}

static struct sample_type type_of(struct profile *profile, const char *name, const char *unit)
{
    return (struct sample_type){profile_add_text(profile, name), profile_add_text(profile, unit)};
}

/* Folded text is bare numbers, so the URL says what they are. */
static struct error *give_type(struct description *description, struct profile *profile)
{
    const struct folded_type *type = take_type(&description->application);
    if (!type)
        return error_create(ERROR_USAGE, "name: what follows the last dot must be the type of the "
                                         "stacks, such as .cpu, .wall or .alloc_space");
    if (profile->types.count != 1 || measure_of(profile, 0).in_millionths)
        return error_create(ERROR_INPUT, "each folded stack must end in one whole number");
    profile->types.items[0] = type_of(profile, type->name, type->unit);
    profile->default_type = 0;
    if (!type->is_sampled_time)
        return NULL;
    profile->period_type = profile->types.items[0];
    profile->period = SECOND / (description->rate ? description->rate : DEFAULT_SAMPLE_RATE);
    vector_for_each(value, &profile->values) {
        if (__builtin_mul_overflow(*value, profile->period, value))
            return error_create(ERROR_INPUT, "a count of samples is too large to be a time");
    }
    return NULL;
}

/* NULL if there is none. */
static struct sample_type *find_type(const struct profile *profile, struct span name)
{
    vector_for_each(type, &profile->types) {
        if (span_equal(profile_string(profile, type->name), name))
            return type;
    }
    return NULL;
}

static void configure_type(struct json_reader *json, struct profile *profile,
                           struct sample_type *type)
{
    struct span key;
    for (json_enter_object(json); json_next_member(json, &key);) {
        if (json_take_null(json))
            continue;
        if (span_is(key, "display-name")) {
            struct span name = json_read_string(json);
            if (name.length && !find_type(profile, name))
                type->name = profile_add_string(profile, name);
        } else if (!span_is(key, "cumulative")) {
            json_skip(json);
        } else if (json_read_bool(json)) {
            json_fail(json, "cumulative values would be counted again with every upload; "
                            "use a client that sends differences");
        }
    }
}

/* Only the display names tell Go's mutex profile from its block profile. */
static struct error *configure_types(struct span text, struct profile *profile)
{
    CLEANUP(json_reader_deinit) struct json_reader json = {text};
    struct span key;
    for (json_enter_object(&json); json_next_member(&json, &key);) {
        struct sample_type *type = find_type(profile, key);
        if (type)
            configure_type(&json, profile, type);
        else
            json_skip(&json);
    }
    return error_wrap(json_finish(&json), "sample_type_config");
}

static struct error *open_form(const struct request *request, struct span *body,
                               struct span *configuration)
{
    CLEANUP(vector_deinit) part_vector parts = {0};
    TRY(multipart_read(request_header(request, "Content-Type"), *body, &parts));
    if (multipart_find(&parts, "prev_profile"))
        return error_create(ERROR_UNSUPPORTED,
                            "prev_profile is not taken; use a client that sends differences");
    const struct part *part = multipart_find(&parts, "profile");
    part = part ? part : multipart_find(&parts, "jfr");
    if (!part)
        return error_create(ERROR_INPUT, "the form has no part called \"profile\" or \"jfr\"");
    *body = part->content;
    part = multipart_find(&parts, "sample_type_config");
    if (part)
        *configuration = part->content;
    return NULL;
}

/* Some clients call a bare pprof body a form. */
static bool is_form(const struct request *request, struct span body)
{
    const char *format = request_parameter(request, "format");
    return request_has_type(request, "multipart/form-data") &&
           (!format || strcmp(format, "pprof") != 0 || span_starts_with(body, "--"));
}

static struct error *read_profile(struct span bytes, struct description *description,
                                  struct profile *profile)
{
    struct read_report report = {0};
    TRY(format_read(bytes, &upload_read_limits, &report, profile));
    /* The reply has no body in which to say that a part was left out. */
    if (report.skipped_lines)
        return error_create(ERROR_INPUT, "line %zu of the profile makes no sense as %s",
                            report.first_skipped_line, report.format->name);
    for (size_t i = 0; i < report.note_count; i++)
        log_message("an upload of %.*s: %s", (int)description->application.length,
                    description->application.data, profile_text(profile, report.notes[i]));
    if (!profile->duration && description->until > description->from)
        profile->duration = description->until - description->from;
    if (report.format == &folded_format)
        return give_type(description, profile);
    if (description->rate && !profile->period && profile->types.count == 1 &&
        find_type(profile, span_of("samples"))) {
        profile->period_type = type_of(profile, TYPE_CPU, "nanoseconds");
        profile->period = SECOND / description->rate;
    }
    return NULL;
}

static struct error *decode(const struct request *request, struct description *description,
                            struct batch *batch)
{
    CLEANUP(turn_endp) sem_t *turn UNUSED = turn_take(request->decoders);
    CLEANUP(strbuf_deinit) struct strbuf inflated = {0};
    struct span body;
    struct span configuration = {0};
    TRY(request_inflate(request, DEFAULT_INFLATED_SIZE, &inflated, &body));
    if (is_form(request, body))
        TRY(open_form(request, &body, &configuration));
    /* As from a client whose program was idle. */
    if (!body.length)
        return NULL;
    struct batch_item *item = NULL;
    TRY(batch_add(batch, &item));
    TRY(read_profile(body, description, &item->profile));
    if (configuration.length)
        TRY(configure_types(configuration, &item->profile));
    return add_labels(description, batch, &item->labels);
}

/* Clients take anything but 200 for a failure. */
struct error *handle_pyroscope_ingest(const struct request *request,
                                      struct response *response UNUSED)
{
    struct description description = {0};
    TRY(describe(request, &description));
    CLEANUP(batch_deinit) struct batch batch = {0};
    TRY(decode(request, &description, &batch));
    return batch_store(&batch, request, description.from);
}
