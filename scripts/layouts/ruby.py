#!/usr/bin/env python3
"""Adds the layout of a CRuby release to src/runtimes/ruby/layouts.def.

usage: scripts/layouts/ruby.py RUBY [SOURCE] [--check]

RUBY is the interpreter, with its public headers installed. SOURCE is that release's unpacked
source, for the private ones; 3.1 and 3.2 need none, since they install them for MJIT.
"""

import re
import sys
from pathlib import Path

import rows

PRIVATE_HEADERS = ["internal.h", "vm_core.h", "iseq.h", "method.h", "ractor_core.h", "id.h",
                   "internal/class.h", "internal/imemo.h"]

MACROS = """
#define AT(type, field) __builtin_offsetof(type, field)
#define END(type, field) (AT(type, field) + sizeof(((type *)0)->field))
#define EC(field) AT(rb_execution_context_t, field)
#define BODY(field) AT(struct rb_iseq_constant_body, field)
#define DEFINITION(field) AT(rb_method_definition_t, field)
/* The number of the bit of a class that a field of one bit is. */
#define CLASS_BIT(field) ({ \\
    static struct RClass_and_rb_classext_t class; \\
    class.classext.field = 1; \\
    int bit = 0; \\
    while (!(((unsigned char *)&class)[bit / 8] >> bit % 8 & 1)) bit++; \\
    bit; })
"""

COMMON = {
    "context_stack": "EC(vm_stack)",
    "context_stack_size": "EC(vm_stack_size)",
    "context_frame": "EC(cfp)",
    "context_thread": "EC(thread_ptr)",
    "context_machine_top": "EC(machine.stack_start)",
    "context_machine_size": "EC(machine.stack_maxsize)",
    "context_size": "END(rb_execution_context_t, machine.stack_maxsize)",
    "thread_ractor": "AT(rb_thread_t, ractor)",
    "thread_vm": "AT(rb_thread_t, vm)",
    "ractor_context": "AT(rb_ractor_t, threads.running_ec)",
    "vm_lock_owner": "AT(rb_vm_t, ractor.sync.lock_owner)",
    "frame_pc": "AT(rb_control_frame_t, pc)",
    "frame_code": "AT(rb_control_frame_t, iseq)",
    "frame_environment": "AT(rb_control_frame_t, ep)",
    "frame_size": "sizeof(rb_control_frame_t)",
    "svar_method": "AT(struct vm_svar, cref_or_me)",
    "ifunc_function": "AT(struct vm_ifunc, func)",
    "method_definition": "AT(rb_callable_method_entry_t, def)",
    "method_owner": "AT(rb_callable_method_entry_t, owner)",
    "definition_body": "DEFINITION(body)",
    "definition_id": "DEFINITION(original_id)",
    "definition_serial": "DEFINITION(method_serial)",
    "definition_size": "END(rb_method_definition_t, method_serial)",
    "iseq_body": "AT(rb_iseq_t, body)",
    "body_parent": "BODY(parent_iseq)",
    "body_length": "BODY(iseq_size)",
    "body_instructions": "BODY(iseq_encoded)",
    "body_path": "BODY(location.pathobj)",
    "body_base_label": "BODY(location.base_label)",
    "body_label": "BODY(location.label)",
    "body_first_line": "BODY(location.first_lineno)",
    "first_line_is_tagged": "sizeof(((rb_iseq_location_t *)0)->first_lineno) == sizeof(VALUE)",
    "body_lines": "BODY(insns_info.body)",
    "body_line_count": "BODY(insns_info.size)",
    "body_ranks": "BODY(insns_info.succ_index_table)",
    "body_size": "END(struct rb_iseq_constant_body, insns_info)",
    "line_size": "sizeof(struct iseq_insn_info_entry)",
    "string_pointer": "AT(struct RString, as.heap.ptr)",
    "string_embedded": "AT(struct RString, as.embed.ary)",
    "array_length": "AT(struct RArray, as.heap.len)",
    "array_pointer": "AT(struct RArray, as.heap.ptr)",
    "array_embedded": "AT(struct RArray, as.ary)",
    "array_length_mask": "RARRAY_EMBED_LEN_MASK",
    "last_operator_id": "tLAST_OP_ID",
    "singleton_flag": "RUBY_FL_SINGLETON",
}

BEFORE_3_3 = {
    "string_length": "AT(struct RString, as.heap.len)",
    "attached_id": "id__attached__",
}

ONLY_3_1 = {
    "string_length_mask": "RSTRING_EMBED_LEN_MASK",
    "string_length_shift": "RSTRING_EMBED_LEN_SHIFT",
    "class_extension": "AT(struct RClass, ptr)",
    "class_variables": "AT(rb_classext_t, iv_tbl)",
    "table_count": "AT(st_table, entries_bound)",
    "table_entries": "AT(st_table, entries)",
}

ONLY_3_2 = {
    "class_variables": "sizeof(struct RClass) + AT(rb_classext_t, iv_ptr)",
    "vm_shapes": "AT(rb_vm_t, shape_list)",
    "shape_size": "sizeof(rb_shape_t)",
    "shape_id": "AT(rb_shape_t, edge_name)",
    "shape_count": "AT(rb_shape_t, next_iv_index)",
    "shape_parent": "AT(rb_shape_t, parent_id)",
    "shape_shift": "SHAPE_FLAG_SHIFT",
}

FROM_3_3 = {
    "string_length": "AT(struct RString, len)",
    "class_name": "AT(struct RClass_and_rb_classext_t, classext.classpath)",
    "class_attached":
        "AT(struct RClass_and_rb_classext_t, classext.as.singleton_class.attached_object)",
    "class_permanent": "CLASS_BIT(permanent_classpath) / 8",
    "class_permanent_mask": "1 << CLASS_BIT(permanent_classpath) % 8",
}


def fields_of(release: tuple[int, ...]) -> dict[str, str]:
    if release >= (3, 3):
        return COMMON | FROM_3_3
    return COMMON | BEFORE_3_3 | (ONLY_3_2 if release >= (3, 2) else ONLY_3_1)


def check_constants(prelude: str, flags: list[str]) -> None:
    text = (rows.RUNTIMES / "ruby" / "layout.h").read_text()
    ours = {name: int(value, 0) for name, value in re.findall(r"CRUBY_(\w+) = (\w+),", text)}
    prefixed = ("T_", "SYMBOL_", "SPECIAL_", "ID_", "FL_")
    names = {name: f"RUBY_{name}" if name.startswith(prefixed) else name for name in ours}
    for name, value in rows.from_headers(prelude, names, flags).items():
        if value != ours[name]:
            rows.fail(f"{name} is {value:#x} in this release, so it must move into the rows")


def main() -> None:
    arguments = [argument for argument in sys.argv[1:] if argument != "--check"]
    if len(arguments) not in (1, 2):
        rows.fail("usage: scripts/layouts/ruby.py RUBY [SOURCE] [--check]")
    script = "puts RUBY_VERSION, RbConfig::CONFIG.values_at('rubyhdrdir', 'rubyarchhdrdir')"
    version, public, built = rows.output_of([arguments[0], "-e", script]).splitlines()
    release = tuple(map(int, version.split(".")))
    if release < (3, 1):
        rows.fail(f"CRuby {version} is older than 3.1")

    mjit = Path(built, f"rb_mjit_min_header-{version}.h")
    if len(arguments) == 2:
        flags = [f"-I{folder}" for folder in (built, public, arguments[1])]
        prelude = "".join(f'#include "{name}"\n' for name in ["ruby/ruby.h", *PRIVATE_HEADERS])
    elif mjit.exists():
        flags, prelude = [], f'#include "{mjit}"\n'
    else:
        rows.fail(f"CRuby {version} installs no private headers; give the folder of its source")
    # The headers define functions that refer to the interpreter. Nothing here calls them.
    flags += ["-O1", "-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections"]

    check_constants(prelude, flags)
    rows.keep_row("ruby", release, rows.from_headers(prelude + MACROS, fields_of(release), flags))


main()
