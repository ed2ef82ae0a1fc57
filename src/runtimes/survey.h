/*
 * What a function calls and which texts it uses, from its machine code. That tells a function in a
 * stripped binary. Addresses are the binary's own, and a function is what one unwind entry covers.
 */
#pragma once

#include "unwind/module.h"

/* `{0}` is an empty one. */
struct survey {
    /* Where it begins, and then each part of it that the compiler has set apart. */
    u64_vector parts;
    u64_vector callees;   /* of direct calls and tail calls, in order, with repeats */
    u64_vector constants; /* the numbers that it puts in registers, which may be addresses */
};

void survey_deinit(struct survey *survey);
/* Replaces it with that of the function around `address`; or empties it, if there is none. */
void survey_take(struct module *module, uint64_t address, struct survey *survey);
/* Whether it takes the address of a text that begins so. */
bool survey_mentions(const struct module *module, const struct survey *survey, const char *prefix);

/* Appends the start of each part of each function that uses the text. It reads all of the code. */
void survey_find_users(struct module *module, const char *text, u64_vector *parts);
/* Likewise, the start of each function that calls the one at `callee` directly. For x86-64 only. */
void survey_find_callers(struct module *module, uint64_t callee, u64_vector *callers);
