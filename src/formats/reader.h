/* What the readers of all formats share. */
#pragma once

#include "formats/format.h"

struct reader {
    struct profile *profile; /* empty at first */
    struct read_limits limits;
    struct read_report report;
    /*
     * What `profile` will be merged into, or NULL. A reader that is often given files by the
     * hundred may add its samples straight there, through a column_map, and leave only the rest in
     * `profile`.
     */
    struct profile *sum;
};

/*
 * Holds a stack of `depth` frames, and the profile so far, to the limits. Call it before adding
 * each stack.
 */
MUST_USE struct error *reader_check_stack(const struct reader *reader, size_t depth);
/*
 * The `time` of a sample that ends so many nanoseconds after the profile's `start`, as that is now:
 * 0 unless times are to be kept.
 */
int64_t reader_time(struct reader *reader, int64_t offset);
/* Counts a line that made no sense. */
void reader_skip_line(struct reader *reader, size_t number);

/*
 * Tells the user something about the whole file, such as how many events were dropped and why. It
 * is kept as a comment of the profile too. Call it once for each kind of thing, not for each case.
 */
PRINTF_LIKE(2, 3) void reader_note(struct reader *reader, const char *format, ...);

/* Fails if most of the `lines` that should have made sense did not: it is some other format. */
MUST_USE struct error *reader_check_skipped(const struct reader *reader, size_t skipped,
                                            size_t lines);

/* Whether the last line has its ending, which one that was cut short has not. */
bool ends_with_newline(struct span bytes);
/* Takes a line off `rest`, without its ending (LF, CRLF or CR) or the blanks around it. */
bool take_line(struct span *rest, struct span *line);
/* Likewise, but keeps its indentation. */
bool take_raw_line(struct span *rest, struct span *line);
/* Takes the next run of bytes that are not blanks. False if there is none. */
bool take_word(struct span *rest, struct span *word);
/* Whether every byte is one of `allowed`. */
bool has_only(struct span text, const char *allowed);
/* Nothing but digits, at least one, in base 10 or 16. False if it does not fit. */
bool parse_digits(struct span text, unsigned base, uint64_t *value);
struct span trim_blanks(struct span text);
/* What a frame's name or module gives away, for formats that do not say. */
enum frame_kind guess_frame_kind(struct span name, struct span module);
/* Whether its first part has a byte that no text has. */
bool looks_binary(struct span bytes);

/* Some writers say "unknown" with -1. */
static inline uint32_t line_number(uint64_t value)
{
    return value <= UINT32_MAX ? (uint32_t)value : 0;
}

struct file_mapping {
    uint64_t start, offset;
    uint32_t file, build_id; /* strings */
};

/* Names a frame without a symbol by its offset in the file, which is the same in every run. */
uint32_t name_by_address(struct profile *profile, struct file_mapping mapping, uint64_t address);
