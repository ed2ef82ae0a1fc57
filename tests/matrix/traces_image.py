"""The programs of tests/programs/traces, for a guest."""

import os
import subprocess

from harness import need_program
from machines import ARM64
from recording import PROGRAMS, new_folder
from releases import install
from tracing import SDK, library_flags

NEWEST_GO = "1.25"


def build_go(release, *flags, **variables):
    output = new_folder() / "requests"
    go = install(f"go-{release}", f"go-nocgo={release}") / "bin" / "go"
    subprocess.run([go, "build", *flags, "-o", output, PROGRAMS / "traces" / "requests.go"],
                   env=os.environ | {"CGO_ENABLED": "0", **variables}, check=True)
    return output


def add_musl(image, cpu):
    if image.machine is ARM64:
        lib = ARM64.root / "usr/lib/aarch64-linux-musl"
        shared = ARM64.root / "lib" / lib.name
        loader = "/lib/ld-musl-aarch64.so.1"
        options = {}
        common = ["-nostdinc", "-nostdlib", "-isystem", ARM64.root / "usr/include" / lib.name,
                  f"-L{shared}", "-Wl,--no-as-needed", "-lc", "-mno-outline-atomics"]
        start = [lib / "Scrt1.o", f"-Wl,-dynamic-linker,{loader}"]
        image.add(shared / "libc.so", loader)
    else:
        options, common, start = {"compiler": need_program("musl-gcc")}, [], []
        image.add("/lib/ld-musl-x86_64.so.1", "/lib/ld-musl-x86_64.so.1")
    image.add(image.machine.build("traces/requests.c", *common, *start, **options),
              "/traces/musl-loader")
    for model in "descriptor", "classic":
        image.add(image.machine.build(SDK, *common, *library_flags(model, cpu), **options),
                  f"/traces/musl-{model}.so")


def add_traces(image):
    build = image.machine.build
    cpu, go_cpu = ("aarch64", "arm64") if image.machine is ARM64 else ("x86_64", "amd64")
    image.add_program(build("traces/requests.c", SDK, "-DPADDING=40", "-DALIGNMENT=128"),
                      "/traces/program")
    image.add_program(build("traces/requests.c"), "/traces/loader")
    image.add_program(build("traces/requests.go", "-ldflags=-s -w"), "/traces/go")
    image.add_program(build("traces/foreign.go"), "/traces/go-foreign")
    image.add(build_go(NEWEST_GO, GOARCH=go_cpu), "/traces/go-new")
    for model in "initial-exec", "descriptor", "large-descriptor", "classic":
        image.add_program(build(SDK, *library_flags(model, cpu)), f"/traces/{model}.so")
    add_musl(image, cpu)
