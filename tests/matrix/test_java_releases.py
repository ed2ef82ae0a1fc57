"""The releases of OpenJDK that conda-forge has."""

import pytest
from releases import install
from test_java import JavaCases


class TestReleases(JavaCases):
    @pytest.fixture(params=[20, 21, 22, 23, 24, 25])
    def home(self, request):
        return install(f"openjdk-{request.param}", f"openjdk={request.param}") / "lib" / "jvm"
