"""The releases of .NET that conda-forge has, but for the one in tests/e2e."""

import functools
import shutil
import tempfile
from pathlib import Path

import pytest
from dotnet_sdk import Sdk, release
from harness import need_program
from recording import BUILT
from releases import install
from test_dotnet import DotnetCases

SDKS = {
    "8.0.0": ["dotnet-sdk=8.0.100", "dotnet-aspnetcore=8.0.0", "dotnet-runtime=8.0.0"],
    "9": ["dotnet-sdk=9", "dotnet-aspnetcore=9"],
    "10": ["dotnet-sdk=10", "dotnet-aspnetcore=10"],
}
# These come with no SDK of their own.
RUNTIMES = ["10.0.12"]


def sdk_of(name):
    return release(f"dotnet-{name}", *SDKS[name])


@functools.cache
def with_runtime(version):
    """The SDK of its major version, around that runtime."""
    sdk = sdk_of(version.split(".")[0]).home
    runtime = install(f"dotnet-runtime-{version}", f"dotnet-runtime={version}") / "lib" / "dotnet"
    home = Path(tempfile.mkdtemp(dir=BUILT.name))
    (home / "shared").mkdir()
    shutil.copy(sdk / "dotnet", home)
    for part in "host", "sdk", "packs", "shared/Microsoft.AspNetCore.App":
        (home / part).symlink_to(sdk / part)
    (home / "shared/Microsoft.NETCore.App").symlink_to(runtime / "shared/Microsoft.NETCore.App")
    return Sdk(home)


class TestRelease(DotnetCases):
    @pytest.fixture(params=[*SDKS, *RUNTIMES])
    def sdk(self, request):
        need_program("micromamba")
        if request.param in SDKS:
            return sdk_of(request.param)
        if "single-file" in request.node.name:
            pytest.skip("the single-file host has the SDK's own runtime in it")
        return with_runtime(request.param)
