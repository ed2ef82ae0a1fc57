/*
 * Objects on V8's heap, which may be moved or freed as they are read. They are given by tagged
 * pointers. What cannot be read gives zeros, which no check of a type lets through.
 */
#pragma once

#include "runtimes/v8/v8.h"

enum {
    V8_NO_TYPE = 0xffff,
    V8_MAX_ARRAY = 16 << 20, /* bytes */
};

uint64_t v8_word(const struct v8_reader *reader, uint64_t object, uint64_t offset);
/* A field that holds a small integer. */
int32_t v8_smi(const struct v8_reader *reader, uint64_t object, uint64_t offset);
uint32_t v8_type_of(const struct v8_reader *reader, uint64_t object);
/* An element of any fixed array, with a weak reference made plain; 0 if there is none. */
uint64_t v8_element(const struct v8_reader *reader, uint64_t array, uint64_t index);
/* Appends an array of bytes, whose contents begin at `start`. */
bool v8_add_bytes(const struct v8_reader *reader, uint64_t array, uint64_t start,
                  struct strbuf *out);
bool v8_add_byte_array(const struct v8_reader *reader, uint64_t array, struct strbuf *out);

bool v8_is_string(const struct v8_reader *reader, uint64_t object);
uint32_t v8_string_length(const struct v8_reader *reader, uint64_t string);
bool v8_read_units(const struct v8_reader *reader, uint64_t string, uint32_t from, uint32_t count,
                   uint16_t *units);
/* Appends, as UTF-8, a little more than the FUNCTION_MAX_TEXT that can be kept. */
bool v8_add_string(const struct v8_reader *reader, uint64_t string, struct strbuf *out);
