"""Older kernels allow eight nested calls and 512 bytes of stack in all; the newest allow more."""

import re
import subprocess

import pytest
from harness import ROOT, need_program

OBJECTS = sorted((ROOT / "build" / "src").rglob("*.linked.o"))


def read_functions(path):
    """Each function's stack size and callees."""
    listing = subprocess.check_output(
        [need_program("llvm-objdump"), "-dr", "--no-show-raw-insn", path], text=True)
    parts = re.split(r"^(\w{16}) <(?!LBB)(\w+)>:$", listing, flags=re.M)[1:]
    bodies = dict(zip(parts[1::3], parts[2::3]))
    in_text = listing.split("Disassembly of section")[1]
    at = {int(address, 16) // 8: name
          for address, name in re.findall(r"^(\w{16}) <(?!LBB)(\w+)>:$", in_text, re.M)}
    functions = {}
    for name, body in bodies.items():
        offsets = re.findall(r"r10 - (\d+)|= r10\n.*\+= -(\d+)", body)
        size = max((int(direct or added) for direct, added in offsets), default=1)
        callees = {at[int(offset) + 1] if target == ".text" else target for offset, target
                   in re.findall(r"call (-?\d+)\n.*R_BPF_64_32\s+(\S+)", body)}
        functions[name] = -(-size // 32) * 32, callees
    return functions


def chains(functions, name):
    return [[name, *rest] for callee in functions[name][1]
            for rest in chains(functions, callee)] or [[name]]


@pytest.mark.parametrize("path", OBJECTS, ids=lambda path: path.name)
def test_every_chain_of_calls_fits(path):
    functions = read_functions(path)
    every = [chain for name in functions for chain in chains(functions, name)]
    assert max(map(len, every)) > 1
    assert not [chain for chain in every if len(chain) > 8]
    assert not [chain for chain in every if sum(functions[name][0] for name in chain) > 512]
