"""scripts/check-layers holds includes to the order of the layers."""

import subprocess
import sys
from pathlib import Path

import pytest

from harness import ROOT


def check_layers(files):
    for name, text in files.items():
        path = Path("src", name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return subprocess.run([sys.executable, ROOT / "scripts/check-layers", "src"],
                          capture_output=True, text=True)


def test_own_earlier_and_system_headers_pass():
    done = check_layers({"store/sqlite/a.c": '#include <stdio.h>\n#include "base/span.h"\n'
                                             '#include "store/store.h"\n'})
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("include", ['"cli/x.h"', "<cli/x.h>", '"../cli/x.h"', '"base/../cli/x.h"'])
def test_a_later_layer_is_refused_however_it_is_spelled(include):
    done = check_layers({"cli/x.h": "", "profile/a.h": f"#pragma once\n#  include {include}\n"})
    assert done.returncode == 1
    assert done.stderr == "src/profile/a.h:2: profile may not include cli, a later layer\n"


def test_a_folder_that_is_no_layer_is_refused():
    done = check_layers({"utils/a.c": ""})
    assert done.returncode == 1
    assert "utils is not a layer" in done.stderr
