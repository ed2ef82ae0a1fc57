/* The names, files and lines of V8's functions. */
#pragma once

#include "runtimes/v8/v8.h"

/* It is valid until v8_forget_functions. */
struct v8_function {
    struct function *function;      /* its positions are offsets in its bytecode */
    const struct v8_script *script; /* NULL for a builtin */
    uint32_t stamp;
    bool is_mapped; /* its file and lines are a source map's */
    bool is_wasm;   /* it only stands for a function of WebAssembly, whose frame follows */
};

/* The function that had this SharedFunctionInfo and stamp; NULL if it was gone before we read it.
 */
const struct v8_function *v8_find_function(const struct v8_reader *reader, uint64_t shared,
                                           uint32_t stamp);
/* The function that has it now; or NULL. */
const struct v8_function *v8_read_function(const struct v8_reader *reader, uint64_t shared);
/* The BytecodeArray of a SharedFunctionInfo, or of what stands in for that there; or 0. */
uint64_t v8_find_bytecode(const struct v8_reader *reader, uint64_t object);
/* The line of a position in the function's script; or 0. */
uint32_t v8_find_line(const struct v8_function *function, int32_t position);

void v8_forget_functions(struct v8_process *known);
