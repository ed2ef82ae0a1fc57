#include "runtimes/hotspot/layout.h"

#include <errno.h>

enum {
    MAX_ENTRIES = 8192, /* of a table; the longest has about 1,300 */
    MAX_NAME = 200,
};

const char *const jvm_export_names[EXPORT_COUNT] = {
    "gHotSpotVMStructs",
    "gHotSpotVMStructEntryArrayStride",
    "gHotSpotVMStructEntryTypeNameOffset",
    "gHotSpotVMStructEntryFieldNameOffset",
    "gHotSpotVMStructEntryTypeStringOffset",
    "gHotSpotVMStructEntryOffsetOffset",
    "gHotSpotVMStructEntryAddressOffset",
    "gHotSpotVMTypes",
    "gHotSpotVMTypeEntryArrayStride",
    "gHotSpotVMTypeEntryTypeNameOffset",
    "gHotSpotVMTypeEntrySizeOffset",
};

static const struct wanted {
    const char *owner, *member; /* a type's size has the member "" */
    uint16_t place;             /* in struct jvm_layout */
    uint8_t size;               /* 0 unless it is a field */
    uint8_t first, last;
} wanted[] = {
#define STATIC(name, owner, member, first, last) \
    {owner, member, offsetof(struct jvm_layout, name), 0, first, last},
#define FIELD(name, owner, member, size, first, last) \
    {owner, member, offsetof(struct jvm_layout, name), size, first, last},
#define SIZE(name, owner) \
    {owner, "", offsetof(struct jvm_layout, name), 0, HOTSPOT_OLDEST, HOTSPOT_NEWEST},
#include "runtimes/hotspot/layout.def"
#undef STATIC
#undef FIELD
#undef SIZE
};

struct reading {
    struct target_view *memory;
    uint64_t bias;
    uint64_t exports[EXPORT_COUNT]; /* their values */
    struct jvm_layout layout;
    bool found[ARRAY_SIZE(wanted)];
    struct strbuf owner, member, type;
};

static void reading_deinit(struct reading *reading)
{
    strbuf_deinit(&reading->owner);
    strbuf_deinit(&reading->member);
    strbuf_deinit(&reading->type);
}

/* The string that `pointer` holds the address of; empty if there is none. */
static const char *read_text(struct reading *reading, uint64_t pointer, struct strbuf *text)
{
    strbuf_set_length(text, 0);
    uint64_t address = view_u64(reading->memory, pointer);
    if (address)
        view_add_string(reading->memory, address, MAX_NAME, text);
    return strbuf_text(text);
}

/* Where its value goes; or NULL if it is of no use. */
static const struct wanted *find_wanted(const char *owner, const char *member)
{
    if (strcmp(owner, "CompiledMethod") == 0 && *member)
        owner = "nmethod";
    if (strcmp(owner, "Thread") == 0 && *member)
        owner = "JavaThread";
    if (span_starts_with(span_of(member), "_narrow_oop."))
        member += strlen("_narrow_oop.");
    if (strcmp(member, "_flags._flags") == 0)
        member = "_flags";
    for (size_t i = 0; i < ARRAY_SIZE(wanted); i++)
        if (strcmp(wanted[i].owner, owner) == 0 && strcmp(wanted[i].member, member) == 0)
            return &wanted[i];
    return NULL;
}

static void keep(struct reading *reading, const struct wanted *item, const void *value, size_t size)
{
    memcpy((char *)&reading->layout + item->place, value, size);
    reading->found[item - wanted] = true;
}

static void read_member(struct reading *reading, uint64_t entry, const struct wanted *item)
{
    const uint64_t *exports = reading->exports;
    if (!item->size) {
        uint64_t address =
            view_u64(reading->memory, entry + exports[EXPORT_FIELD_ADDRESS]) - reading->bias;
        keep(reading, item, &address, sizeof(address));
        return;
    }
    uint64_t offset = view_u64(reading->memory, entry + exports[EXPORT_FIELD_OFFSET]);
    const char *type = read_text(reading, entry + exports[EXPORT_FIELD_TYPE], &reading->type);
    bool is_short = strcmp(type, "u2") == 0 || strstr(type, "int16_t");
    struct jvm_field field = {(uint16_t)offset, is_short ? 2 : item->size};
    /* A thread is larger, but is never read whole. */
    if (offset < (strcmp(item->owner, "JavaThread") == 0 ? UINT16_MAX : HOTSPOT_MAX_STRUCT))
        keep(reading, item, &field, sizeof(field));
}

static void read_members(struct reading *reading)
{
    const uint64_t *exports = reading->exports;
    for (uint64_t i = 0; i < MAX_ENTRIES; i++) {
        uint64_t entry = exports[EXPORT_FIELDS] + i * exports[EXPORT_FIELD_STRIDE];
        const char *owner =
            read_text(reading, entry + exports[EXPORT_FIELD_OWNER], &reading->owner);
        const char *name = read_text(reading, entry + exports[EXPORT_FIELD_NAME], &reading->member);
        if (!*owner || !*name)
            return;
        const struct wanted *item = find_wanted(owner, name);
        if (item)
            read_member(reading, entry, item);
    }
}

static void read_sizes(struct reading *reading)
{
    const uint64_t *exports = reading->exports;
    for (uint64_t i = 0; i < MAX_ENTRIES; i++) {
        uint64_t entry = exports[EXPORT_TYPES] + i * exports[EXPORT_TYPE_STRIDE];
        const char *name = read_text(reading, entry + exports[EXPORT_TYPE_NAME], &reading->owner);
        if (!*name)
            return;
        const struct wanted *item = find_wanted(name, "");
        uint64_t size = view_u64(reading->memory, entry + exports[EXPORT_TYPE_SIZE]);
        if (item && size && size <= HOTSPOT_MAX_STRUCT)
            keep(reading, item, &(uint16_t){(uint16_t)size}, sizeof(uint16_t));
    }
}

static uint64_t find_flag(struct reading *reading, const char *name)
{
    const struct jvm_layout *layout = &reading->layout;
    uint64_t flag = view_u64(reading->memory, reading->bias + layout->flags);
    uint64_t count = view_u64(reading->memory, reading->bias + layout->flag_count);
    for (uint64_t i = 0; i < MIN(count, MAX_ENTRIES); i++, flag += layout->flag_size)
        if (strcmp(read_text(reading, flag + layout->flag_name.offset, &reading->member), name) ==
            0)
            return jvm_field_read(reading->memory, flag, layout->flag_address) - reading->bias;
    return 0;
}

static struct error *check(const struct reading *reading, unsigned release)
{
    if (!release)
        return error_create(ERROR_UNSUPPORTED, "this JVM does not say which release it is");
    if (release < HOTSPOT_OLDEST || release > HOTSPOT_NEWEST)
        return error_create(ERROR_UNSUPPORTED,
                            "HotSpot %u is not a release that we can read (%d to %d)", release,
                            HOTSPOT_OLDEST, HOTSPOT_NEWEST);
    for (size_t i = 0; i < ARRAY_SIZE(wanted); i++)
        if (!reading->found[i] && wanted[i].first <= release && release <= wanted[i].last)
            return error_create(ERROR_UNSUPPORTED,
                                "this build of HotSpot %u does not describe %s%s%s", release,
                                wanted[i].owner, *wanted[i].member ? "::" : "", wanted[i].member);
    return NULL;
}

struct error *jvm_layout_read(struct target_view *memory, const uint64_t exports[EXPORT_COUNT],
                              uint64_t bias, struct jvm_layout *layout)
{
    CLEANUP(reading_deinit) struct reading reading = {memory, bias};
    for (size_t i = 0; i < EXPORT_COUNT; i++)
        reading.exports[i] = view_u64(memory, bias + exports[i]);
    read_members(&reading);
    read_sizes(&reading);
    uint64_t major = reading.layout.major;
    reading.layout.release = major ? view_u32(memory, bias + major) : 0;
    reading.layout.dense_flag = find_flag(&reading, "DebugNonSafepoints");

    /* What a process lacks because it has just ended says nothing about its build. */
    char byte;
    errno = 0;
    if (!target_read(memory->pid, bias + exports[EXPORT_FIELDS], &byte, 1))
        return errno == EPERM ? error_create(ERROR_PERMISSION, "we may not read the JVM's memory")
                              : NULL;
    TRY(check(&reading, reading.layout.release));
    *layout = reading.layout;
    return NULL;
}
