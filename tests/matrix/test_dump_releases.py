"""`dump` on the interpreters' other releases."""

import pytest
from php_cases import Php
from releases import install
from test_dump import PhpDumps, PythonDumps, RubyDumps
from test_python_releases import python  # noqa: F401


class TestPythonReleases(PythonDumps):
    pass


class TestRubyReleases(RubyDumps):
    @pytest.fixture(params=["3.1.2", "3.2.2", "3.3.6", "3.4.8", "4.0.6"])
    def ruby(self, request):
        prefix = install(f"ruby-{request.param}", f"ruby={request.param}", "libxcrypt=4.4.36")
        return [prefix / "bin" / "ruby", "--disable-gems"]


class TestPhpReleases(PhpDumps):
    @pytest.fixture(params=["8.1", "8.5"])
    def php(self, request):
        prefix = install(f"php-{request.param}", f"php={request.param}")
        return Php.from_config(prefix / "bin" / "php-config")
