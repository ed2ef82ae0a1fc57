/*
 * Which of CPython's functions are only the interpreter at work. They are listed, and not all the
 * rest, since the same file may hold zlib, or a whole program that embeds Python.
 */
#include "runtimes/python/python.h"

/* How names begin, after any underscores. */
static const char *const beginnings[] = {
    "Py",
    "py",
    "TAIL_CALL_",
    /* Running code, and calling. */
    "call_function",
    "call_method",
    "call_unbound",
    "callmethod",
    "cfunction_",
    "do_call_core",
    "function_code_",
    "method_",
    "run_eval_",
    "run_mod",
    "slot_",
    "thread_run",
    "t_bootstrap",
    "pythread_wrapper",
    "trace_call_function",
    "wrap_",
    "wrapper",
    "builtin_exec",
    "builtin_eval",
    "builtin_next",
    "builtin___",
    "partial_call",
    "context_run",
    "task_step",
    "task_wakeup",
    "TaskStepMethWrapper_",
    "gen_",
    "async_gen_",
    "coro_",
    "frame_",
    "clear_thread_frame",
    "initialize_locals",
    "import_",
    "specialize_",
    /* Operators, attributes and memory. */
    "binary_op",
    "binary_iop",
    "ternary_op",
    "object_",
    "type_",
    "subtype_",
    "super_",
    "property_",
    "member_",
    "getset_",
    "descr_",
    "func_",
    "meth_",
    "cell_",
    "module_",
    "long_",
    "x_add",
    "x_sub",
    "x_mul",
    "x_divrem",
    "k_mul",
    "l_mod",
    "l_divmod",
    "inplace_divrem",
    "fast_mod",
    "fast_floor_div",
    "float_",
    "compactlong",
    "unicode",
    "bytes_",
    "tuple",
    "list_",
    "listiter_",
    "dict_",
    "dictiter_",
    "dictkeys_",
    "dictresize",
    "lookdict",
    "insertdict",
    "insert_to_emptydict",
    "set_",
    "range_",
    "rangeiter_",
    "slice_",
    "enum_next",
    "zip_next",
    "map_next",
    "filter_next",
    "mi_",
    "allocate_from_new_pool",
    "gc_alloc",
    "new_dict",
    "new_keys_object",
    "make_range_object",
    "compute_range_",
    "tp_new_wrapper",
    "find_name_in_mro",
    "lookup_",
    "do_richcompare",
    "va_build_value",
    "do_mk",
    "intern_common",
    "siphash",
    "resize_compact",
    "get_small_int",
    "maybe_small_long",
    "unsafe_",
};

/* Named in the program, and often costly. */
static const char *const exceptions[] = {"list_sort"};

static bool begins_with_any(const char *name, const char *const *list, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (span_starts_with(span_of(name), list[i]))
            return true;
    }
    return false;
}

bool python_is_machinery(const struct runtime_build *build UNUSED, const struct site *site UNUSED,
                         const char *symbol)
{
    if (!symbol)
        return true;
    symbol += strspn(symbol, "_");
    return !begins_with_any(symbol, exceptions, ARRAY_SIZE(exceptions)) &&
           (begins_with_any(symbol, beginnings, ARRAY_SIZE(beginnings)) ||
            strstr(symbol, "vectorcall"));
}
