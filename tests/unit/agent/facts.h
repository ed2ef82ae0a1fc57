/* For tests of what appends facts. */
#pragma once

#include "../unit.h"
#include "base/strbuf.h"

/* The list with a blank after each entry. It is emptied. Valid until the next call. */
static inline const char *show(struct strbuf *facts)
{
    static struct strbuf text;
    strbuf_set_length(&text, 0);
    for (size_t i = 0; i < facts->length; i++)
        strbuf_add_char(&text, (char)(facts->data[i] ? facts->data[i] : ' '));
    strbuf_deinit(facts);
    return strbuf_text(&text);
}

/* With each `from` replaced by `to`, and no byte to spare, so that an overrun shows. */
static inline struct span respelt(const char *text, char from, char to)
{
    static char *copy;
    size_t length = strlen(text);
    free(copy);
    copy = malloc(MAX(length, 1U));
    for (size_t i = 0; i < length; i++)
        copy[i] = (char)(text[i] == from ? to : text[i]);
    return (struct span){copy, length};
}

/* Calls `read` with many damaged copies of `text`. */
static inline void damage(struct span text, void (*read)(struct span text))
{
    uint64_t seed = 1;
    for (int round = 0; round < 1500; round++) {
        size_t length = round % 4 ? text.length : random_below(&seed, text.length) + 1;
        char *copy = memcpy(malloc(length), text.data, length);
        for (int i = round % 4; i--;)
            copy[random_below(&seed, length)] = text.data[random_below(&seed, text.length)];
        read((struct span){copy, length});
        free(copy);
    }
}
