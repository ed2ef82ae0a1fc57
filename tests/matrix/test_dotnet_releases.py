"""The releases of .NET that conda-forge has, but for the one in tests/e2e."""

import pytest
from dotnet_sdk import release
from harness import need_program
from test_dotnet import DotnetCases

RELEASES = {
    "dotnet-8.0.0": ["dotnet-sdk=8.0.100", "dotnet-aspnetcore=8.0.0", "dotnet-runtime=8.0.0"],
    "dotnet-9": ["dotnet-sdk=9", "dotnet-aspnetcore=9"],
    "dotnet-10": ["dotnet-sdk=10", "dotnet-aspnetcore=10"],
}


class TestRelease(DotnetCases):
    @pytest.fixture(params=RELEASES)
    def sdk(self, request):
        need_program("micromamba")
        return release(request.param, *RELEASES[request.param])
