"""Compiles and packages the programs in tests/programs/dotnet with an SDK alone, without NuGet."""

import functools
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

from harness import skip_outside_ci
from recording import PROGRAMS, new_folder
from releases import install

SOURCES = PROGRAMS / "dotnet"
ENVIRONMENT = {
    "DOTNET_CLI_TELEMETRY_OPTOUT": "1",
    "DOTNET_SKIP_FIRST_TIME_EXPERIENCE": "1",
    "DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE": "1",
    "DOTNET_NOLOGO": "1",
    "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1",
    # No sockets or pipes are left in /tmp; and Smolder is shown not to need them.
    "DOTNET_EnableDiagnostics": "0",
}


def latest(paths):
    return max(paths, key=lambda path: list(map(int, re.findall(r"\d+", path.name))))


class Sdk:
    def __init__(self, home):
        self.home = home
        self.dotnet = home / "dotnet"
        self.tools = latest(home.glob("sdk/*"))
        self.framework = latest(home.glob("shared/Microsoft.NETCore.App/*"))
        self.major = int(self.framework.name.split(".")[0])

    def run(self, *arguments):
        subprocess.run([self.dotnet, *arguments], check=True, env={**os.environ, **ENVIRONMENT})

    def framework_named(self, name):
        return {"name": f"Microsoft.{name}.App", "version": f"{self.major}.0.0"}

    @functools.cache
    def compile(self, source, *flags, name=None, framework="NETCore"):
        """The path of the assembly, which is built once for each set of flags."""
        output = new_folder() / f"{name or source}.dll"
        packs = [list(self.home.glob(f"packs/Microsoft.{pack}.App.Ref/{self.major}.*"))
                 for pack in {"NETCore", framework}]
        if not all(packs):
            skip_outside_ci(f"the SDK in {self.home} lacks the reference assemblies of {framework}")
        references = [f"-r:{path}" for pack in packs for path in latest(pack).glob("ref/*/*.dll")]
        self.run(self.tools / "Roslyn" / "bincore" / "csc.dll", "-nologo", "-optimize", "-unsafe",
                 "-debug:portable", *flags, *references, f"-out:{output}", SOURCES / f"{source}.cs")
        output.with_suffix(".runtimeconfig.json").write_text(
            json.dumps({"runtimeOptions": {"framework": self.framework_named(framework)}}))
        return output

    def publish(self, folder, single_file):
        """cases.cs as a program that needs no installation."""
        hosts = list(self.home.glob(f"packs/*.App.Host.*/{self.major}.*/runtimes/*/native"))
        if not hosts:
            skip_outside_ci(f"the SDK in {self.home} has no hosts")
        parts = folder / "parts"
        shutil.copytree(self.framework, parts, ignore=shutil.ignore_patterns(
            "*.json", ".*", *["*.so", "createdump"] * single_file))
        cases = self.compile("cases")
        shutil.copy(cases, parts)
        (parts / "cases.runtimeconfig.json").write_text(json.dumps(
            {"runtimeOptions": {"includedFrameworks": [self.framework_named("NETCore")]}}))
        model = self.tools / "Microsoft.NET.HostModel.dll"
        publisher = self.compile("publish", f"-r:{model}", "-nowarn:1701")
        shutil.copy(model, publisher.parent)
        if single_file:
            self.run(publisher, hosts[0] / "singlefilehost", parts, folder)
            shutil.rmtree(parts)
        else:
            self.run(publisher, hosts[0] / "apphost", parts)
            shutil.copy(latest(self.home.glob("host/fxr/*")) / "libhostfxr.so", parts)
            folder = parts
        shutil.copy(cases.with_suffix(".pdb"), folder)
        return folder / "app"


@functools.cache
def release(name, *packages):
    return Sdk(install(name, *packages) / "lib" / "dotnet")


@functools.cache
def usual_sdk():
    if shutil.which("micromamba"):
        return release("dotnet-8", "dotnet-sdk=8", "dotnet-aspnetcore=8")
    found = shutil.which("dotnet")
    if not found or not any(Path(found).resolve().parent.glob("sdk/*")):
        skip_outside_ci("there is no .NET SDK on the PATH, and no micromamba to install one")
    return Sdk(Path(found).resolve().parent)
