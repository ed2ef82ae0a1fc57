#include "cli/top_live.h"

#include <poll.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "capture/procfs.h"
#include "cli/sampling.h"
#include "cli/supervisor.h"
#include "cli/top_view.h"

/* How often the targets are checked on. */
#define CHECK_INTERVAL (200 * MILLISECOND)
#define LEAST_INTERVAL (100 * MILLISECOND)
/* An interval's stacks are all in memory until it ends. */
#define LONGEST_INTERVAL (600 * SECOND)
/* The last report fits the window: these are its other lines, a message and the prompt. */
#define REPORT_MARGIN 9

#define FIELD(name) offsetof(struct live_settings, name)

const struct option_spec live_options[] = {
    FREQUENCY_FLAG(FIELD(frequency)),
    {"duration", 'd', OPTION_DURATION, FIELD(duration), "DURATION", NULL, "Stop after this long"},
    {"interval", 'i', OPTION_DURATION, FIELD(interval), "DURATION", "1s", "Refresh this often"},
    INTERPRETER_FRAMES_FLAG(FIELD(interpreter_frames)),
    {0},
};

bool live_settings_are_given(const struct live_settings *settings)
{
    return settings->targets.no_children || settings->frequency != DEFAULT_FREQUENCY ||
           settings->interpreter_frames || settings->duration || settings->interval != SECOND;
}

struct live {
    const struct ask_settings *asked;
    const struct live_settings *settings;
    u32_vector pids;
    struct strbuf title;
    struct supervisor supervisor;
    struct recorder *recorder;
    struct recorder_counts at_reset;
    struct top_view view;
    size_t report_limit;
    bool has_screen;
    bool frozen;
    bool has_reported;
    bool reader_has_gone;
};

static void live_deinit(struct live *live)
{
    terminal_close();
    recorder_destroyp(&live->recorder);
    supervisor_deinit(&live->supervisor);
    top_view_deinit(&live->view);
    strbuf_deinit(&live->title);
    vector_deinit(&live->pids);
}

static struct error *write_title(struct live *live)
{
    CLEANUP(closep) int proc = -1;
    TRY(procfs_open(&proc));
    vector_for_each(pid, &live->pids) {
        strbuf_printf(&live->title, "%s%u: ", live->title.length ? "; " : "process ", *pid);
        procfs_add_command_line(proc, *pid, live->pids.count > 1 ? 40 : 200, &live->title);
    }
    live->view.title = strbuf_text(&live->title);
    return NULL;
}

static struct error *read_request(struct live *live)
{
    const struct ask_settings *asked = live->asked;
    if (live->settings->interval < LEAST_INTERVAL || live->settings->interval > LONGEST_INTERVAL)
        return error_create(ERROR_USAGE, "--interval must be from 100ms to 10m");
    TRY(analysis_check(&top_analysis, &asked->request));
    TRY(file_check_writable(asked->output));
    struct top_settings top;
    TRY(top_read_settings(&asked->request, &top));
    bool to_stdout = strcmp(asked->output, "-") == 0;
    live->has_screen = terminal_is_present() && !(asked->json && to_stdout);
    live->report_limit = top.limit;
    live->view.by = top.by;
    /* Unless told, a screen shows as many rows as fit. */
    live->view.limit = asked->request.limit && *asked->request.limit ? top.limit : 0;
    return NULL;
}

static struct recorder_counts counts_since_reset(const struct live *live)
{
    struct recorder_counts counts = recorder_counts(live->recorder);
    counts.samples -= live->at_reset.samples;
    counts.lost -= live->at_reset.lost;
    counts.truncated -= live->at_reset.truncated;
    counts.native_only -= live->at_reset.native_only;
    counts.unnamed -= live->at_reset.unnamed;
    counts.unfollowed -= live->at_reset.unfollowed;
    counts.event_losses -= live->at_reset.event_losses;
    return counts;
}

static struct error *end_interval(struct live *live)
{
    CLEANUP(service_profiles_deinit) service_profile_vector profiles = {0};
    recorder_take(live->recorder, &profiles);
    live->view.counts = counts_since_reset(live);
    return top_view_add(&live->view, &live->asked->request, &profiles.items[0].profile);
}

static struct error *prepare(struct live *live)
{
    const struct live_settings *settings = live->settings;
    const char *type = live->asked->request.type;
    TRY(targets_parse(&settings->targets, &live->pids));
    TRY(read_request(live));
    struct sampling_settings sampling = {"auto", type && *type ? type : "cpu",
                                         .interpreter_frames = settings->interpreter_frames};
    struct recorder_options options = {.children = !settings->targets.no_children,
                                       .label_ids = true};
    CLEANUP(label_set_deinit) struct label_set labels = {0};
    TRY(sampling_prepare(&sampling, settings->frequency, &options, &labels));
    TRY(targets_check(&live->pids));
    TRY(write_title(live));

    TRY(supervisor_init(&live->supervisor, &(text_vector){0}));
    if (live->has_screen)
        TRY(terminal_open(&live->supervisor.signals));
    TRY(recorder_create(&options, &live->recorder));
    TRY(targets_add(&live->pids, live->recorder));
    /* An empty one, so that there is something to draw. */
    return end_interval(live);
}

static void draw(struct live *live)
{
    CLEANUP(strbuf_deinit) struct strbuf notice = {0};
    if (live->frozen)
        strbuf_add_text(&notice, "frozen; sampling goes on, and the next refresh has all of it");
    else
        terminal_add_last_message(&notice);
    CLEANUP(strbuf_deinit) struct strbuf screen = {0};
    live->view.coloured = wants_colour(STDOUT_FILENO);
    top_view_write_screen(&live->view, terminal_size(), strbuf_span(&notice), &screen);
    terminal_draw(strbuf_span(&screen));
}

/* As `head` does when it has had enough. */
static bool reader_has_gone(void)
{
    struct pollfd output = {STDOUT_FILENO};
    return poll(&output, 1, 0) > 0;
}

static struct error *report(struct live *live)
{
    const char *output = live->asked->output;
    bool to_stdout = strcmp(output, "-") == 0;
    struct top_view view = live->view;
    view.limit = live->report_limit;
    view.coloured = to_stdout && wants_colour(STDOUT_FILENO);
    CLEANUP(strbuf_deinit) struct strbuf text = {0};
    if (live->asked->json) {
        top_view_write_json(&view, &text);
    } else {
        strbuf_add_text(&text, live->has_reported ? "\n" : "");
        top_view_write_text(&view, &text);
    }
    live->has_reported = true;
    struct error *error = file_write(output, strbuf_span(&text));
    if (!error || !to_stdout || !reader_has_gone())
        return error;
    error_destroy(error);
    live->reader_has_gone = true;
    return NULL;
}

static void reset(struct live *live)
{
    CLEANUP(service_profiles_deinit) service_profile_vector discarded = {0};
    recorder_take(live->recorder, &discarded);
    live->at_reset = recorder_counts(live->recorder);
    top_view_reset(&live->view);
}

/* False if it asks us to quit. */
static bool obey(struct live *live, char key)
{
    static const enum top_grouping next_grouping[] = {
        [TOP_BY_FUNCTION] = TOP_BY_LINE,
        [TOP_BY_LINE] = TOP_BY_FILE,
        [TOP_BY_FILE] = TOP_BY_MODULE,
        [TOP_BY_MODULE] = TOP_BY_FUNCTION,
    };
    struct top_view *view = &live->view;
    int letter = key >= 'A' && key <= 'Z' ? key - 'A' + 'a' : key;
    if (key >= '1' && key < '1' + RUNNING_COLUMN_COUNT)
        view->sort = (enum running_column)(key - '1');
    else if (letter == 's')
        view->sort = (view->sort + 1) % RUNNING_COLUMN_COUNT;
    else if (letter == 'g')
        view->by = next_grouping[view->by];
    else if (letter == 'r')
        reset(live);
    else if (key == ' ')
        live->frozen = !live->frozen;
    return letter != 'q';
}

/* Nobody would empty the ring while we are stopped, so we do not sample then. */
static struct error *suspend(struct live *live)
{
    recorder_stop(live->recorder);
    TRY(end_interval(live));
    terminal_suspend();
    recorder_start(live->recorder);
    return NULL;
}

/* Returns at the deadline, or sooner. */
static struct error *wait_on_screen(struct live *live, int64_t deadline, bool *goes_on)
{
    char key;
    switch (terminal_wait(deadline, &key)) {
    case TERMINAL_DEADLINE:
        return NULL;
    case TERMINAL_END:
        *goes_on = false;
        return NULL;
    case TERMINAL_KEY:
        *goes_on = obey(live, key);
        break;
    case TERMINAL_SUSPEND:
        TRY(suspend(live));
        break;
    case TERMINAL_CHANGED:
        break;
    }
    draw(live);
    return NULL;
}

static struct error *refresh(struct live *live)
{
    /* A screen that is left frozen must not let the stacks pile up. */
    if (live->frozen && clock_wall() - live->view.end < LONGEST_INTERVAL)
        return NULL;
    TRY(end_interval(live));
    if (live->has_screen)
        draw(live);
    else if (strcmp(live->asked->output, "-") == 0)
        TRY(report(live));
    return NULL;
}

static struct error *watch(struct live *live)
{
    const struct live_settings *settings = live->settings;
    int64_t now = clock_monotonic();
    int64_t end =
        settings->duration ? now + MIN(settings->duration, NO_DEADLINE - now) : NO_DEADLINE;
    int64_t next = now + settings->interval;
    for (bool goes_on = true; goes_on && !live->reader_has_gone;) {
        int64_t deadline = MIN(MIN(next, end), now + CHECK_INTERVAL);
        if (live->has_screen)
            TRY(wait_on_screen(live, deadline, &goes_on));
        else
            goes_on = supervisor_wait(&live->supervisor, deadline) == WAKE_DEADLINE;
        now = clock_monotonic();
        if (now >= end)
            break;
        if (!recorder_has_targets(live->recorder)) {
            log_message("%s ended",
                        live->pids.count > 1 ? "the processes have" : "the process has");
            break;
        }
        if (goes_on && now >= next) {
            TRY(refresh(live));
            /* Refreshes that were missed, as when reading debug information, are not made up. */
            now = clock_monotonic();
            next += ((now - next) / settings->interval + 1) * settings->interval;
        }
    }
    return NULL;
}

struct error *top_live(const struct ask_settings *asked, const struct live_settings *settings)
{
    CLEANUP(live_deinit) struct live live = {asked, settings};
    TRY(prepare(&live));
    recorder_start(live.recorder);
    TRY(watch(&live));
    recorder_stop(live.recorder);
    terminal_close();
    if (live.has_screen && !live.view.limit && strcmp(asked->output, "-") == 0)
        live.report_limit = (size_t)MAX(terminal_size().rows - REPORT_MARGIN, 3);
    if (live.reader_has_gone)
        return NULL;
    TRY(end_interval(&live));
    /* The last interval may be a sliver, and what is left on show is about the whole. */
    live.view.sort =
        live.view.sort == RUNNING_CURRENT_TOTAL ? RUNNING_TOTAL : MAX(live.view.sort, RUNNING_SELF);
    return report(&live);
}
