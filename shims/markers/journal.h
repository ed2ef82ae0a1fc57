/* One thread's open regions, and what it tells listeners; see capture/shim/marker_records.h. */
#pragma once

#include "capture/shim/marker_records.h"
#include "outlet/outlet.h"

/* `{0}` has no regions and no lane. The lane gets a copy of the names; a fork's child has these. */
struct journal {
    struct lane lane;
    bool owes_state; /* the records so far do not lead up to it */
    uint32_t depth;
    uint64_t excess;                       /* open regions within MARKER_TOO_DEEP */
    uint16_t starts[MARKER_MAX_DEPTH + 2]; /* of each name, and of the room after the last */
    char names[MARKER_MAX_NAMES_SIZE];
};

/* Takes a lane there. Any earlier one was another process's, and is left alone. */
void journal_open(struct journal *journal, struct channel *channel);
/* Ends the regions that are open, and gives up the lane. */
void journal_close(struct journal *journal);

void journal_mark(struct journal *journal, const char *name);
void journal_begin(struct journal *journal, const char *name);
void journal_end(struct journal *journal);

/* The innermost region's name. Its length is 0 if none is open. */
static inline const char *journal_region(const struct journal *journal, size_t *length)
{
    uint16_t start = journal->depth ? journal->starts[journal->depth - 1] : 0;
    *length = journal->depth ? journal->starts[journal->depth] - start - 1U : 0;
    return journal->names + start;
}
