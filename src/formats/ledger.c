#include "formats/ledger.h"

#include <inttypes.h>

/* Of the header and the rows. */
#define LEDGER_VERSION 1
#define MOST_TYPES 1024

void ledger_deinit(struct ledger *ledger)
{
    vector_deinit(&ledger->columns);
    vector_deinit(&ledger->row);
}

static void write_type(const struct profile *profile, struct sample_type type,
                       struct json_writer *json)
{
    json_begin_array(json);
    json_add_string(json, profile_string(profile, type.name));
    json_add_string(json, profile_string(profile, type.unit));
    json_end_array(json);
}

void ledger_write_header(const struct profile *profile, struct json_writer *json)
{
    json_begin_object(json);
    json_add_int(json_key(json, "version"), LEDGER_VERSION);
    json_add_int(json_key(json, "start"), profile->start);
    json_add_int(json_key(json, "duration"), profile->duration);
    json_add_int(json_key(json, "period"), profile->period);
    write_type(profile, profile->period_type, json_key(json, "periodType"));
    json_add_string(json_key(json, "defaultType"), profile_string(profile, profile->default_type));
    json_begin_array(json_key(json, "types"));
    vector_for_each(type, &profile->types)
        write_type(profile, *type, json);
    json_end_array(json);
    json_begin_array(json_key(json, "grains"));
    vector_for_each(type, &profile->types)
        json_add_int(json, type->grain);
    json_end_array(json);
    json_end_object(json);
}

void ledger_write_row(const struct profile *profile, size_t sample, struct json_writer *json)
{
    json_begin_array(json);
    int64_t time = profile->samples.items[sample].time;
    int64_t offset;
    if (time && !__builtin_sub_overflow(time, profile->start, &offset))
        json_add_int(json, offset);
    else
        json_add_raw(json, span_of("null"));
    for (size_t i = 0; i < profile->types.count; i++)
        json_add_int(json, profile_values(profile, sample)[i]);
    json_end_array(json);
}

static struct sample_type read_type(struct json_reader *json, struct profile *profile)
{
    uint32_t words[2] = {0};
    size_t count = 0;
    for (json_enter_array(json); json_next_item(json); count++)
        words[count % 2] = profile_add_string(profile, json_read_string(json));
    if (count != 2)
        json_fail(json, "a type is not a name and a unit");
    return (struct sample_type){words[0], words[1]};
}

static void read_types(struct ledger *ledger, struct json_reader *json, struct profile *profile)
{
    for (json_enter_array(json); json_next_item(json);) {
        struct sample_type type = read_type(json, profile);
        if (ledger->columns.count == MOST_TYPES)
            json_fail(json, "there are more than the limit of %d types", MOST_TYPES);
        vector_push(&ledger->columns, profile_add_type(profile, profile_string(profile, type.name),
                                                       profile_string(profile, type.unit)));
    }
}

/* One for each type, after those. */
static void read_grains(const struct ledger *ledger, struct json_reader *json,
                        struct profile *profile)
{
    size_t count = 0;
    for (json_enter_array(json); json_next_item(json); count++) {
        int64_t grain = json_read_int(json);
        if (count < ledger->columns.count)
            profile->types.items[ledger->columns.items[count]].grain = MAX(grain, 0);
    }
}

void ledger_read_header(struct ledger *ledger, struct json_reader *json, struct reader *reader)
{
    struct profile *profile = reader->profile;
    int64_t version = 0;
    struct span key;
    for (json_enter_object(json); json_next_member(json, &key);) {
        if (span_is(key, "version"))
            version = json_read_int(json);
        else if (span_is(key, "start"))
            profile->start = json_read_int(json);
        else if (span_is(key, "duration"))
            profile->duration = json_read_int(json);
        else if (span_is(key, "period"))
            profile->period = json_read_int(json);
        else if (span_is(key, "periodType"))
            profile->period_type = read_type(json, profile);
        else if (span_is(key, "defaultType"))
            profile->default_type = profile_add_string(profile, json_read_string(json));
        else if (span_is(key, "types"))
            read_types(ledger, json, profile);
        else if (span_is(key, "grains"))
            read_grains(ledger, json, profile);
        else
            json_skip(json);
    }
    if (version != LEDGER_VERSION)
        json_fail(json, "its member \"" LEDGER_KEY "\" is of version %" PRId64 ", and we read %d",
                  version, LEDGER_VERSION);
    else if (!ledger->columns.count)
        json_fail(json, "its member \"" LEDGER_KEY "\" lists no types");
    ledger->is_present = true;
}

void ledger_read_row(struct ledger *ledger, struct json_reader *json, struct reader *reader,
                     struct sample sample)
{
    json_enter_array(json);
    bool has_items = json_next_item(json);
    if (has_items && !json_take_null(json))
        sample.time = reader_time(reader, json_read_int(json));
    ledger->row.count = 0;
    while (has_items && json_next_item(json))
        vector_push(&ledger->row, json_read_int(json));
    if (ledger->row.count != ledger->columns.count)
        json_fail(json, "a sample has %zu values, and there are %zu types", ledger->row.count,
                  ledger->columns.count);
    if (json->fault)
        return;
    int64_t *sums = profile_add_sample(reader->profile, sample);
    for (size_t i = 0; i < ledger->row.count; i++)
        value_add(&sums[ledger->columns.items[i]], ledger->row.items[i]);
}
