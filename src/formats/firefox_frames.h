/* What names the code in a Firefox profile: its libraries, and the Gecko format's locations. */
#pragma once

#include "formats/json_members.h"
#include "profile/profile.h"

struct firefox_library {
    uint32_t path, base_name, build_id; /* strings */
    uint64_t start, end, offset;        /* of its mapping; the Gecko format only */
};

typedef VECTOR(struct firefox_library) firefox_libraries;

/* Appends those of the list that `json` is at. */
void firefox_libraries_read(struct json_reader *json, struct profile *profile,
                            firefox_libraries *libraries);
/* By address, as firefox_frame_parse needs them. */
void firefox_libraries_sort(firefox_libraries *libraries);

/* Code with no symbol is named by its address, as in "0x7f3a10". */
bool firefox_parse_address(struct span name, uint64_t *address);
void firefox_frame_set_library(struct profile *profile, const struct firefox_library *library,
                               struct frame *frame);
/* Names it MODULE+0xOFFSET, so that it matches in all processes and in no other library. */
void firefox_frame_name_by_offset(struct profile *profile, const struct firefox_library *library,
                                  uint64_t offset, struct frame *frame);

/*
 * The frame for a location, which is a string of the profile: an address, "name (in library)",
 * "name (url:line:column)", "url:line:column", or else a plain label.
 */
struct frame firefox_frame_parse(struct profile *profile, const firefox_libraries *libraries,
                                 uint32_t location);
