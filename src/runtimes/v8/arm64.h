/* What is read from V8's machine code on arm64. */
#pragma once

#include "runtimes/v8/shape.h"

/* As v8_find_shape and v8_find_counter. */
struct v8_shape v8_find_arm64_shape(struct region code, uint64_t pc, bool compiled);
uint32_t v8_find_arm64_counter(struct region code);
/* What a function adds to its first argument before it jumps to another; or 0. */
uint32_t v8_find_arm64_addend(struct region code);
