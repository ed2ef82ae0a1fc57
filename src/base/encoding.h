/* Bytes that were spelt as text. */
#pragma once

#include "base/strbuf.h"

/* Appends `text` with each %XX decoded. */
void url_decode(struct span text, struct strbuf *out);

/* From 0 to 63, in the alphabet for mail or that for URLs; or -1. */
int base64_digit(char letter);
/* These append. False if there is a letter that is no digit. Base64 ends at its padding. */
bool base64_decode(struct span text, struct strbuf *out);
bool hex_decode(struct span text, struct strbuf *out);
