/*
 * What our Firefox and trace-event files carry beyond their formats, so that every type reads back
 * exactly: a header with the types, and a row of values beside each sample. Viewers pass over both.
 */
#pragma once

#include "base/json_reader.h"
#include "base/json_writer.h"
#include "formats/reader.h"

/* The member that holds the header, or the rows. */
#define LEDGER_KEY "smolder"

void ledger_write_header(const struct profile *profile, struct json_writer *json);
/* An array: the sample's time from the profile's start, or null; then its value in each type. */
void ledger_write_row(const struct profile *profile, size_t sample, struct json_writer *json);

/* `{0}` is none, as in other programs' files. */
struct ledger {
    bool is_present;
    VECTOR(size_t) columns; /* of the profile, for each of the file's types */
    i64_vector row;
};

void ledger_deinit(struct ledger *ledger);
/* Both read the value that `json` is at, into the reader's profile. Faults go to `json`. */
void ledger_read_header(struct ledger *ledger, struct json_reader *json, struct reader *reader);
void ledger_read_row(struct ledger *ledger, struct json_reader *json, struct reader *reader,
                     struct sample sample);
