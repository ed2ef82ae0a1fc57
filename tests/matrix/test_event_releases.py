"""Collections, global locks and sleeps in conda-forge's releases, and in stripped copies."""

import os
import shutil
import subprocess

import pytest
import test_dotnet_releases
import test_ruby_releases
from recording import PROGRAMS
from releases import install
from test_python import minor_of
from test_python_releases import python  # noqa: F401
from test_runtime_events import (GC, DotnetEvents, JavaEvents, NodeEvents, PythonEvents, RubyEvents,
                                 assert_reasons, record, time_in)
from waited import Times


def with_stripped(prefix, folder, program, library):
    """An installation of links, but for the program, which finds a stripped library beside it."""
    shutil.copytree(prefix, folder, symlinks=True, copy_function=os.symlink)
    for path in folder / program, *folder.glob(library):
        path.unlink()
        subprocess.run(["strip", "-o", path, prefix / path.relative_to(folder)], check=True)
    return folder


class TestPython(PythonEvents):
    @pytest.fixture(autouse=True)
    def with_the_gil(self, monkeypatch, python):  # noqa: F811
        """A free-threaded build can be given one."""
        monkeypatch.setenv("PYTHON_GIL", "1")

    def test_a_subinterpreter_has_a_gil_of_its_own(self, run, python):  # noqa: F811
        if minor_of(python) < 13:
            pytest.skip("_interpreters came with 3.13")
        assert_reasons(record("wall", *run("subinterpreter", 0.7))[1], {"contender": "GIL"})

    def test_free_threads_wait_for_no_gil(self, run, request, monkeypatch):
        if not request.node.callspec.params["python"].endswith("t"):
            pytest.skip("it has a GIL")
        monkeypatch.setenv("PYTHON_GIL", "0")
        _, times = record("wall", *run("waits", 0.5))
        assert_reasons(times, {"on_lock": "lock", "on_queue": "lock", "asleep": "sleep"})
        assert not times.under("[wait: GIL]")


class TestRuby(RubyEvents):
    @pytest.fixture(params=[*test_ruby_releases.LAST, *test_ruby_releases.EARLIER])
    def ruby(self, request, tmp_path):
        prefix = test_ruby_releases.stripped(test_ruby_releases.release(request.param),
                                             tmp_path / "stripped")
        has_yjit = request.param in test_ruby_releases.WITH_YJIT[2:]
        return (test_ruby_releases.yjit if has_yjit else test_ruby_releases.command)(prefix)


@pytest.mark.parametrize("version", test_ruby_releases.LAST[2:])
def test_idle_threads_of_m_to_n_ruby_wait_for_no_gvl(version, monkeypatch):
    monkeypatch.setenv("RUBY_MN_THREADS", "1")
    _, times = record("wall", *test_ruby_releases.command(test_ruby_releases.release(version)),
                      "-e", "Array.new(3) { Thread.new { sleep 0.5 } }.each(&:join)")
    assert times.under("[wait: lock]") > 0.4 and times.under("[wait: GVL]") < 0.05


class TestJava(JavaEvents):
    @pytest.fixture(params=[20, 21, 22, 23, 24, 25])
    def home(self, request):
        return install(f"openjdk-{request.param}", f"openjdk={request.param}") / "lib" / "jvm"

    @pytest.fixture(params=["G1", "Serial", "Parallel", "Z", "Shenandoah"])
    def collector(self, request):
        return request.param

    @pytest.mark.parametrize("collector", ["G1", "Serial"])
    def test_stripped(self, home, collector, tmp_path):
        copy = with_stripped(home, tmp_path / "jdk", "bin/java", "lib/server/libjvm.so")
        times = self.record(copy, collector)
        running = Times("cpu")
        assert running.under(GC) > 0.2 * running.under("Events.litter") > 0
        assert not time_in(times, "Events.impostor", GC)
        assert_reasons(times, {"Events.asleep": "sleep", "Events.parked": "lock"})


class TestDotnet(DotnetEvents):
    @pytest.fixture(params=test_dotnet_releases.SDKS)
    def sdk(self, request):
        return test_dotnet_releases.sdk_of(request.param)


class TestNode(NodeEvents):
    @pytest.fixture(params=[20, 22, 24, 25, 26])
    def node(self, request):
        return install(f"nodejs-{request.param}", f"nodejs={request.param}") / "bin" / "node"

    def test_stripped(self, node, tmp_path):
        copy = with_stripped(node.parents[1], tmp_path / "node", "bin/node", "lib/libnode.so.*")
        _, times = record("cpu", copy / "bin" / "node", PROGRAMS / "node" / "events.js", 0.7)
        assert times.under(GC) > time_in(times, "litter", GC) > 0.05 * times.under("litter")
