"""Compiles C# with the .NET on the PATH, or else with conda-forge's."""

import json
import shutil
from pathlib import Path

from measure import ROOT, Command, run


def compile_csharp(source: Path, framework: str = "NETCore") -> Command:
    """Leaves the assembly in the current folder, and returns the command that runs it."""
    found = shutil.which("dotnet") or Path(run(
        ROOT / "scripts" / "install-release", "dotnet-8", "dotnet-sdk=8", "dotnet-aspnetcore=8"
    ).output.strip(), "lib", "dotnet", "dotnet")
    home = Path(found).resolve().parent
    references = [f"-r:{assembly}" for pack in {"NETCore", framework} for assembly
                  in max(home.glob(f"packs/Microsoft.{pack}.App.Ref/*")).glob("ref/*/*.dll")]
    run(found, max(home.glob("sdk/*/Roslyn/bincore/csc.dll")), "-optimize", "-debug:portable",
        *references, f"-out:{source.stem}.dll", source)
    name = f"Microsoft.{framework}.App"
    Path(f"{source.stem}.runtimeconfig.json").write_text(json.dumps({"runtimeOptions": {
        "framework": {"name": name, "version": max(home.glob(f"shared/{name}/*")).name},
        "configProperties": {"System.Globalization.Invariant": True}}}))
    return [found, f"{source.stem}.dll"]
