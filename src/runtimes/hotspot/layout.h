/* Where a build of HotSpot keeps things, as its own `gHotSpotVMStructs` and `gHotSpotVMTypes` say.
 */
#pragma once

#include "base/cursor.h"
#include "capture/target_memory.h"

enum {
    HOTSPOT_OLDEST = 17,
    HOTSPOT_NEWEST = 25,
    HOTSPOT_MAX_STRUCT = 1024, /* bytes of any type that we read, and of any offset */
};

struct jvm_field {
    uint16_t offset;
    uint8_t size; /* 0 if this release lacks it */
};

/* The exported variables that lead to the tables, in the order of `jvm_export_names`. */
enum jvm_export {
    EXPORT_FIELDS,
    EXPORT_FIELD_STRIDE,
    EXPORT_FIELD_OWNER,
    EXPORT_FIELD_NAME,
    EXPORT_FIELD_TYPE,
    EXPORT_FIELD_OFFSET,
    EXPORT_FIELD_ADDRESS,
    EXPORT_TYPES,
    EXPORT_TYPE_STRIDE,
    EXPORT_TYPE_NAME,
    EXPORT_TYPE_SIZE,
    EXPORT_COUNT,
};

extern const char *const jvm_export_names[EXPORT_COUNT];

/* Addresses are the library's own, so it serves every process. */
struct jvm_layout {
    unsigned release;    /* 0 until it has been read */
    uint64_t dense_flag; /* of DebugNonSafepoints; or 0 */
#define STATIC(name, ...) uint64_t name;
#define FIELD(name, ...) struct jvm_field name;
#define SIZE(name, ...) uint16_t name;
#include "runtimes/hotspot/layout.def"
#undef STATIC
#undef FIELD
#undef SIZE
};

/*
 * The tables are filled in as the library is loaded, so they are read from a process. If that has
 * gone, there is no error and `release` stays 0.
 */
MUST_USE struct error *jvm_layout_read(struct target_view *memory,
                                       const uint64_t exports[EXPORT_COUNT], uint64_t bias,
                                       struct jvm_layout *layout);

static inline uint64_t jvm_field_read(struct target_view *memory, uint64_t object,
                                      struct jvm_field field)
{
    return view_uint(memory, object + field.offset, field.size);
}

/* From a copy of the object; 0 if that is too short. */
static inline uint64_t jvm_field_of(struct span object, struct jvm_field field)
{
    struct cursor cursor = cursor_at(object, field.offset);
    return cursor_uint(&cursor, field.size);
}
