"""Other releases of PHP. SMOLDER_PHP_CONFIGS adds builds of your own: paths of php-config."""

import os
from pathlib import Path

import pytest
from harness import need_program, smolder
from php_cases import InterpreterCases, Php, PhpCases
from recording import Stacks
from releases import install

OTHERS = list(filter(None, os.environ.get("SMOLDER_PHP_CONFIGS", "").split(":")))


def release(version):
    return install(f"php-{version}", f"php={version}") / "bin"


@pytest.fixture(params=["8.1", "system", "8.5", *OTHERS])
def php(request):
    if request.param == "system":
        return Php.from_config(need_program("php-config"))
    if request.param in OTHERS:
        return Php.from_config(Path(request.param))
    return Php.from_config(release(request.param) / "php-config")


class TestPlain(InterpreterCases):
    pass


class TestOpcache(InterpreterCases):
    mode = "opcache"


class TestTracingJit(PhpCases):
    mode = "tracing"


class TestFunctionJit(PhpCases):
    mode = "function"


def test_an_old_release_gives_native_frames_and_one_message():
    done = smolder("record", "--", release("8.0") / "php", "-r",
                   "for ($i = 0; $i < 50000000; $i++);")
    assert done.stderr.count("is not supported (8.1 to") == 1
    assert Stacks().through("execute_ex") > 0.5
