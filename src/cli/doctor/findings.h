/* What `smolder doctor` found, and its text and JSON. */
#pragma once

#include "base/strbuf.h"
#include "base/vector.h"

enum verdict {
    VERDICT_OK,
    VERDICT_WARNING, /* profiles will lack something */
    VERDICT_FAILED,
};

struct fix {
    char *command; /* for a shell, with CAPITALS for what we cannot know; NULL if there is none */
    const char *note;
};

struct finding {
    const char *check;
    enum verdict verdict;
    struct strbuf summary;    /* any bytes */
    VECTOR(struct fix) fixes; /* the likeliest first */
};

/* `{0}` is an empty one. */
struct findings {
    VECTOR(struct finding) list;
    const char *sampler; /* the one that `auto` would choose; NULL if none works */
};

void findings_deinit(struct findings *findings);
/* The finding is valid until the next one is added. `check` must be a literal. */
PRINTF_LIKE(4, 5)
struct finding *findings_add(struct findings *findings, const char *check, enum verdict verdict,
                             const char *format, ...);
/* Adds a sentence to the summary. */
PRINTF_LIKE(2, 3) void finding_explain(struct finding *finding, const char *format, ...);
/* `note` must be a literal. A command that it has already is not repeated. */
PRINTF_LIKE(3, 4)
void finding_add_fix(struct finding *finding, const char *note, const char *command, ...);
/* A fix that no one command makes. */
void finding_add_advice(struct finding *finding, const char *note);

void findings_write_text(const struct findings *findings, bool coloured, struct strbuf *out);
void findings_write_json(const struct findings *findings, struct strbuf *out);
