#include "markers/journal.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "markers/name.h"

#define UNNAMED "[unnamed]"

static struct marker_state *state_of(const struct journal *journal)
{
    return (void *)journal->lane.shared->state;
}

static char *shared_names(const struct journal *journal)
{
    return (char *)(state_of(journal) + 1);
}

static uint16_t names_size(const struct journal *journal)
{
    return journal->starts[journal->depth];
}

static void count(const struct journal *journal, enum marker_counter counter, uint64_t amount)
{
    channel_count(journal->lane.channel, counter, amount);
}

static void note_thread_name(struct marker_state *state)
{
    int saved = errno;
    prctl(PR_GET_NAME, state->thread);
    errno = saved;
}

static void add_state(struct journal *journal, int64_t now)
{
    struct marker_state *state = state_of(journal);
    note_thread_name(state);
    if (!state->since)
        state->since = __atomic_load_n(&journal->lane.channel->header->granted, __ATOMIC_RELAXED);
    struct marker_record record = {RECORD_STATE, sizeof(*state) + names_size(journal),
                                   (uint32_t)state->serial, now};
    lane_add(&journal->lane, &record, sizeof(record));
    lane_add(&journal->lane, state, sizeof(*state));
    lane_add(&journal->lane, journal->names, names_size(journal));
    journal->owes_state = false;
}

/* Returns its time; or 0, if it went unrecorded. */
static int64_t add_record(struct journal *journal, enum marker_record_kind kind, const char *name,
                          size_t length)
{
    struct lane *lane = &journal->lane;
    int64_t now = channel_time_if_heard(lane->channel);
    size_t size = sizeof(struct marker_record) + length;
    if (journal->owes_state)
        size += sizeof(struct marker_record) + sizeof(struct marker_state) + names_size(journal);
    if (!now || !lane_has_room(lane, size)) {
        journal->owes_state = true;
        if (!now || !lane_next_block(lane, now))
            return 0;
    }
    if (journal->owes_state)
        add_state(journal, now);
    struct marker_record record = {kind, length, (uint32_t)state_of(journal)->serial, now};
    lane_add(lane, &record, sizeof(record));
    lane_add(lane, name, length);
    lane_publish(lane);
    return now;
}

void journal_open(struct journal *journal, struct channel *channel)
{
    journal->lane = lane_take(channel);
    journal->owes_state = true;
    if (!journal->lane.shared)
        return;
    struct marker_state *state = state_of(journal);
    lane_begin_change(&journal->lane);
    state->tid = (uint32_t)syscall(SYS_gettid);
    note_thread_name(state);
    state->since = channel_time_if_heard(channel);
    state->names_size = names_size(journal);
    memcpy(shared_names(journal), journal->names, names_size(journal));
    lane_end_change(&journal->lane);
}

void journal_close(struct journal *journal)
{
    if (journal->depth)
        count(journal, COUNTER_UNBALANCED, journal->depth + journal->excess);
    journal->excess = 0;
    while (journal->depth)
        journal_end(journal);
    lane_release(&journal->lane);
}

static size_t copy_name(const struct journal *journal, const char *name, char *out)
{
    bool is_cut;
    size_t length = name_copy(name && *name ? name : UNNAMED, MARKER_MAX_NAME, out, &is_cut);
    if (is_cut)
        count(journal, COUNTER_CUT_NAMES, 1);
    return length;
}

void journal_mark(struct journal *journal, const char *name)
{
    if (!journal->lane.shared) {
        count(journal, COUNTER_REFUSED, 1);
        return;
    }
    lane_begin_change(&journal->lane);
    if (channel_lease(journal->lane.channel) > SHIM_LEASE_LAPSED) {
        char copy[MARKER_MAX_NAME];
        add_record(journal, RECORD_MARKER, copy, copy_name(journal, name, copy));
    } else {
        journal->owes_state = true;
    }
    state_of(journal)->serial++;
    state_of(journal)->markers++;
    lane_end_change(&journal->lane);
}

/* Goes one region deeper, whose name and end are already in place; or one back. */
static void set_depth(struct journal *journal, uint32_t depth)
{
    if (!journal->lane.shared) {
        count(journal, COUNTER_REFUSED, 1);
        journal->depth = depth;
        return;
    }
    struct marker_state *state = state_of(journal);
    uint16_t start = names_size(journal);
    size_t size = depth > journal->depth ? journal->starts[depth] - start : 0;
    const char *name = journal->names + start;
    lane_begin_change(&journal->lane);
    int64_t now = add_record(journal, size ? RECORD_BEGIN : RECORD_END, name, size ? size - 1 : 0);
    if (now && journal->depth)
        state->inside += (uint64_t)now - (uint64_t)state->since;
    journal->depth = depth;
    state->since = now;
    state->serial++;
    state->names_size = names_size(journal);
    if (size)
        memcpy(shared_names(journal) + start, name, size);
    lane_end_change(&journal->lane);
}

void journal_begin(struct journal *journal, const char *name)
{
    if (journal->depth >= MARKER_MAX_DEPTH) {
        count(journal, COUNTER_TOO_DEEP, 1);
        name = MARKER_TOO_DEEP;
    }
    if (journal->depth > MARKER_MAX_DEPTH) {
        journal->excess++;
        return;
    }
    size_t end = names_size(journal);
    end += copy_name(journal, name, journal->names + end);
    journal->names[end] = '\0';
    journal->starts[journal->depth + 1] = (uint16_t)(end + 1);
    set_depth(journal, journal->depth + 1);
}

void journal_end(struct journal *journal)
{
    if (journal->excess)
        journal->excess--;
    else if (journal->depth)
        set_depth(journal, journal->depth - 1);
    else
        count(journal, COUNTER_UNBALANCED, 1);
}
