#!/usr/bin/env python3
"""Adds a CPython release's rows to src/runtimes/python/layouts.def, from its headers.

Usage: python.py [--check] INTERPRETER
"""

import sys

import rows

PRELUDE = """
#define Py_BUILD_CORE
#include <Python.h>
#include <frameobject.h>
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe_structs.h>
#elif PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif
"""
KIND_BIT = """({ PyASCIIObject s = {0}; s.state.kind = 1; __builtin_ctz(*(int *)&s.state); })"""

# Each field's versions, its struct and its member.
MEMBERS = [
    ("runtime_interpreters", 9, 99, "_PyRuntimeState", "interpreters.head"),
    ("interpreter_next", 9, 99, "PyInterpreterState", "next"),
    ("interpreter_threads", 9, 10, "PyInterpreterState", "tstate_head"),
    ("interpreter_threads", 11, 99, "PyInterpreterState", "threads.head"),
    ("interpreter_gil", 12, 12, "PyInterpreterState", "ceval.gil"),
    ("thread_next", 9, 99, "PyThreadState", "next"),
    ("thread_interpreter", 9, 99, "PyThreadState", "interp"),
    ("thread_id", 9, 99, "PyThreadState", "thread_id"),
    ("thread_frame", 9, 10, "PyThreadState", "frame"),
    ("thread_cframe", 11, 12, "PyThreadState", "cframe"),
    ("cframe_frame", 11, 12, "_PyCFrame", "current_frame"),
    ("cframe_previous", 11, 11, "_PyCFrame", "previous"),
    ("frame_previous", 9, 10, "PyFrameObject", "f_back"),
    ("frame_code", 9, 10, "PyFrameObject", "f_code"),
    ("frame_position", 9, 10, "PyFrameObject", "f_lasti"),
    ("frame_locals", 9, 10, "PyFrameObject", "f_localsplus"),
    ("frame_previous", 11, 12, "_PyInterpreterFrame", "previous"),
    ("frame_code", 11, 12, "_PyInterpreterFrame", "f_code"),
    ("frame_position", 11, 12, "_PyInterpreterFrame", "prev_instr"),
    ("frame_is_entry", 11, 11, "_PyInterpreterFrame", "is_entry"),
    ("frame_owner", 12, 12, "_PyInterpreterFrame", "owner"),
    ("code_name", 9, 10, "PyCodeObject", "co_name"),
    ("code_name", 11, 99, "PyCodeObject", "co_qualname"),
    ("code_file", 9, 99, "PyCodeObject", "co_filename"),
    ("code_lines", 9, 9, "PyCodeObject", "co_lnotab"),
    ("code_lines", 10, 99, "PyCodeObject", "co_linetable"),
    ("code_first_line", 9, 99, "PyCodeObject", "co_firstlineno"),
    ("code_instructions", 11, 99, "PyCodeObject", "co_code_adaptive"),
    ("code_argument_count", 9, 10, "PyCodeObject", "co_argcount"),
    ("code_variables", 9, 10, "PyCodeObject", "co_varnames"),
    ("object_type", 9, 99, "PyObject", "ob_type"),
    ("type_name", 9, 99, "PyTypeObject", "tp_name"),
    ("type_flags", 9, 99, "PyTypeObject", "tp_flags"),
    ("type_qualified_name", 9, 10, "PyHeapTypeObject", "ht_qualname"),
    ("tuple_items", 9, 10, "PyTupleObject", "ob_item"),
    ("bytes_length", 9, 99, "PyVarObject", "ob_size"),
    ("bytes_data", 9, 99, "PyBytesObject", "ob_sval"),
    ("string_length", 9, 99, "PyASCIIObject", "length"),
    ("string_state", 9, 99, "PyASCIIObject", "state"),
]

# The member of _Py_DebugOffsets that gives a field, and the first version that has it.
TOLD = [
    ("runtime_interpreters", 13, "runtime_state.interpreters_head"),
    ("interpreter_next", 13, "interpreter_state.next"),
    ("interpreter_threads", 13, "interpreter_state.threads_head"),
    ("interpreter_gil", 13, "interpreter_state.ceval_gil"),
    ("thread_next", 13, "thread_state.next"),
    ("thread_interpreter", 13, "thread_state.interp"),
    ("thread_id", 13, "thread_state.thread_id"),
    ("thread_frame", 13, "thread_state.current_frame"),
    ("frame_previous", 13, "interpreter_frame.previous"),
    ("frame_code", 13, "interpreter_frame.executable"),
    ("frame_position", 13, "interpreter_frame.instr_ptr"),
    ("frame_owner", 13, "interpreter_frame.owner"),
    ("frame_copy_index", 14, "interpreter_frame.tlbc_index"),
    ("code_name", 13, "code_object.qualname"),
    ("code_file", 13, "code_object.filename"),
    ("code_lines", 13, "code_object.linetable"),
    ("code_first_line", 13, "code_object.firstlineno"),
    ("code_instructions", 13, "code_object.co_code_adaptive"),
    ("code_copies", 14, "code_object.co_tlbc"),
    ("object_type", 13, "pyobject.ob_type"),
    ("type_name", 13, "type_object.tp_name"),
    ("type_flags", 13, "type_object.tp_flags"),
    ("bytes_length", 13, "bytes_object.ob_size"),
    ("bytes_data", 13, "bytes_object.ob_sval"),
    ("string_length", 13, "unicode_object.length"),
    ("string_state", 13, "unicode_object.state"),
    ("string_ascii_data", 13, "unicode_object.asciiobject_size"),
    ("string_data", 15, "unicode_object.compactunicodeobject_size"),
]


def fields_of(minor: int) -> dict[str, str]:
    own = {name: f"offsetof({struct}, {member})"
           for name, first, last, struct, member in MEMBERS if first <= minor <= last}
    own |= {"string_kind_bit": KIND_BIT, "string_ascii_data": "sizeof(PyASCIIObject)",
            "string_data": "sizeof(PyCompactUnicodeObject)"}
    told = {name: f"offsetof(_Py_DebugOffsets, {member})"
            for name, first, member in TOLD if first <= minor}
    return ({f"at.{name}": value for name, value in own.items() if name not in told}
            | {f"told.{name}": value for name, value in told.items()})


def main() -> None:
    operands = [word for word in sys.argv[1:] if word != "--check"]
    if len(operands) != 1:
        rows.fail("usage: python.py [--check] INTERPRETER")
    question = ("import sys, sysconfig; print(sys.version_info[1], sysconfig.get_path('include'),"
                " int(bool(sysconfig.get_config_var('Py_GIL_DISABLED'))), sep='\\n')")
    version, include, own_kind = rows.output_of([operands[0], "-c", question]).splitlines()
    minor = int(version)
    # The usual headers describe the free-threaded build too.
    for free in [1] if int(own_kind) else [0, 1] if minor >= 13 else [0]:
        flags = [f"-I{include}", f"-I{include}/internal", f"-I{include}/internal/mimalloc",
                 *["-DPy_GIL_DISABLED=1"] * free]
        rows.keep_row("python", [minor, free], rows.from_headers(PRELUDE, fields_of(minor), flags))


if __name__ == "__main__":
    main()
