/*
 * Profile files, in and out.
 *
 * A format is a const table in its own file. To add one: define `NAME_format` there, add it to
 * formats.def, add the file to meson.build, and describe it in docs/formats.md. Readers are given
 * bytes that are already inflated and, if they are text, in UTF-8 with no byte order mark; reader.h
 * has what they share.
 */
#pragma once

#include "base/strbuf.h"
#include "profile/profile.h"

/* A field that is 0 takes its default. Going over a limit is ERROR_TOO_LARGE. */
struct read_limits {
    size_t inflated_size; /* bytes, after decompression */
    size_t depth;         /* frames in one stack */
    size_t stacks;        /* distinct call paths, counting every prefix */
    /*
     * Keep each sample's time, as recorded.h has it, so that samples alike no longer add up. A file
     * with no date counts from 0. pprof has times only if we wrote them, and always keeps them.
     */
    bool keeps_times;
};

#define DEFAULT_INFLATED_SIZE MiB(256)
#define DEFAULT_DEPTH 1000000
#define DEFAULT_STACKS 16000000

struct read_report {
    const struct format *format;
    size_t skipped_lines;      /* that made no sense; blank lines and comments do not count */
    size_t first_skipped_line; /* from 1 */
    bool has_times;            /* which `keeps_times` would keep, or did */
    /* What else the user should know, such as events that were dropped: strings of the profile. */
    uint32_t notes[16];
    size_t note_count;
};

struct write_options {
    const char *type;  /* for formats that hold one type; NULL for the profile's default */
    const char *title; /* for formats that show one; may be NULL */
    const char *path;  /* for pictures, both as in call_tree_options */
    bool invert;
};

struct comparison;
struct reader;

struct format {
    const char *name;
    const char *extensions[6]; /* with the dot; they choose a writer, never a reader */
    const char *media_type;
    bool is_binary;   /* not for a terminal */
    bool shows_times; /* it is a timeline, so what is written to it should keep its times */

    /* Both are NULL if it cannot be read. A damaged file should still be recognised. */
    bool (*recognise)(struct span bytes);
    struct error *(*read)(struct reader *reader, struct span bytes);
    /* Appends to `out`. NULL if it cannot be written. */
    struct error *(*write)(const struct profile *profile, const struct write_options *options,
                           struct strbuf *out);
    /* Draws a differential flame graph. NULL unless it is a picture. */
    struct error *(*write_comparison)(const struct comparison *comparison,
                                      const struct write_options *options, struct strbuf *out);
};

#define FORMAT(name) extern const struct format name##_format;
#include "formats/formats.def"
#undef FORMAT

/* Some formats spell out every stack whole, so a small profile can make a vast file. */
#define MAX_WRITTEN_SIZE MiB(1024)

/*
 * Reads any format, recognised by content: plain, gzip or zstd. `profile` must be empty, and needs
 * its deinit even after a failure. `limits` and `report` may be NULL.
 */
MUST_USE struct error *format_read(struct span bytes, const struct read_limits *limits,
                                   struct read_report *report, struct profile *profile);

/*
 * The same; and if that left times behind, reads it again into the empty `timeline`, with them.
 * Sums come from the first, since a file may say more of a sum than of any sample in it.
 */
MUST_USE struct error *format_read_timeline(struct span bytes, const struct read_limits *limits,
                                            struct read_report *report, struct profile *profile,
                                            struct profile *timeline);

/*
 * The same as reading it and merging it into `sum`, but quicker. The limit on stacks is for the
 * sum, and the report's notes are strings of the sum. After a failure, `sum` may hold part of the
 * file.
 */
MUST_USE struct error *format_read_more(struct span bytes, const struct read_limits *limits,
                                        struct read_report *report, struct profile *sum);

/*
 * The writer called `name`; if that is NULL, the one that the extension of `path` stands for; and
 * if there is no path ("-" or NULL) or it has no extension that we know, `fallback`. Faults are
 * ERROR_USAGE: an unknown name, a bare ".json", or no choice and a NULL `fallback`.
 */
MUST_USE struct error *format_choose_writer(const char *name, const char *path,
                                            const struct format *fallback,
                                            const struct format **format);
/* Puts their names in `out`, which must be empty. */
void format_list_writers(const char *separator, struct strbuf *out);
/* The picture format called `name`, or else the one that `path`'s extension stands for; or NULL. */
const struct format *format_find_picture(const char *name, const char *path);
/* For writers that spell out each sample's stack, by which a small profile can make a vast file. */
#define MAX_WRITTEN_FRAMES 500000000
MUST_USE struct error *format_check_frames(const struct profile *profile);
/* Appends the file's bytes to `out`. `options` may be NULL. */
MUST_USE struct error *format_write(const struct format *format, const struct profile *profile,
                                    const struct write_options *options, struct strbuf *out);
