"""The manual page and shell completion, in real shells."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from harness import ROOT, SMOLDER, need_program, smolder

ON_PATH = {**os.environ, "PATH": f"{SMOLDER.parent}:{os.environ['PATH']}"}


def commands():
    return re.findall(r"^  (\w+) ", smolder("--help").stdout, re.MULTILINE)


def test_the_manual_has_every_command_and_flag_and_groff_finds_no_fault():
    page = subprocess.run([need_program("groff"), "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=200n"],
                          input=smolder("man").stdout, capture_output=True, text=True, check=True)
    assert page.stderr == ""
    assert {"record", "top", "export"} <= set(commands())
    for command in commands():
        section = re.search(rf"^   smolder {command} \[FLAGS.*?^ {{0,3}}\S", page.stdout,
                            re.MULTILINE | re.DOTALL)[0]
        for flag in re.findall(r"^ +(?:-\w, )?(--[\w-]+)", smolder(command, "--help").stdout,
                               re.MULTILINE):
            assert flag in section


def complete_in_bash(line):
    script = ('source <(smolder completion bash); COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); '
              '_smolder smolder; printf "%s\\n" "${COMPREPLY[@]}"')
    return ["bash", "-c", script, "bash", *line.split(" ")]


def complete_in_zsh(line):
    script = ('compdef() { }; _files() { }; compadd() { print -l -- ${(P)2} }; '
              'source <(smolder completion zsh); words=("$@"); CURRENT=$#; _smolder')
    return [need_program("zsh"), "-fc", script, "zsh", *line.split(" ")]


def complete_in_fish(line):
    script = "smolder completion fish | source; complete --do-complete $argv[1]"
    return [need_program("fish"), "--no-config", "-c", script, line]


@pytest.mark.parametrize("shell", [complete_in_bash, complete_in_zsh, complete_in_fish])
@pytest.mark.parametrize("line, expected", [
    ("smolder rec", ["record"]),
    ("smolder help exp", ["export"]),
    ("smolder record -F 99 --dur", ["--duration"]),
    ("smolder record --sampler ", ["auto", "bpf", "ptrace"]),
    ("smolder export a.jfr --format fol", ["folded"]),
    ("smolder completion z", ["zsh"]),
    ("smolder record ls --dur", []),
    ("smolder top ", []),
])
def test_completion(shell, line, expected):
    done = subprocess.run(shell(line), env=ON_PATH, capture_output=True, text=True, check=True)
    assert sorted(done.stdout.split()) == expected


def test_make_install_ships_them():
    subprocess.run(["make", "-C", ROOT, "--old-file=all", "install", "PREFIX=/usr",
                    f"DESTDIR={Path.cwd()}/with space"], check=True, capture_output=True)
    root = Path("with space/usr")
    assert {str(path.relative_to(root)) for path in root.rglob("*")
            if path.is_file() and path.stat().st_size} == {
        "bin/smolder", "share/man/man1/smolder.1",
        "include/smolder.h", *(f"lib/libsmolder-markers.{end}" for end in ("a", "so", "so.0")),
        "share/smolder/skills/smolder/SKILL.md", "share/bash-completion/completions/smolder",
        "share/zsh/site-functions/_smolder", "share/fish/vendor_completions.d/smolder.fish"}
