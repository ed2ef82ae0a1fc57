"""PHP's command line: Debian's here, and the other releases in tests/matrix."""

import re
import shutil
from pathlib import Path

import pytest
from harness import need_program, skip_outside_ci, smolder, smolder_json
from php_cases import SOURCE, InterpreterCases, Php, PhpCases
from recording import Stacks, record


@pytest.fixture
def php():
    return Php.from_config(need_program("php-config"))


class TestPhp(InterpreterCases):
    pass


class TestTracingJit(PhpCases):
    mode = "tracing"


def test_a_program_that_embeds_php_keeps_its_own_frames(php):
    if not Path("/usr/lib/libphp.so").exists():
        skip_outside_ci("libphp-embed is not installed")
    program = php.build("embed.c", "-no-pie", "-fno-pie", "-lphp")
    record(program, SOURCE, "split", 0.3)
    stacks = Stacks("--focus", "^split$")
    assert stacks.through("host_runs_script", "{main:cases.php}", "main", "split") > 0.98, stacks


def test_php_is_known_by_its_contents(php):
    shutil.copy(php.program, "worker")
    assert record("./worker", "-n", SOURCE, "split", 0.3).through("main", "split") > 0.5


def test_an_unknown_version_gives_native_frames_and_one_message(php):
    Path("php").write_bytes(re.sub(rb"(?<=X-Powered-By: PHP/)8", b"9", php.program.read_bytes()))
    Path("php").chmod(0o755)
    done = smolder("record", "--", "./php", "-n", SOURCE, "split", 0.2)
    assert len(re.findall(r"PHP 9\.\d+\.\d+ is not supported \(8\.1 to", done.stderr)) == 1
    stacks = Stacks()
    assert stacks.through("zend_execute", "execute_ex") > 0.5 and "split" not in stacks.names()


@pytest.mark.parametrize("ending", ["", "exit(0);", "throw new Exception();", "missing();"])
def test_starting_and_ending_give_no_other_names(php, ending):
    Path("short.php").write_text(
        f"<?php function work() {{ for ($i = 0; $i < 500000; $i++); {ending} }} work();")
    record("sh", "-c", f"for i in $(seq 12); do {php.program} -n short.php; done; true",
           flags=["-F", "4999"])
    rows = smolder_json("top", "--limit", "100000")["functions"]
    found = {row["name"] for row in rows if row["kind"] == "php"}
    assert "work" in found
    assert found <= {"{main:short.php}", "work", "exit", "Exception::__toString",
                     "Error::__toString", "Exception::getTraceAsString", "Error::getTraceAsString",
                     "Exception::__construct"}
