#include "mcp/budget.h"

#include <ctype.h>

#include "base/text.h"

#define NOTE_TOKENS 30

static size_t count_while(struct span text, int (*is_alike)(int))
{
    size_t length = 0;
    while (length < text.length && is_alike((uint8_t)text.data[length]))
        length++;
    return length;
}

static int is_space(int byte)
{
    return byte == ' ';
}

/* Takes a word, a number, a run of spaces or one other character off `text`; returns its cost. */
static size_t take_piece(struct span *text)
{
    uint8_t first = (uint8_t)text->data[0];
    if (first >= 0x80)
        return utf8_next(text) > 0xffff ? 3 : 2;
    size_t length = 1;
    size_t cost = 1;
    if (isalpha(first)) {
        length += count_while((struct span){text->data + 1, text->length - 1}, islower);
        cost = (length + 5) / 6;
    } else if (isdigit(first)) {
        length = count_while(*text, isdigit);
        cost = (length + 2) / 3;
    } else if (first == ' ') {
        /* The last goes with a word or a sign that follows, but not with a number. */
        length = count_while(*text, is_space);
        cost = (length + 14) / 16 + (length < text->length && isdigit((uint8_t)text->data[length]));
    }
    *text = (struct span){text->data + length, text->length - length};
    return cost;
}

/* The length of the longest start of `text` that costs no more than `tokens`. */
static size_t length_within(struct span text, size_t tokens)
{
    struct span rest = text;
    size_t length = 0;
    for (size_t spent = 0; rest.length && (spent += take_piece(&rest)) <= tokens;)
        length = text.length - rest.length;
    return length;
}

size_t tokens_in(struct span text)
{
    size_t tokens = 0;
    while (text.length)
        tokens += take_piece(&text);
    return tokens;
}

void budget_cut(size_t tokens, struct strbuf *text)
{
    if (tokens_in(strbuf_span(text)) <= tokens)
        return;
    size_t kept = length_within(strbuf_span(text), tokens - MIN(tokens, NOTE_TOKENS));
    const char *newline = memrchr(text->data, '\n', kept);
    kept = newline ? (size_t)(newline - text->data) : kept;
    size_t lines = 0;
    for (size_t i = kept + 1; i < text->length; i++)
        lines += text->data[i] == '\n' || i + 1 == text->length;
    strbuf_set_length(text, kept);
    if (newline)
        strbuf_printf(text, "\n(%zu more line%s cut; raise max_tokens or narrow the question)\n",
                      lines, lines == 1 ? "" : "s");
    else
        strbuf_add_text(text, "… (the rest is cut; raise max_tokens)\n");
}
