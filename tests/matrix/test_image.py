"""deploy/Dockerfile, built by Buildah on a debootstrap root, which needs no engine or registry."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from debian_root import pristine
from deploying import share_through
from harness import ROOT, need_program
from recording import build


@pytest.fixture
def buildah(tmp_path):
    def run(*arguments):
        return subprocess.check_output(
            [need_program("buildah"), f"--root={tmp_path}/images", f"--runroot={tmp_path}/run",
             "--storage-driver=vfs", *map(str, arguments)], text=True, stdin=subprocess.DEVNULL,
            env={**os.environ, "BUILDAH_ISOLATION": "chroot"}).strip()

    yield run
    shutil.rmtree(tmp_path / "images", ignore_errors=True)


def add_base(buildah):
    base = buildah("from", "scratch")
    buildah("add", base, pristine(), "/")
    # Behind a proxy with an authority of its own, npm needs it there as it does here.
    if authority := os.environ.get("NODE_EXTRA_CA_CERTS"):
        buildah("add", base, authority, "/authority.pem")
        buildah("config", "--env=NODE_EXTRA_CA_CERTS=/authority.pem", base)
    buildah("commit", "--rm", base, "localhost/base")


def test_the_image_builds_and_its_user_serves_and_profiles_a_command(buildah):
    add_base(buildah)
    buildah("bud", "--pull-never", "--build-arg=BASE=localhost/base", "--tag=localhost/smolder",
            f"--file={ROOT}/deploy/Dockerfile",
            f"--ignorefile={ROOT}/deploy/Dockerfile.dockerignore", ROOT)
    container = buildah("from", "--pull-never", "localhost/smolder")
    buildah("add", "--chmod=755", container, build("split.c"), "/split")
    Path("stacks.folded").write_text(buildah("run", container, "bash", "-ec", """
        [[ $UID = 4747 && ! -e /usr/bin/gcc ]]
        SMOLDER_API_KEY=$(smolder keys create --role admin)
        export SMOLDER_API_KEY
        coproc exec smolder serve --listen 127.0.0.1:0
        trap 'kill $COPROC_PID; wait' EXIT
        read -r _ _ SMOLDER_SERVER <&"${COPROC[0]}"
        export SMOLDER_SERVER
        smolder agent -- /split 1 3 >&2
        smolder export '{service="split"}' --format folded
    """))
    assert share_through("stacks.folded", "main") > 0.9
