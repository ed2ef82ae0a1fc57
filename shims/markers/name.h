/* A name that the program gave us. */
#pragma once

#include <stdbool.h>
#include <string.h>

#define NAME_ELLIPSIS "\xe2\x80\xa6"

/* Writes at most `most` bytes, and no NUL. A longer name loses whole characters to an ellipsis. */
static inline size_t name_copy(const char *name, size_t most, char *out, bool *is_cut)
{
    size_t length = strnlen(name, most + 1);
    *is_cut = length > most;
    if (!*is_cut) {
        memcpy(out, name, length);
        return length;
    }
    size_t mark = sizeof(NAME_ELLIPSIS) - 1;
    length = most - mark;
    for (int i = 0; i < 3 && (name[length] & 0xc0) == 0x80; i++)
        length--;
    memcpy(out, name, length);
    memcpy(out + length, NAME_ELLIPSIS, mark);
    return length + mark;
}
