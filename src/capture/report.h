/*
 * What a walker reports of one sample: a run of items, which BPF and user space both understand.
 * Frames come leaf first. A function is described before the first frame that refers to it.
 */
#pragma once

#include <linux/types.h>

enum report_kind {
    /* `value` is the code's identity, `number` the position in it, `detail` the runtime's own. */
    REPORT_FRAME,
    /* `value` is an address in the native frame that runs the frames since the last anchor. */
    REPORT_ANCHOR,
    /* `number` bytes follow, padded to 8. They add to part `detail` of a description. */
    REPORT_PART,
    /* The parts so far describe the code `value`. `detail` has a bit for each that is missing. */
    REPORT_DESCRIBED,
    /* `value` is an address whose page was not mapped in. */
    REPORT_FAULT,
    /* `value` is the runtime's note number `detail`: something more that was true of the thread. */
    REPORT_NOTE,
    /* `detail` is an enum walker_status. */
    REPORT_END,
};

struct report_item {
    __u16 kind;
    __u16 detail;
    __u32 number;
    __u64 value;
};

enum walker_status {
    WALKER_ON,   /* there are more steps to take */
    WALKER_DONE, /* every frame has been reported; a thread outside the interpreter has none */
    WALKER_TORN, /* what it read next made no sense: the frames so far are sound */
    WALKER_CUT,  /* it reached a limit */
};

enum {
    REPORT_PARTS = 16,
    REPORT_NOTES = 8,
    /* An identity below this is no hash: 0 is unknown code, and the others are runtime's labels. */
    REPORT_LABELS = 256,
};
