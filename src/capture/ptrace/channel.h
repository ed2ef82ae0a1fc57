/*
 * What joins Smolder to its tracer (tracer.h): a socket for requests, and a ring in shared memory
 * for all that the tracer has to tell. The tracer never waits for Smolder. One is a fork of the
 * other, so pointers to code and constants mean the same in both.
 */
#pragma once

#include "base/map.h"
#include "base/vector.h"
#include "capture/sampler.h"

enum request_kind {
    /* These are answered. */
    REQUEST_BEGIN, /* `value` is the period */
    REQUEST_ADD,
    REQUEST_RUN,     /* `value` says whether */
    REQUEST_BLOCKED, /* `value` is the thread; the answer is an enum blocked_outcome */
    REQUEST_SETTLE,  /* `value` says whether it may be put off; the answer, whether it was done */
    REQUEST_END,     /* the answer says whether the tracer has to stay a while */
    /* These are not. */
    REQUEST_PERIOD,
    REQUEST_GOROUTINE_SLOT,
    REQUEST_CONTEXT,
    REQUEST_WALKER,
};

/* A struct walker_setup that holds its own layout. */
struct kept_walker {
    const struct walker_type *type; /* NULL if there is none */
    uint64_t bias;
    uint32_t token;
    uint32_t layout_size;
    char layout[512];
};

struct request {
    enum request_kind kind;
    uint32_t pid;
    int64_t value;
    bool children, everything, waits; /* REQUEST_BEGIN */
    size_t most_kept;                 /* likewise */
    struct kept_walker walker;        /* REQUEST_WALKER */
    struct context_setup context;     /* REQUEST_CONTEXT */
    bool is_last;                     /* REQUEST_SETTLE */
};

/* The fields are read and written atomically. */
struct channel_state {
    uint64_t written, read; /* bytes of the ring, since the start */
    uint64_t living;        /* targets */
    uint64_t unfollowed;
    uint64_t forgettings;                /* how often all `known` code was forgotten */
    int64_t untold_time[GAUGE_WAIT + 1]; /* lost, and the ring had no room to say whose it was */
    size_t private_bytes;                /* of the tracer's memory */
    bool lost_events;
    bool is_finished; /* the tracer has ended of its own accord */
    struct known_code known;
};

/* One process's end. */
struct channel {
    int socket;
    int wake; /* an eventfd, on which Smolder sleeps */
    struct channel_state *state;
    char *ring;
    struct map kept; /* on Smolder's side: each thread's last snapshot of a wait */
};

MUST_USE struct error *channel_create(struct channel *ours, int *their_socket);
void channel_close(struct channel *channel);

/* Smolder's side. One thread at a time may ask. `answer` is NULL if none is due. */
MUST_USE struct error *channel_ask(const struct channel *channel, const struct request *request,
                                   int64_t *answer);
/* Hands over all that is in the ring, and logs its messages. */
void channel_drain(struct channel *channel, int64_t period, const struct sampler_sink *sink);

/* The tracer's side. */
enum channel_news {
    CHANNEL_QUIET,
    CHANNEL_ASKED,
    CHANNEL_CLOSED,
};

enum channel_news channel_listen(const struct channel *channel, struct request *request);
/* Takes `error`, which may be NULL. */
void channel_answer(const struct channel *channel, struct error *error, int64_t answer);
/* False while Smolder is so far behind that a snapshot might not fit. */
bool channel_has_room(const struct channel *channel);
/* The sink gets it `times` times. False if it did not fit. */
bool channel_put_snapshot(const struct channel *channel, const struct snapshot *snapshot,
                          uint64_t times);
size_t channel_snapshot_size(const struct snapshot *snapshot);
/* The sink gets it if it has any weight. With `keep`, it is the one that repetitions are of. */
bool channel_put_wait(const struct channel *channel, const struct snapshot *snapshot, bool keep);

/* More of a wait whose snapshot was kept. */
struct repetition {
    uint32_t tid;
    bool is_last; /* of that snapshot */
    int64_t time, blocked, queued;
};

bool channel_put_repetition(const struct channel *channel, const struct repetition *repetition);
void channel_put_event(const struct channel *channel, const struct process_event *event);
void channel_put_lost(const struct channel *channel, uint32_t pid, enum gauge gauge, uint64_t count,
                      int64_t time);
PRINTF_LIKE(2, 3) void channel_put_message(const struct channel *channel, const char *format, ...);
void channel_wake(const struct channel *channel);
