/*
 * One chunk of a Java Flight Recorder file. A chunk stands alone: its metadata gives the layout of
 * every class, and its checkpoints hold the constants that events refer to by id. This module knows
 * the encoding; jfr.c knows what the events mean.
 *
 * Failure is sticky, as with a cursor: after the first fault everything reads as absent, and
 * jfr_check says what and where it was.
 */
#pragma once

#include "base/cursor.h"
#include "base/interner.h"
#include "base/map.h"
#include "base/strbuf.h"

#define JFR_MAGIC "FLR\0"
#define JFR_MAGIC_SIZE 4

/* The fields that we look at, in whatever class; all others are passed over. */
enum jfr_name {
    JFR_OTHER,
    JFR_ALLOCATION_SIZE,
    JFR_DESCRIPTION,
    JFR_DESCRIPTOR,
    JFR_DURATION,
    JFR_FRAMES,
    JFR_ID,
    JFR_JAVA_NAME,
    JFR_LINE_NUMBER,
    JFR_LOST_SAMPLES,
    JFR_METHOD,
    JFR_NAME,
    JFR_OBJECT_CLASS, /* also monitorClass and parkedClass */
    JFR_OS_NAME,
    JFR_OS_THREAD_ID,
    JFR_SAMPLES,
    JFR_SAMPLING_PERIOD,
    JFR_STACK_TRACE,
    JFR_START_TIME,
    JFR_STATE,
    JFR_STRING,
    JFR_THREAD, /* eventThread or sampledThread */
    JFR_TLAB_SIZE,
    JFR_TRUNCATED,
    JFR_TYPE,
    JFR_VALUE,
    JFR_WEIGHT,
    JFR_NAME_COUNT,
};

struct jfr_class {
    uint64_t id;
    struct span name;
    uint8_t size; /* of a primitive, uncompressed; otherwise 0 */
    bool is_float, is_string;
    size_t first_field, field_count;
    struct map pool; /* a constant's id to its offset in the file */
};

struct jfr_field {
    enum jfr_name name;
    uint64_t class_id;
    const struct jfr_class *class; /* NULL if the metadata lacks it */
    bool is_pooled, is_array;
};

struct jfr_value {
    const struct jfr_field *field; /* NULL if it is absent */
    uint64_t number; /* an integer, a constant's id, or the offset of anything else in the file */
};

struct jfr_object {
    struct jfr_value of[JFR_NAME_COUNT];
};

struct jfr_header {
    uint64_t offset, size;
    uint64_t checkpoint, metadata; /* from the start of the chunk */
    int64_t start, duration, start_ticks, ticks_per_second;
    bool is_compressed;
    bool is_readable; /* all of it is there, and so are its metadata and constants */
    bool is_finished; /* if not, it ends with the writer's last flush */
};

struct jfr_chunk {
    struct jfr_header header;
    struct span bytes; /* the file, up to the end of this chunk */
    struct interner strings;
    VECTOR(struct jfr_class) classes;
    VECTOR(struct jfr_field) fields;
    struct map class_rows; /* by id */
    uint64_t work_left;
    struct error *fault;
};

/* Of the chunk at `offset`. A chunk that is cut short is no error, but it is not readable. */
MUST_USE struct error *jfr_read_header(struct span file, uint64_t offset,
                                       struct jfr_header *header);
/* Reads the metadata and indexes the constants. `chunk` needs its deinit even after a failure. */
MUST_USE struct error *jfr_chunk_init(struct span file, const struct jfr_header *header,
                                      struct jfr_chunk *chunk);
void jfr_chunk_deinit(struct jfr_chunk *chunk);
/* Hands over the first fault, or NULL. Do not use the chunk after a fault. */
MUST_USE struct error *jfr_check(struct jfr_chunk *chunk);

struct cursor jfr_events(const struct jfr_chunk *chunk);
/* Takes the next event of a class that the metadata has. False at the end. */
bool jfr_next_event(struct jfr_chunk *chunk, struct cursor *events, const struct jfr_class **class,
                    struct cursor *body);
void jfr_read_object(struct jfr_chunk *chunk, const struct jfr_class *class, struct cursor *from,
                     struct jfr_object *object);

/* The object that a value is or refers to. False, with every field absent, if there is none. */
bool jfr_follow(struct jfr_chunk *chunk, struct jfr_value value, struct jfr_object *object);
/* The length of an array of objects, and a cursor from which to read them; 0 for anything else. */
uint32_t jfr_open_array(struct jfr_chunk *chunk, struct jfr_value value, struct cursor *items);
/* Appends a string as UTF-8; for a symbol, a class or the like, its name. Nothing if absent. */
void jfr_add_text(struct jfr_chunk *chunk, struct jfr_value value, struct strbuf *out);
/* 0 unless it is an integer. */
int64_t jfr_integer(struct jfr_value value);
