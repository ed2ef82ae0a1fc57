"""What we write drives Go's profile-guided optimisation, which needs a newer Go than Debian's."""

import os
import re
import shutil
import subprocess

import pytest
from harness import ROOT, need_bpf, need_program, smolder

SOURCE = """\
package main

type shape interface{ area() int }
type square struct{ side int }
type circle struct{ radius int }

func (s square) area() int { return s.side * s.side }
func (c circle) area() int { return 3 * c.radius * c.radius }

//go:noinline
func total(shapes []shape) (sum int) {
    for _, each := range shapes {
        sum += each.area()
    }
    return
}

func main() {
    shapes := []shape{circle{1}}
    for i := 0; i < 999; i++ {
        shapes = append(shapes, &square{i})
    }
    for i := 0; i < 300000; i++ {
        total(shapes)
    }
}
"""


@pytest.fixture
def go():
    """The one on the PATH if it is 1.21 or later, else conda-forge's."""
    own = shutil.which("go")
    version = own and re.search(r"go1\.(\d+)", subprocess.check_output([own, "version"], text=True))
    if version and int(version[1]) >= 21:
        return own
    folder = ROOT / "build" / "matrix-go"
    if not folder.exists():
        subprocess.run([need_program("micromamba"), "create", "-qy", "-p", folder, "-c",
                        "conda-forge", "go"], check=True)
    return folder / "bin" / "go"


def test_a_recording_tells_the_compiler_which_call_is_hot(go, tmp_path):
    need_bpf()
    (tmp_path / "main.go").write_text(SOURCE)
    options = {"cwd": tmp_path, "env": {**os.environ, "CGO_ENABLED": "0"}}
    subprocess.run([go, "build", "-ldflags=-s -w", "main.go"], check=True, **options)
    smolder("record", "-o", "first.pb.gz", "./main", **options)
    smolder("export", "first.pb.gz", "first.pb.gz", "-o", "default.pgo", **options)
    built = subprocess.run([go, "build", "-pgo=default.pgo", "-gcflags=-m", "main.go"], check=True,
                           capture_output=True, text=True, **options)
    assert re.search(r"PGO devirtualizing .*each\.area to .*square", built.stderr)
