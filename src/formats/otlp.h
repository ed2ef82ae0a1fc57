/* The field numbers and conventions of OTLP profiles (opentelemetry-proto 1.10 and later). */
#pragma once

#include "base/pb_json.h"
#include "formats/reader.h"

enum {
    OTLP_DATA_RESOURCES = 1,
    OTLP_DATA_DICTIONARY = 2,

    OTLP_MAPPINGS = 1,
    OTLP_LOCATIONS = 2,
    OTLP_FUNCTIONS = 3,
    OTLP_LINKS = 4,
    OTLP_STRINGS = 5,
    OTLP_ATTRIBUTES = 6,
    OTLP_STACKS = 7,

    /* ResourceProfiles and ScopeProfiles are alike: what describes a group, then its members. */
    OTLP_GROUP_HEAD = 1,
    OTLP_GROUP_MEMBERS = 2,
    OTLP_RESOURCE_ATTRIBUTES = 1,
    OTLP_SCOPE_NAME = 1,
    OTLP_SCOPE_ATTRIBUTES = 3,

    OTLP_PROFILE_TYPE = 1,
    OTLP_PROFILE_SAMPLES = 2,
    OTLP_PROFILE_TIME = 3,
    OTLP_PROFILE_DURATION = 4,
    OTLP_PROFILE_PERIOD_TYPE = 5,
    OTLP_PROFILE_PERIOD = 6,
    OTLP_PROFILE_ATTRIBUTES = 11,

    OTLP_TYPE_NAME = 1,
    OTLP_TYPE_UNIT = 2,

    OTLP_SAMPLE_STACK = 1,
    OTLP_SAMPLE_ATTRIBUTES = 2,
    OTLP_SAMPLE_LINK = 3,
    OTLP_SAMPLE_VALUES = 4,
    OTLP_SAMPLE_TIMES = 5,

    OTLP_MAPPING_START = 1,
    OTLP_MAPPING_OFFSET = 3,
    OTLP_MAPPING_FILE = 4,
    OTLP_MAPPING_ATTRIBUTES = 5,

    OTLP_LOCATION_MAPPING = 1,
    OTLP_LOCATION_ADDRESS = 2,
    OTLP_LOCATION_LINES = 3,
    OTLP_LOCATION_ATTRIBUTES = 4,

    OTLP_LINE_FUNCTION = 1,
    OTLP_LINE_NUMBER = 2,

    OTLP_FUNCTION_NAME = 1,
    OTLP_FUNCTION_SYSTEM_NAME = 2,
    OTLP_FUNCTION_FILE = 3,
    OTLP_FUNCTION_START_LINE = 4,

    OTLP_LINK_TRACE = 1,
    OTLP_LINK_SPAN = 2,

    OTLP_STACK_LOCATIONS = 1,

    /* In the dictionary a key is a string's index. Elsewhere it is text, or an index in field 3. */
    OTLP_ATTRIBUTE_KEY = 1,
    OTLP_ATTRIBUTE_VALUE = 2,
    OTLP_ATTRIBUTE_UNIT = 3,
    OTLP_PAIR_KEY_INDEX = 3,

    OTLP_VALUE_STRING = 1,
    OTLP_VALUE_BOOL = 2,
    OTLP_VALUE_INT = 3,
    OTLP_VALUE_DOUBLE = 4,
    OTLP_VALUE_ARRAY = 5,
    OTLP_VALUE_MAP = 6,
    OTLP_VALUE_BYTES = 7,
    OTLP_VALUE_STRING_INDEX = 8,
    OTLP_ARRAY_VALUES = 1,
};

#define OTLP_TRACE_ID_SIZE 16
#define OTLP_SPAN_ID_SIZE 8

/* OpenTelemetry's semantic conventions. */
#define OTLP_KEY_BUILD_ID "process.executable.build_id.gnu"
#define OTLP_KEY_FRAME_TYPE "profile.frame.type"
#define OTLP_KEY_COMMENT "pprof.profile.comment"
#define OTLP_KEY_DEFAULT_TYPE "pprof.scope.default_sample_type"
/* Our own, for what those cannot say. */
#define OTLP_KEY_FRAME_KIND "smolder.frame.kind"
#define OTLP_KEY_INLINED "smolder.frame.inlined" /* the location's last line is inlined too */
#define OTLP_KEY_ESCAPE "smolder.label."         /* before a key that must not be translated */

#define OTLP_OLD_LAYOUT(versions) \
    "it has the layout of opentelemetry-proto " versions "; only 1.10 and later are read"

/* The label's key for an attribute's key: "thread" for "thread.name". */
struct span otlp_label_key(struct span attribute);
/* The reverse. Appends to `out`. */
void otlp_add_attribute_key(struct span label, struct strbuf *out);

/* Adds one message's samples to the profile. Errors give byte offsets only if it `is_the_file`. */
MUST_USE struct error *otlp_read_message(struct reader *reader, struct span bytes,
                                         bool is_the_file);

/* `part` has one type and its own time and period. Both arguments last only for the call. */
typedef struct error *otlp_visitor(void *context, const struct profile *part,
                                   struct label_list resource);
/*
 * Reads one message, and hands over each of its profiles apart, with its resource's attributes.
 * Counts the attribute values that it leaves out, which are maps and nested arrays.
 */
MUST_USE struct error *otlp_visit_profiles(struct span bytes, otlp_visitor *visit, void *context,
                                           size_t *dropped_values);
/* Describes the message's JSON encoding. */
extern const struct pb_member otlp_message[];

MUST_USE struct error *otlp_write(const struct profile *profile,
                                  const struct write_options *options, struct strbuf *out);
