"""The Debian package, installed by dpkg into a private root. tests/matrix boots one."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import serving
from deploying import DEPLOY, build_package, variables_of
from harness import ROOT, need_bpf, need_program, smolder
from recording import PROGRAMS, Stacks, build

UNITS = {"agent": "smolder-agent.service", "serve": "smolder-server.service"}
SETTINGS = {"agent": "etc/smolder/agent.env", "serve": "etc/smolder/server.env"}


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    return build_package(tmp_path_factory.mktemp("package"))


def dpkg(root, *arguments):
    subprocess.run(["dpkg", f"--root={root}", "--log=/dev/null", "--force-depends",
                    "--force-not-root", "--force-script-chrootless", "--path-include=*",
                    *arguments], check=True, capture_output=True)


@pytest.fixture
def root(package, tmp_path):
    (tmp_path / "root/var/lib/dpkg").mkdir(parents=True)
    dpkg(tmp_path / "root", "--install", package)
    return tmp_path / "root"


def field(package, name):
    return subprocess.check_output(["dpkg-deb", "--field", package, name], text=True).strip()


def examples(root, command):
    """The settings that its file suggests."""
    return dict(re.findall(r"^#(\w+)=(.*)", (root / SETTINGS[command]).read_text(), re.M))


def test_it_has_the_programs_version_and_its_manuals(package, root):
    assert smolder("--version").stdout == f"smolder {field(package, 'Version')}\n"
    for path in ("man/man1/smolder.1.gz", "bash-completion/completions/smolder",
                 "zsh/vendor-completions/_smolder", "fish/vendor_completions.d/smolder.fish",
                 "doc/smolder/copyright", "doc/smolder/docs/deploying.md"):
        assert (root / "usr/share" / path).stat().st_size > 100, path


def test_a_program_builds_with_its_marker_library(root):
    [folder] = {path.parent for path in root.glob("usr/lib/*/libsmolder-markers.*")}
    for link in f"-Wl,-rpath,{folder}", "-static":
        subprocess.run(["gcc", f"-I{root}/usr/include", PROGRAMS / "marked.c", f"-L{folder}", link,
                        "-lsmolder-markers"], check=True)
        assert "1 markers" in smolder("record", "./a.out", "!hello").stderr


def test_it_asks_for_the_libraries_that_are_loaded_later(package):
    loaded = {name for path in (ROOT / "src").rglob("*.c") if "dlopen(" in path.read_text()
              for name in re.findall(r'"(lib[\w-]+\.so[.\d]*)"', path.read_text())}
    assert loaded == {"libcurl.so.4", "libdebuginfod.so.1"}
    assert {"libcurl4", "libbpf1", "libdw1"} <= set(re.split("[ ,]", field(package, "Depends")))
    assert "libdebuginfod1" in field(package, "Recommends")


def test_neither_installing_nor_presets_enable_a_unit(package, root):
    dpkg(root, "--install", package)
    systemctl = [need_program("systemctl"), f"--root={root}"]
    subprocess.run([*systemctl, "preset-all"], check=True)
    states = subprocess.run([*systemctl, "is-enabled", *UNITS.values()], capture_output=True)
    assert states.stdout.split() == [b"disabled", b"disabled"]


def test_settings_survive_an_upgrade_and_go_with_a_purge(package, root):
    settings = root / SETTINGS["agent"]
    assert settings.stat().st_mode & 0o077 == 0
    settings.write_text("SMOLDER_API_KEY=mine\n")
    dpkg(root, "--install", package)
    dpkg(root, "--remove", "smolder")
    assert settings.read_text() == "SMOLDER_API_KEY=mine\n"
    dpkg(root, "--purge", "smolder")
    assert not settings.exists()


@pytest.mark.parametrize("command", UNITS)
def test_systemd_finds_no_fault_in_a_unit(root, command):
    text = (root / "lib/systemd/system" / UNITS[command]).read_text()
    assert f"\nExecStart=/usr/bin/smolder {command}\n" in text
    Path(UNITS[command]).write_text(text.replace("/usr/bin/", f"{root}/usr/bin/"))
    done = subprocess.run([need_program("systemd-analyze"), "verify", "--man=no",
                           f"./{UNITS[command]}"], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")

    passed = set(re.findall(r"^Environment=(SMOLDER_\w+)", text, re.M))
    assert passed and passed | set(examples(root, command)) <= variables_of(command)


def test_it_records_and_serves_outside_the_checkout(root, monkeypatch):
    need_bpf()
    installed = root / "usr/bin/smolder"
    monkeypatch.setattr(serving, "SMOLDER", installed)
    work = [shutil.copy(build("split.c"), "."), "0.5", "3"]
    any_port = {"SMOLDER_METRICS_LISTEN": "127.0.0.1:0"}
    # The checkout is covered, so nothing can be read from it.
    apart = ["unshare", "--mount", "sh", "-ec", 'mount -t tmpfs none "$0"; exec "$@"', ROOT]

    subprocess.run([*apart, installed, "record", "--", *work], check=True)
    assert Stacks().through("main") > 0.9

    with serving.Server(launcher=apart, env=serving.environment(
            **examples(root, "serve") | any_port)) as server:
        settings = examples(root, "agent") | any_port | {"SMOLDER_SERVER": server.url}
        subprocess.run([*apart, installed, "agent", "--spool=spool", "--", *work], check=True,
                       env=serving.environment(**settings))
        top = server.api("top", query='{service="split",env="production"}')
        assert "main" in json.dumps(top["functions"])
        assert b"<html" in server.get("/").body


def test_the_dockerfiles_commands_pass_shellcheck():
    text = (DEPLOY / "Dockerfile").read_text().replace("\\\n", "")
    commands = re.findall(r"^RUN (?:--\S+\s+)*(.*)", text, re.M)
    assert len(commands) == text.count("\nRUN ") > 0
    subprocess.run([need_program("shellcheck"), "--shell=sh", "-"], input="\n".join(commands),
                   text=True, check=True)
    assert set(re.findall(r"(SMOLDER_\w+)=", text)) <= variables_of("serve")
