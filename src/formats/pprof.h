/* The field numbers of pprof's profile.proto, shared by its reader and its writer. */
#pragma once

#include "formats/reader.h"

enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE = 2,
    PROFILE_MAPPING = 3,
    PROFILE_LOCATION = 4,
    PROFILE_FUNCTION = 5,
    PROFILE_STRING = 6,
    PROFILE_TIME = 9,
    PROFILE_DURATION = 10,
    PROFILE_PERIOD_TYPE = 11,
    PROFILE_PERIOD = 12,
    PROFILE_COMMENT = 13,
    PROFILE_DEFAULT_TYPE = 14,
    PROFILE_LAST_FIELD = 15,

    VALUE_TYPE_NAME = 1,
    VALUE_TYPE_UNIT = 2,
    VALUE_TYPE_GRAIN = 1001, /* our own; see struct sample_type */

    SAMPLE_LOCATION = 1,
    SAMPLE_VALUE = 2,
    SAMPLE_LABEL = 3,

    LABEL_KEY = 1,
    LABEL_TEXT = 2,
    LABEL_NUMBER = 3,
    LABEL_UNIT = 4,

    MAPPING_ID = 1,
    MAPPING_START = 2,
    MAPPING_OFFSET = 4,
    MAPPING_FILE = 5,
    MAPPING_BUILD_ID = 6,
    MAPPING_HAS_FUNCTIONS = 7,
    MAPPING_HAS_INLINE_FRAMES = 10,

    LOCATION_ID = 1,
    LOCATION_MAPPING = 2,
    LOCATION_ADDRESS = 3,
    LOCATION_LINE = 4,
    /* Our own two, for what pprof cannot say. Other readers pass over fields they do not know. */
    LOCATION_KIND = 1001,    /* enum frame_kind plus one */
    LOCATION_INLINED = 1002, /* its last line too is inlined, into a caller that is elsewhere */

    LINE_FUNCTION = 1,
    LINE_NUMBER = 2,

    FUNCTION_ID = 1,
    FUNCTION_NAME = 2,
    FUNCTION_SYSTEM_NAME = 3,
    FUNCTION_FILE = 4,
    FUNCTION_START_LINE = 5,
};

/* The numeric label that carries a sample's time. */
#define PPROF_TIME_LABEL "smolder::time"

bool pprof_recognise(struct span bytes);
MUST_USE struct error *pprof_read(struct reader *reader, struct span bytes);
MUST_USE struct error *pprof_write(const struct profile *profile,
                                   const struct write_options *options, struct strbuf *out);
