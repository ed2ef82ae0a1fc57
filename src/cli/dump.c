#include "recorder/dump.h"

#include <unistd.h>

#include "analysis/table.h"
#include "base/file.h"
#include "base/log.h"
#include "cli/ask.h"
#include "cli/sampling.h"
#include "cli/targets.h"
#include "profile/recorded.h"

struct dump_settings {
    struct target_settings targets;
    bool interpreter_frames;
    struct filter_request filter;
    bool json;
    const char *output;
};

#define FIELD(name) offsetof(struct dump_settings, name)

static const struct option_spec dump_options[] = {
    INTERPRETER_FRAMES_FLAG(FIELD(interpreter_frames)),
    {"hide", 0, OPTION_TEXT, FIELD(filter.hide), "RE", NULL,
     "Remove the functions that match from stacks"},
    {"hide-native", 0, OPTION_SWITCH, FIELD(filter.hide_native),
     .help = "Remove native frames from stacks"},
    {"hide-kernel", 0, OPTION_SWITCH, FIELD(filter.hide_kernel),
     .help = "Remove kernel frames from stacks"},
    {"hide-inlined", 0, OPTION_SWITCH, FIELD(filter.hide_inlined),
     .help = "Remove inlined frames from stacks"},
    {"json", 0, OPTION_SWITCH, FIELD(json), .help = "Answer in JSON"},
    {"output", 'o', OPTION_TEXT, FIELD(output), "FILE", "-", "Write the answer here"},
    {0},
};

enum {
    /* Places line up after names that are no longer than this. */
    MOST_NAME_COLUMNS = 40,
};

static const char *const state_names[] = {
    [THREAD_RUNNING] = "running",   [THREAD_RUNNABLE] = "runnable",
    [THREAD_SLEEPING] = "sleeping", [THREAD_UNINTERRUPTIBLE] = "uninterruptible",
    [THREAD_STOPPED] = "stopped",   [THREAD_TRACED] = "traced",
    [THREAD_EXITED] = "exited",
};

struct listing {
    const struct dump *dump;
    const struct profile *profile; /* filtered */
    struct map samples;            /* by thread id */
    u32_vector frames;             /* of the thread at hand, the leaf first */
    VECTOR(struct label) context;  /* its labels, but for those that every thread has */
};

static void listing_deinit(struct listing *listing)
{
    map_deinit(&listing->samples);
    vector_deinit(&listing->context);
    vector_deinit(&listing->frames);
}

static void index_stacks(struct listing *listing)
{
    vector_for_each(sample, &listing->profile->samples) {
        struct label_list labels = profile_labels(listing->profile, sample->labels);
        for (size_t i = 0; i < labels.count; i++) {
            if (span_is(profile_string(listing->profile, labels.items[i].key), "tid"))
                map_put(&listing->samples, (uint64_t)labels.items[i].number)->pointer = sample;
        }
    }
}

static void turn_to(struct listing *listing, const struct dumped_thread *thread)
{
    const struct sample *sample = map_get(&listing->samples, thread->tid);
    profile_stack_frames(listing->profile, sample ? sample->stack : 0, &listing->frames);
    struct label_list labels = profile_labels(listing->profile, sample ? sample->labels : 0);
    listing->context.count = 0;
    for (size_t i = 0; i < labels.count; i++) {
        struct span key = profile_string(listing->profile, labels.items[i].key);
        if (labels.items[i].text && !span_is(key, SAMPLE_PROCESS) && !span_is(key, SAMPLE_THREAD))
            vector_push(&listing->context, labels.items[i]);
    }
}

static void write_frame_json(const struct profile *profile, const struct frame *frame,
                             struct json_writer *json)
{
    json_begin_object(json);
    json_add_string(json_key(json, "name"), profile_string(profile, frame->name));
    json_add_text(json_key(json, "kind"), frame_kind_name(frame->kind));
    json_add_string(json_key(json, "file"), profile_string(profile, frame->file));
    json_add_int(json_key(json, "line"), frame->line);
    json_add_string(json_key(json, "module"), profile_string(profile, frame->module));
    json_add_bool(json_key(json, "inlined"), frame->inlined);
    json_end_object(json);
}

static void write_thread_json(struct listing *listing, const struct dumped_thread *thread,
                              struct json_writer *json)
{
    json_begin_object(json);
    json_add_int(json_key(json, "tid"), thread->tid);
    json_add_text(json_key(json, "name"), thread->name);
    json_add_text(json_key(json, "state"), state_names[thread->state]);
    if (thread->fault)
        json_add_text(json_key(json, "error"), thread->fault);
    json_begin_array(json_key(json, "frames"));
    turn_to(listing, thread);
    vector_for_each(id, &listing->frames)
        write_frame_json(listing->profile, profile_frame(listing->profile, *id), json);
    json_end_array(json);
    if (listing->context.count) {
        json_begin_object(json_key(json, "labels"));
        vector_for_each(label, &listing->context)
            json_add_string(json_key(json, profile_text(listing->profile, label->key)),
                            profile_string(listing->profile, label->text));
        json_end_object(json);
    }
    json_end_object(json);
}

static void write_json(struct listing *listing, struct strbuf *out)
{
    struct json_writer json = {out};
    json_begin_object(&json);
    json_add_text(json_key(&json, "time"), format_time(listing->dump->time).text);
    json_begin_array(json_key(&json, "processes"));
    vector_for_each(process, &listing->dump->processes) {
        json_begin_object(&json);
        json_add_int(json_key(&json, "pid"), process->pid);
        json_add_int(json_key(&json, "parent"), process->parent);
        json_add_string(json_key(&json, "command"), strbuf_span(&process->command));
        json_begin_array(json_key(&json, "threads"));
        vector_for_each(thread, &process->threads)
            write_thread_json(listing, thread, &json);
        json_end_array(&json);
        json_end_object(&json);
    }
    json_end_array(&json);
    json_end_object(&json);
    strbuf_add_char(out, '\n');
}

static void write_frame_text(const struct profile *profile, const struct frame *frame,
                             size_t name_columns, const struct table *table)
{
    /* An interpreter's frames are what its user looks for. */
    bool is_managed = frame->kind > FRAME_MARKER;
    struct span name = profile_string(profile, frame->name);
    strbuf_add_text(table->out, "    ");
    table_add_text(table, is_managed ? STYLE_HEADING : style_of_kind(frame->kind), name);
    if (frame->file || frame->module)
        strbuf_printf(table->out, "%*s  ", (int)(name_columns - MIN(name.length, name_columns)),
                      "");
    if (frame->file && frame->line)
        table_add_note(table, "%s:%u", profile_text(profile, frame->file), frame->line);
    else
        table_add_note(table, "%s",
                       profile_text(profile, frame->file ? frame->file : frame->module));
    if (frame->inlined)
        table_add_note(table, " (inlined)");
    strbuf_add_char(table->out, '\n');
}

static void write_thread_text(struct listing *listing, const struct dumped_thread *thread,
                              const struct table *table)
{
    const struct profile *profile = listing->profile;
    strbuf_printf(table->out, "\nThread %u \"", thread->tid);
    table_add_text(table, STYLE_PLAIN, span_of(thread->name));
    strbuf_printf(table->out, "\" (%s)\n", state_names[thread->state]);
    if (thread->fault) {
        CLEANUP(freep) char *fault = xasprintf("    [not read: %s]", thread->fault);
        table_add_text(table, STYLE_MARKER, span_of(fault));
        strbuf_add_char(table->out, '\n');
    }
    turn_to(listing, thread);
    vector_for_each(label, &listing->context) {
        table_add_note(table, "  %s=%s", profile_text(profile, label->key),
                       profile_text(profile, label->text));
        strbuf_add_char(table->out, '\n');
    }
    size_t name_columns = 0;
    vector_for_each(id, &listing->frames) {
        size_t length = profile_string(profile, profile_frame(profile, *id)->name).length;
        if (length <= MOST_NAME_COLUMNS)
            name_columns = MAX(name_columns, length);
    }
    vector_for_each(id, &listing->frames)
        write_frame_text(profile, profile_frame(profile, *id), name_columns, table);
}

static void write_text(struct listing *listing, bool coloured, struct strbuf *out)
{
    struct table table = {out, coloured ? RENDER_COLOURED_TEXT : RENDER_TEXT};
    vector_for_each(process, &listing->dump->processes) {
        strbuf_add_text(out, out->length ? "\n" : "");
        CLEANUP(freep)
        char *title = xasprintf("Process %u: %s", process->pid,
                                process->command.length ? process->command.data
                                                        : process->threads.items[0].name);
        table_add_text(&table, STYLE_HEADING, span_of(title));
        strbuf_add_char(out, '\n');
        vector_for_each(thread, &process->threads)
            write_thread_text(listing, thread, &table);
    }
}

/* Says what is missing. It is a failure if everything is. */
static struct error *account(const struct dump *dump)
{
    size_t unread = 0;
    const char *fault = NULL;
    vector_for_each(process, &dump->processes) {
        vector_for_each(thread, &process->threads) {
            unread += thread->fault != NULL;
            fault = fault ? fault : thread->fault;
        }
    }
    const struct recorder_counts *counts = &dump->counts;
    uint64_t read = counts->samples - counts->lost;
    if (!read && fault)
        return error_create(ERROR_SYSTEM, "no thread could be read: %s", fault);
    if (unread || counts->truncated || counts->native_only)
        log_message(
            "of %s threads: %s not read, %s truncated, %s without their interpreter's frames",
            format_count((int64_t)(read + unread)).text, format_count((int64_t)unread).text,
            format_count((int64_t)counts->truncated).text,
            format_count((int64_t)counts->native_only).text);
    return NULL;
}

static struct error *write_dump(const struct dump_settings *settings, const struct dump *dump)
{
    CLEANUP(listing_deinit) struct listing listing = {dump};
    CLEANUP(profile_deinit) struct profile storage = {0};
    TRY(filter_apply(&settings->filter, &dump->profile, &storage, &listing.profile));
    index_stacks(&listing);
    CLEANUP(strbuf_deinit) struct strbuf text = {0};
    if (settings->json)
        write_json(&listing, &text);
    else
        write_text(&listing, strcmp(settings->output, "-") == 0 && wants_colour(STDOUT_FILENO),
                   &text);
    return file_write(settings->output, strbuf_span(&text));
}

static struct error *run_dump(const void *untyped, const text_vector *operands, int *status UNUSED)
{
    const struct dump_settings *settings = untyped;
    CLEANUP(vector_deinit) u32_vector pids = {0};
    TRY(targets_parse(&settings->targets, &pids));
    if (operands->count || !pids.count)
        return error_create(ERROR_USAGE, "name running processes, as in \"smolder dump -p PID\"");
    TRY(filter_check(&settings->filter));
    TRY(file_check_writable(settings->output));
    TRY(targets_check(&pids));
    struct recorder_options options = {
        .sampler = "auto",
        .frequency = DEFAULT_FREQUENCY,
        .children = !settings->targets.no_children,
        .interpreter_frames = settings->interpreter_frames,
    };
    CLEANUP(dump_deinit) struct dump dump = {0};
    TRY(dump_take(&options, &pids, &dump));
    TRY(write_dump(settings, &dump));
    return account(&dump);
}

const struct command dump_command = {
    .name = "dump",
    .summary = "Print the stack of every thread, blocked ones too",
    .operands = "-p PID,...",
    .details = "Shows where each thread of the processes and their descendants is now, the\n"
               "innermost frame first. No blocked thread is stopped or woken. It needs what\n"
               "\"record\" does, and leave to read the processes' memory.",
    .options.groups =
        (const struct option_group[]){{target_options, FIELD(targets)}, {dump_options}, {0}},
    .settings_size = sizeof(struct dump_settings),
    .run = run_dump,
};
