/* Foreign text, made safe to show. */
#pragma once

#include "base/strbuf.h"

#define REPLACEMENT_CHARACTER 0xfffd

/*
 * Takes one character off `text`, which must not be empty. A byte that is not valid UTF-8 is taken
 * alone and gives REPLACEMENT_CHARACTER.
 */
uint32_t utf8_next(struct span *text);
void utf8_add(struct strbuf *out, uint32_t character);
/* Appends `text` with each byte that is not valid UTF-8 replaced, as JSON and pages show it. */
void utf8_add_repaired(struct strbuf *out, struct span text);

/* Whether it could steer a terminal, break a line or reorder the text around it. */
bool character_is_control(uint32_t character);
/* Appends `text` as valid UTF-8, with whatever could steer a terminal written as \x1b or \u202e. */
void text_add_printable(struct strbuf *out, struct span text);
/* Appends what a shell reads as that one word. It is printable, whatever the word's bytes. */
void text_add_shell_word(struct strbuf *out, struct span word);
/* Without the spaces, tabs and line ends at either end. */
struct span text_trim(struct span text);
