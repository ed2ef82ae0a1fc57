"""CPython: Debian's here, and the other releases in tests/matrix."""

import pytest
from interpreters import Cases
from recording import PROGRAMS


class PythonCases(Cases):
    source = PROGRAMS / "python" / "cases.py"

    @pytest.fixture
    def run(self, python):
        return lambda *arguments: [python, self.source, *arguments]


@pytest.fixture
def python():
    return "/usr/bin/python3"


class TestPython(PythonCases):
    pass
