/* The flags, and the words, that the commands that sample share. */
#pragma once

#include "cli/options.h"
#include "recorder/recorder.h"
#include "store/store.h"

struct sampling_settings {
    const char *sampler;
    const char *types;
    text_vector events, labels, dropped_labels;
    bool interpreter_frames;
};

/* clang-format off */
#define INTERPRETER_FRAMES_FLAG(offset) \
    {"interpreter-frames", 0, OPTION_SWITCH, offset, NULL, NULL, \
     "Keep the native frames of an interpreter's own machinery"}
/* clang-format on */

/* Fills a struct sampling_settings. */
extern const struct option_spec sampling_options[];

/* `{0}` is an empty one. */
struct label_set {
    series_label_vector labels;
    struct arena keys;
};

void label_set_deinit(struct label_set *set);
/* Gives every sample the labels, in place of any that it has with the same keys. */
void label_set_attach(const struct label_set *set, struct profile *profile);

/* Checks the settings, sets those of `options` that they decide, and parses the labels. */
MUST_USE struct error *sampling_prepare(const struct sampling_settings *settings, int64_t frequency,
                                        struct recorder_options *options, struct label_set *labels);

/* Appends what was cut, dropped or unnamed, as "N samples: N lost, N truncated, ...". */
void describe_counts(const struct recorder_counts *counts, struct strbuf *out);
