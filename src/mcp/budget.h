/* Keeping an answer within a number of tokens. */
#pragma once

#include "base/strbuf.h"

enum {
    USUAL_TOKENS = 2000,
    LEAST_TOKENS = 300,
    MOST_TOKENS = 25000,
};

/* About what a model's tokenizer makes of it, and for our tables a little more. */
size_t tokens_in(struct span text);
/* If it is too long, drops its last lines, and says so in their place. */
void budget_cut(size_t tokens, struct strbuf *text);
