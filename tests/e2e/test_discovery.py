"""How the agent names services from cgroups and command lines, and chooses among them."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from cluster import cgroup_of, container_id, pod
from harness import SMOLDER, need_program, smolder
from placing import Cgroups, Shell, about, build_id, isolated, stored, wait_for
from recording import build

VERSIONS = pytest.mark.parametrize("hierarchy", ["v2", "name=systemd"])
PYTHON_WORK = "import time\nwhile time.process_time() < 0.1: pass\n"


def burn(seconds=0.1, program=None):
    return f"{program or build('shapes.c')} burn {seconds}"


def copy_of_shapes(name):
    """The same program, with a build id of its own."""
    target = Path(name).resolve()
    target.parent.mkdir(exist_ok=True)
    own = bytes.fromhex(build_id(build("shapes.c")))
    target.write_bytes(build("shapes.c").read_bytes().replace(own, os.urandom(len(own))))
    target.chmod(0o755)
    return target


@VERSIONS
def test_units_and_containers_name_their_processes(hierarchy):
    docker, podman = container_id("docker"), container_id("podman")
    places = {
        "system.slice/cart.service": "cart",
        "user.slice/user-7.slice/user@7.service/app.slice/sync.service": "sync",
        "user.slice/user-7.slice/session-3.scope": "shapes",
        f"docker/{docker}": docker[:12],
        f"machine.slice/libpod-{podman}.scope/container": podman[:12],
    }
    with Cgroups(hierarchy) as cgroups, Shell() as shell:
        shell.run(*[f"{cgroups.enter(path)} {burn()}" for path in places],
                  f"{cgroups.enter(f'docker/{docker}')} SENTINEL_SERVICE=own {burn()}")
    with stored() as store:
        for service in [*places.values(), "own"]:
            assert store.seconds(f'{{service="{service}"}}') == about(0.1), service
        assert store.values("container") == sorted([docker[:12], podman[:12]])
        assert store.values("container", '{service="own"}') == [docker[:12]]


def test_a_container_has_the_name_that_its_runtime_wrote_down():
    docker = container_id("docker")
    folder = Path("lib/docker/containers", docker)
    folder.mkdir(parents=True)
    (folder / "config.v2.json").write_text(json.dumps(
        {"Config": {"Env": ["TOKEN=hush"], "Image": "host:5000/till:2.1", "Labels": None},
         "Name": "/till"}))
    # The host's files are those of the first process. The agent has others, and its own cgroups.
    host = ('mount --bind lib /var/lib && '
            'unshare --mount sh -c \'umount /var/lib && exec "$@"\' sh "$@"')
    with Cgroups() as cgroups:
        launcher = ["unshare", "--pid", "--kill-child", "--mount-proc", "sh", "-c", host, "sh",
                    "sh", "-c", cgroups.enter("agent") + ' unshare --cgroup "$@"', "sh"]
        with Shell(launcher=launcher) as shell:
            enter = cgroups.enter(f"system.slice/docker-{docker}.scope")
            shell.run(f"nsenter --target 1 --cgroup {enter} unshare --pid --fork {burn()}")
    with stored() as store:
        assert store.labels('{service="till"}') == {
            "service": "till", "container": "till", "version": "2.1", "language": "native"}
        assert store.seconds('{service="till"}') == about(0.1)


@VERSIONS
def test_a_process_is_where_it_was_sampled_though_it_and_its_cgroup_have_gone(hierarchy):
    with Cgroups(hierarchy) as cgroups, Shell("--upload-interval=1h") as shell:
        moves = "".join(f"open('{cgroups.make(unit)}/cgroup.procs', 'w').write('0')\n"
                        f"while time.process_time() < {until}: pass\n"
                        for unit, until in [("first.service", 0.15), ("second.service", 0.25)])
        Path("mover.py").write_text("import time\n" + moves)
        shell.process.send_signal(signal.SIGSTOP)
        shell.run(f"{sys.executable} -IS mover.py", f"{cgroups.enter('brief.service')} {burn()}")
        for unit in "first", "second", "brief":
            (cgroups.top / f"{unit}.service").rmdir()
    with stored() as store:
        for unit, seconds in ("first", 0.14), ("second", 0.1), ("brief", 0.1):
            assert store.seconds(f'{{service="{unit}"}}') == about(seconds)


def test_a_program_does_not_get_the_variables_or_the_script_of_the_next():
    Path("next.sh").write_text("echo >ready; read -r _ <never")
    os.mkfifo("never")
    Path("first.py").write_text(
        f"{PYTHON_WORK}import os\n"
        "os.execve('/bin/sh', ['sh', 'next.sh'], {'SMOLDER_ENV': 'next'})")
    with Shell() as shell:
        shell.process.send_signal(signal.SIGSTOP)
        shell.run("/usr/bin/python3 -IS first.py &")
        wait_for(Path("ready").exists)
        shell.process.send_signal(signal.SIGCONT)
        wait_for(lambda: shell.total('{language="python"}'))
        shell.run("kill $!")
    with stored() as store:
        assert store.labels('{language="python"}') == {"service": "python3", "language": "python"}
        assert store.seconds('{service="python3"}') == about(0.1)


def test_the_agents_own_unit_names_only_what_it_runs_as_the_main_process():
    with Cgroups() as cgroups:
        for start in "", "SYSTEMD_EXEC_PID=$$":
            launcher = ["sh", "-c", f'exec {cgroups.enter("till.service")} {start} "$@"', "sh"]
            with Shell(launcher=launcher) as shell:
                shell.run(burn())
        # Nor does its own container, in a pod that it knows nothing of.
        with Shell(launcher=shlex.split(cgroups.enter(cgroup_of(pod("own"))))) as shell:
            shell.run(burn())
    with stored() as store:
        assert store.seconds('{service="shapes"}') == about(0.2)
        assert store.seconds('{service="till"}') == about(0.1)


def test_a_script_names_its_service_and_no_argument_is_kept():
    Path("app.py").write_text(PYTHON_WORK)
    Path("worker.py").write_text(PYTHON_WORK)
    Path("job.rb").write_text("1 while Process.times.utime < 0.15")
    Path("page.php").write_text("<?php while (getrusage()['ru_utime.tv_usec'] < 1e5);")
    Path("api.js").write_text("while (process.cpuUsage().user < 1e5);")
    with Shell() as shell:
        shell.run(f"{sys.executable} -X dev $PWD/app.py hush", f"{sys.executable} -um worker hush",
                  f"{sys.executable} -c '{PYTHON_WORK}# hush' hush.py",
                  f"{need_program('ruby')} -I hush job.rb hush",
                  f"{need_program('php')} -d hush=1 page.php hush",
                  f"{need_program('node')} --stack-trace-limit=9 api.js hush")
    with stored() as store:
        assert set(store.values("service")) - {"sh"} == {
            "app.py", "worker", Path(sys.executable).name, "job.rb", "page.php", "api.js"}
        assert store.values("version") == []
    assert not [path for path in Path("data").iterdir() if b"hush" in path.read_bytes()]


def test_a_build_id_is_the_version_of_a_compiled_service_but_not_of_its_helpers():
    old, new = copy_of_shapes("old/till"), copy_of_shapes("new/till")
    helpers = "; ".join(burn(0.02, copy_of_shapes(f"helper-{i}")) for i in range(4))
    Path("calls.py").write_text(f"{PYTHON_WORK}import os\nos.system('{burn(0.25)}')")
    with Shell() as shell:
        shell.run(f"SMOLDER_SERVICE=till {burn(0.3, old)}",
                  f"SMOLDER_SERVICE=till {burn(0.4, new)}",
                  f"SMOLDER_SERVICE=chores sh -c '{helpers}'", burn(0.05),
                  f"SMOLDER_SERVICE=calls {sys.executable} calls.py")
    with stored() as store:
        assert store.values("version") == sorted(map(build_id, [old, new, build("shapes.c")]))
        for program, seconds in (old, 0.3), (new, 0.4):
            query = f'{{service="till",version="{build_id(program)}"}}'
            assert store.seconds(query) == about(seconds)
        assert store.values("version", '{service=~"chores|calls"}') == []


def samples_taken(shell):
    counts = re.findall(r"([\d,]+) samples?: (\d+) lost", shell.log)[-1]
    return tuple(int(count.replace(",", "")) for count in counts)


def test_rules_choose_by_label_program_and_language():
    Path("app.py").write_text(PYTHON_WORK)
    rules = ["--include=env=prod", '--include={service=~"test-.*"}', "--exclude=program=noisy",
             "--exclude=language=python,env=prod"]
    with Shell(*rules) as shell:
        shell.run(f"SMOLDER_ENV=prod {burn()}", f"SMOLDER_SERVICE=other {burn()}",
                  f"SMOLDER_ENV=prod {burn(0.1, shutil.copy(build('shapes.c'), './noisy'))}",
                  f"SMOLDER_ENV=prod {sys.executable} app.py",
                  f"SMOLDER_SERVICE=test-1 {sys.executable} app.py",
                  # What an excluded process runs next is judged afresh.
                  f"{sys.executable} -c '{PYTHON_WORK}import os; os.execvp(\"env\", \"env "
                  f"SMOLDER_SERVICE=test-2 {burn(0.2)}\".split())'")
    with stored() as store:
        assert set(store.values("service")) - {"env"} == {"shapes", "test-1", "test-2"}
        for service in "shapes", "test-1", "test-2":
            assert store.seconds(f'{{service="{service}"}}') == about(0.1)
    assert samples_taken(shell)[1] == 0


def open_files(pid):
    return {os.path.realpath(link) for link in Path(f"/proc/{pid}/fd").iterdir()}


def cpu_of(pid):
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9


def test_an_excluded_process_is_dropped_in_the_kernel_and_its_files_stay_shut():
    # With the agent stopped, these stacks would fill its ring in a moment.
    deep = f"{shutil.copy(build('split.c'), Path('noisy').resolve())} 60 2000"
    with Cgroups() as cgroups:
        script = f'{cgroups.enter("noisy.service")} {deep} & sleep 0.1; exec "$@"'
        launcher = ["unshare", "--pid", "--kill-child", "--mount-proc", "sh", "-c", script, "sh"]
        with subprocess.Popen([*launcher, SMOLDER, "up", "--listen=127.0.0.1:0", "--data=data",
                               "-F", "2999", "--max-overhead=100%", "--exclude=service=noisy"],
                              env=isolated(), stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                              text=True) as outer:
            outer.stdout.readline()
            agent = int(Path(f"/proc/{outer.pid}/task/{outer.pid}/children").read_text())
            noisy = int((cgroups.top / "noisy.service/cgroup.procs").read_text())
            try:
                for stop in signal.SIGSTOP, signal.SIGCONT:
                    until = cpu_of(noisy) + (0.5 if stop == signal.SIGCONT else 0.3)
                    wait_for(lambda: cpu_of(noisy) > until)
                    os.kill(agent, stop)
                assert str(Path("noisy").resolve()) not in open_files(agent)
            finally:
                os.kill(agent, signal.SIGCONT)
                os.kill(agent, signal.SIGTERM)
            log = outer.communicate(timeout=60)[1]
    assert " 0 lost" in log
    with stored() as store:
        assert "noisy" not in store.values("service")


@pytest.mark.parametrize("hierarchy, sampler",
                         [("v2", "bpf"), ("name=systemd", "bpf"), ("name=systemd", "ptrace")])
def test_only_the_cgroup_and_those_beneath_it_are_profiled(hierarchy, sampler):
    with Cgroups(hierarchy) as cgroups:
        wanted = cgroups.make("shop")
        # Either way of naming it will do.
        name = wanted if hierarchy == "v2" else f"/{cgroups.top.name}/shop"
        with Shell(f"--cgroup={name}", f"--sampler={sampler}") as shell:
            shell.run(*[f"{cgroups.enter(path)} SMOLDER_SERVICE={service} {burn()}"
                        for service, path in [("top", "shop"), ("beneath", "shop/a/b"),
                                              ("beside", "shopping"), ("above", ".")]], burn())
    with stored() as store:
        assert set(store.values("service")) - {"sh", "env", "[lost]"} == {"top", "beneath"}
        assert store.seconds("{}") == about(0.2)
        assert store.server.total('{service="beneath"}', focus="^burn$") / 1e9 == about(0.1)


@pytest.mark.parametrize("flags, message", [
    (["--cgroup=/tmp"], '--cgroup: "/tmp" is not a cgroup'),
    (["--cgroup="], "is not a cgroup"),
    (["--include=service"], "--include: expected"),
    (['--exclude=pod=~"("'], "--exclude: "),
    (["--exclude={}"], "--exclude needs something to match"),
    (["--node-name=a"], "needs --kubernetes-api outside a pod"),
    (["--node-name=a,b=c", "--kubernetes-api=https://127.0.0.1:1"], "is not a node's name"),
    (["--node-name=a", "--kubernetes-api=127.0.0.1:1"], "does not begin with http"),
    (["--node-name=a", "--kubernetes-api=https://a:b@127.0.0.1:1"], "takes no user or password"),
    (["--kubernetes-api=https://127.0.0.1:1"], "--kubernetes-api needs --node-name"),
])
def test_a_wrong_flag_is_refused_before_the_command_runs(flags, message):
    done = smolder("up", "--listen=127.0.0.1:0", "--data=data", *flags, "--", "echo", "ran",
                   status=2, env=isolated())
    assert message in done.stderr
    assert not done.stdout
