/* speedscope's own format: a list of frames, and profiles that refer to them by index. */
#pragma once

#include "formats/format.h"

#define SPEEDSCOPE_SCHEMA "https://www.speedscope.app/file-format-schema.json"

/* What a unit measures. Only units of one quantity can be added. */
enum speedscope_quantity {
    SPEEDSCOPE_TIME,
    SPEEDSCOPE_SPACE,
    SPEEDSCOPE_NUMBER,
    SPEEDSCOPE_QUANTITY_COUNT,
};

struct speedscope_unit {
    const char *name;
    const char *symbol; /* as some profiles of other formats spell it */
    enum speedscope_quantity quantity;
    int64_t size; /* in the smallest unit of its quantity */
};

/* By name or symbol. NULL if speedscope has no such unit. */
const struct speedscope_unit *speedscope_find_unit(struct span name);

bool speedscope_recognise(struct span bytes);
MUST_USE struct error *speedscope_read(struct reader *reader, struct span bytes);
MUST_USE struct error *speedscope_write(const struct profile *profile,
                                        const struct write_options *options, struct strbuf *out);
