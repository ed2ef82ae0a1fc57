/*
 * The libFuzzer target of every reader; `--format=NAME` says which. Whatever is read must be a
 * sound profile, and must keep its totals through pprof and the formats of timelines.
 */
#include "formats/reader.h"
#include "profile/time_range.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const struct format *const formats[] = {
#define FORMAT(name) &name##_format,
#include "formats/formats.def"
#undef FORMAT
};

static const struct format *format;

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    const char *wanted = "";
    for (int i = 1; i < *argc; i++) {
        if (span_starts_with(span_of((*argv)[i]), "--format="))
            wanted = strchr((*argv)[i], '=') + 1;
    }
    for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
        if (formats[i]->read && !*wanted)
            puts(formats[i]->name);
        if (formats[i]->read && strcmp(formats[i]->name, wanted) == 0)
            format = formats[i];
    }
    if (!format)
        exit(*wanted ? 2 : 0);
    return 0;
}

static void require(bool condition, const char *what)
{
    if (!condition) {
        fprintf(stderr, "unsound: %s\n", what);
        abort();
    }
}

static void check_sound(const struct profile *profile)
{
    size_t strings = interner_count(&profile->strings);
    vector_for_each(frame, &profile->frames) {
        require(frame->name && frame->name < strings && frame->file < strings &&
                    frame->module < strings && frame->kind < FRAME_KIND_COUNT,
                "a frame");
    }
    for (uint32_t id = 1; id <= profile->stacks.count; id++) {
        struct stack stack = profile_stack(profile, id);
        require(stack.parent < id && stack.frame && stack.frame <= profile->frames.count,
                "a stack");
    }
    vector_for_each(sample, &profile->samples) {
        require(sample->stack <= profile->stacks.count &&
                    sample->labels < interner_count(&profile->label_sets),
                "a sample");
    }
    require(profile->values.count == profile->samples.count * profile->types.count, "the values");
}

static void check_round_trip(const struct format *through, const struct profile *profile)
{
    CLEANUP(strbuf_deinit) struct strbuf bytes = {0};
    CLEANUP(profile_deinit) struct profile copy = {0};
    CLEANUP(error_destroyp)
    struct error *error = format_write(through, profile, NULL, &bytes);
    if (!error)
        error = format_read(strbuf_span(&bytes), NULL, NULL, &copy);
    require(!error, error ? error->message : "");
    require(copy.types.count == profile->types.count, "the types of its copy");
    for (size_t column = 0; column < profile->types.count; column++) {
        /* Sums stop at the ends of the range, and there their order matters. */
        __int128 magnitude = 0;
        for (size_t i = 0; i < profile->samples.count; i++) {
            __int128 value = profile_values(profile, i)[column];
            magnitude += value < 0 ? -value : value;
        }
        require(magnitude > INT64_MAX ||
                    profile_total(profile, column) == profile_total(&copy, column),
                "the totals of its copy");
    }
}

static void check_cut(const struct profile *profile)
{
    CLEANUP(profile_deinit) struct profile part = {0};
    error_destroy(time_range_cut((struct time_range){1000, 5000000}, profile, &part));
    check_sound(&part);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct span bytes = {(const char *)data, size};
    /* Small limits keep each run quick, and are reached. */
    struct read_limits limits = {
        .inflated_size = MiB(1), .depth = 2000, .stacks = 20000, .keeps_times = size % 2};
    CLEANUP(profile_deinit) struct profile profile = {0};
    CLEANUP(error_destroyp) struct error *error = NULL;
    if (format->recognise(bytes)) {
        error = format->read(&(struct reader){&profile, limits, {format}}, bytes);
    } else {
        /* This covers recognition, compression and text encodings. */
        error = format_read(bytes, &limits, NULL, &profile);
    }
    if (error)
        return 0;
    check_sound(&profile);
    /* Compressing is slow, so only some inputs get it. */
    if (size % 8 == 0 && profile.types.count)
        check_round_trip(&pprof_format, &profile);
    if (size % 4 == 1 && profile.types.count)
        check_round_trip(size % 8 == 1 ? &firefox_format : &trace_event_format, &profile);
    if (limits.keeps_times)
        check_cut(&profile);
    return 0;
}
