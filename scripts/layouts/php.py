#!/usr/bin/env python3
"""Keeps the row of src/runtimes/php/layouts.def for the PHP whose headers are in a folder.

usage: scripts/layouts/php.py "$(php-config --include-dir)" [--check]
"""

import sys
from pathlib import Path

from rows import fail, from_headers, keep_row

PRELUDE = """
#define _GNU_SOURCE
#include <main/php.h>
#include <Zend/zend_fibers.h>
#include <Zend/zend_generators.h>
#define END(type, member) (offsetof(type, member) + sizeof(((type *)0)->member))
#ifdef ZEND_FRAMELESS_ICALL_0
#define FIRST_FRAMELESS ZEND_FRAMELESS_ICALL_0
#define FRAMELESS (ZEND_FRAMELESS_ICALL_3 - ZEND_FRAMELESS_ICALL_0 + 1)
#else
#define FIRST_FRAMELESS 0
#define FRAMELESS 0
#endif
"""


def offsets(prefix: str, c_type: str, **members: str) -> dict[str, str]:
    return {f"{prefix}_{name}": f"offsetof({c_type}, {member})" for name, member in members.items()}


FIELDS = {
    **offsets("globals", "zend_executor_globals", frame="current_execute_data",
              main_context="main_fiber_context", context="current_fiber_context"),
    **offsets("context", "zend_fiber_context", stack="stack"),
    "frame_size": "END(zend_execute_data, prev_execute_data)",
    **offsets("frame", "zend_execute_data", op="opline", return_value="return_value",
              function="func", this="This.value", call_info="This.u1.type_info",
              caller="prev_execute_data"),
    **offsets("function", "zend_function", name="common.function_name", scope="common.scope"),
    "internal_size": "END(zend_internal_function, handler)",
    **offsets("internal", "zend_internal_function", handler="handler"),
    "code_size": "END(zend_op_array, line_end)",
    **offsets("code", "zend_op_array", op_count="last", ops="opcodes", file="filename",
              first_line="line_start", last_line="line_end"),
    "op_size": "sizeof(zend_op)",
    **offsets("op", "zend_op", extended_value="extended_value", line="lineno", opcode="opcode"),
    **offsets("class", "zend_class_entry", name="name"),
    **offsets("string", "zend_string", type="gc.u.type_info", length="len", text="val"),
    **offsets("generator", "zend_generator", frame="execute_data", parent="node.parent",
              child_count="node.children", child="node.child.single", placeholder="execute_fake"),
    "first_frameless_opcode": "FIRST_FRAMELESS",
    "frameless_opcodes": "FRAMELESS",
}

# What the walker takes for granted.
ASSUMPTIONS = [
    "ZEND_INTERNAL_FUNCTION == 1", "ZEND_USER_FUNCTION == 2", "ZEND_EVAL_CODE == 4",
    "IS_STRING == 6", "IS_OBJECT == 8", "GC_TYPE_MASK == 0xf", "ZEND_CALL_TOP == 1 << 17",
    "ZEND_CALL_GENERATOR == 1 << 24", "ZEND_VM_KIND_CALL == 1", "ZEND_VM_KIND_HYBRID == 4",
    "offsetof(zend_function, type) == 0", "sizeof(zend_op) == 32",
    "END(zend_op_array, line_end) <= 256",
    "END(zend_op_array, line_end) >= END(zend_internal_function, handler)",
    *(f"offsetof(zend_op_array, {member}) < offsetof(zend_op_array, line_end)"
      for member in ("last", "opcodes", "filename", "line_start")),
]


def main() -> None:
    folders = [Path(argument) for argument in sys.argv[1:] if argument != "--check"]
    if len(folders) != 1:
        fail(__doc__.splitlines()[-1])
    if not (folders[0] / "main" / "php.h").exists():
        fail(f"{folders[0]} has no main/php.h")
    flags = [f"-I{folders[0] / name}" for name in ("", "main", "Zend", "TSRM")]
    prelude = PRELUDE + "".join(f'_Static_assert({fact}, "{fact}");\n' for fact in ASSUMPTIONS)
    fields = {"major": "PHP_MAJOR_VERSION", "minor": "PHP_MINOR_VERSION", **FIELDS}
    row = from_headers(prelude, fields, flags)
    if row != from_headers(prelude, fields, [*flags, "-DZTS=1"]):
        fail("thread-safe builds of this release are laid out differently, and need their own row")
    keep_row("php", (row.pop("major"), row.pop("minor")), row)


if __name__ == "__main__":
    main()
