"""What the layout generators share: asking a compiler or a debugger for numbers, and keeping rows.

A table is a .def file with one `LAYOUT(KEY..., .field = number, ...)` for each layout.
"""

import re
import subprocess
import sys
import tempfile
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NoReturn

RUNTIMES = Path(__file__).resolve().parents[2] / "src" / "runtimes"


def fail(message: str) -> NoReturn:
    sys.exit(f"{Path(sys.argv[0]).name}: {message}")


def output_of(command: Sequence[str | Path]) -> str:
    try:
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    except OSError as error:
        fail(f"cannot run {command[0]}: {error.strerror}")
    if done.returncode:
        fail(f"{command[0]} failed:\n{done.stderr}")
    return done.stdout


def _numbers(output: str) -> dict[str, int]:
    return {name: int(value) for name, value in re.findall(r"^@(\S+) (-?\d+)$", output, re.M)}


def from_headers(prelude: str, fields: Mapping[str, str], flags: Sequence[str]) -> dict[str, int]:
    """The values of C expressions, in a program that begins with `prelude`."""
    prints = "".join(f'printf("@{name} %lld\\n", (long long)({expression}));\n'
                     for name, expression in fields.items())
    with tempfile.TemporaryDirectory() as folder:
        source, program = Path(folder, "layout.c"), Path(folder, "layout")
        source.write_text(f"{prelude}\n#include <stddef.h>\n#include <stdio.h>\n"
                          f"int main(void) {{\n{prints}}}\n")
        output_of(["cc", "-w", *flags, "-o", program, source])
        return _numbers(output_of([program]))


def from_debug_information(binary: Path, fields: Mapping[str, str]) -> dict[str, int]:
    """The values of C expressions, by gdb. One that it cannot work out is left out."""
    command: list[str | Path] = ["gdb", "-batch", "-nx", "-iex", "set debuginfod enabled off"]
    for name, expression in fields.items():
        command += ["-ex", f'printf "@{name} %lld\\n", (long long)({expression})']
    return _numbers(output_of([*command, "-ex", "echo", binary]))


def format_row(key: Sequence[int], fields: Mapping[str, int]) -> str:
    # No line may break inside a field.
    items = [*map(str, key), *(f".{name}\0=\0{value}" for name, value in fields.items())]
    lines = textwrap.wrap(f"LAYOUT({', '.join(items)})", 100, subsequent_indent=" " * 7)
    return "\n".join(lines).replace("\0", " ") + "\n"


def keep_row(runtime: str, key: Sequence[int], fields: Mapping[str, int]) -> None:
    """Puts the row in the runtime's table, in place of any with that key.

    With --check among the arguments it changes nothing, and fails unless the row is there already.
    """
    table = RUNTIMES / runtime / "layouts.def"
    head, *rest = re.split(r"^(?=LAYOUT\()", table.read_text(), flags=re.M)
    rows = {tuple(map(int, re.findall(r"\d+", row.split(".")[0]))): row for row in rest}
    row = format_row(key, fields)
    if rows.get(tuple(key)) == row:
        return
    if "--check" in sys.argv:
        fail(f"{table} lacks this row:\n{row}")
    rows[tuple(key)] = row
    table.write_text(head + "".join(row for _, row in sorted(rows.items())))
    print(row, end="")
