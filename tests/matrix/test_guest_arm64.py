"""What is particular to arm64, or on x86-64 needs no guest. cases.sh has the commands."""

import pytest
from guest import ARM64_PYTHONS
from splits import assert_python_split, assert_split


def test_the_guest_signs_return_addresses(guest):
    assert "paca" in guest.output("features").split()


@pytest.mark.parametrize("case, main, descend, prefix", [
    ("rust", "split::thread_main", "split::descend", "split::"),
    ("signed", "main", "descend", ""),
    ("bare", "main", "descend", ""),  # signed too, and without unwind rules
])
def test_a_known_split_is_reported_with_whole_stacks(guest, case, main, descend, prefix):
    stacks = guest.stacks(case)
    assert_split(stacks, prefix)
    assert stacks.count(lambda stack: prefix + "sixty" in stack and
                        (main not in stack or stack.count(descend) != 40)) <= 2


@pytest.mark.parametrize("case, frames", [
    ("shape-signal", ("__kernel_rt_sigreturn", "handler", "burn")),
    ("shape-signal", ("main", "interrupted", "raise")),
    ("shape-vdso", ("main", "vdso")),
    ("shape-plt", ("main", "plt")),
    ("shape-realigned", ("main", "realigned", "burn")),
    ("shape-jit", ("main", "jit", "run_generated", "compiled <on> the fly")),
    ("shape-frameless", ("main", "jit", "run_generated", "compiled <on> the fly")),
    ("shape-bare", ("main", "bare", "bare_loop")),
    ("shape-deep-thread", ("deep_in_thread", "deep", *["recurse"] * 300, "burn")),
    ("musl-signal", ("main", "interrupted", "raise")),
    ("musl-vdso", ("main", "vdso")),
    ("ruby-gc", ("Object#collect", "GC.start", "[garbage collection]")),
    ("newer-ruby-gc", ("Object#collect", "GC.start", "[garbage collection]")),
    ("php-fiber", ("Fiber::start", "spin")),
], ids=lambda value: value if isinstance(value, str) else value[-1])
def test_awkward_shapes(guest, case, frames):
    stacks = guest.stacks(case)
    # The rest is starting and ending, which take long under emulation.
    assert stacks.through(*frames) > 0.6, stacks
    assert stacks.whole() > 0.98, stacks


def test_the_vdso_and_the_plt_are_named(guest):
    assert guest.stacks("shape-vdso").through("clock_gettime", "__kernel_clock_gettime") > 0.2
    assert guest.stacks("shape-plt").through("plt", "strlen@plt") > 0


@pytest.mark.parametrize("case", ["shape-threads", "musl-threads"])
def test_a_new_thread_does_not_stand_on_its_creator(guest, case):
    stacks = guest.stacks(case)
    # In musl, the last steps of a thread's exit are cut, and marked.
    assert stacks.whole() > (0.8 if case == "musl-threads" else 0.95), stacks
    assert stacks.count(lambda stack: "ret_from_fork" in stack and "pthread_create" in stack) == 0


@pytest.mark.parametrize("case", ["calls", "calls-clang"])
def test_no_frame_is_skipped_on_the_way_in_or_out(guest, case):
    stacks = guest.stacks(case)
    chain = ("main", "first", "second", "third")
    seen = {tuple(name for name in stack if name in chain) for stack in stacks.counts}
    assert seen - {()} == {chain[:length] for length in range(1, 5)}
    assert stacks.whole() > 0.99, stacks


def test_go_calls_the_vdso_on_another_stack(guest):
    stacks = guest.stacks("go-clock")
    in_vdso = stacks.count(lambda stack: "__kernel_clock_gettime" in stack)
    assert stacks.count(lambda stack: stack[0] == "runtime.goexit" and "main.readClock" in stack
                        and "__kernel_clock_gettime" in stack) >= max(10, 0.8 * in_vdso)


@pytest.mark.parametrize("work, caller, switch", [
    ("allocate", "main.allocate", "runtime.systemstack"),
    ("grow", "main.grow", "runtime.morestack"),
])
def test_go_runtime_work_stands_on_the_goroutine_that_asked(guest, work, caller, switch):
    stacks = guest.stacks(f"go-{work}")
    assert stacks.whole() > 0.97
    assert stacks.count(lambda stack: stack[0] == "runtime.goexit" and caller in stack and
                        switch in stack[:-1]) > 5


def test_c_stands_on_the_go_that_called_it(guest):
    stacks = guest.stacks("cgo")
    in_c = stacks.count(lambda stack: "spin_in_c" in stack)
    assert stacks.count(lambda stack: "spin_in_c" in stack and "main.callC" in stack) == in_c > 20


@pytest.mark.parametrize("version", ARM64_PYTHONS)
def test_other_releases_of_python(guest, version):
    assert_python_split(guest.stacks(f"python{version}"))


@pytest.mark.parametrize("case, callers, prefix", [
    ("php-jit", ("{main:split.php}", "array_map", "work"), ""),
    ("newer-php", ("{main:split.php}", "array_map", "work"), ""),
    ("newer-ruby", ("<main>", "Array#each", "block in <main>", "Object#work"), "Object#"),
    ("newer-node-ignition", ("(anonymous split.js:1)", "main", "forEach", "work"), ""),
    ("newer-node-sparkplug", ("(anonymous split.js:1)", "main", "forEach", "work"), ""),
    ("newer-node-turbofan", ("(anonymous split.js:1)", "main"), ""),
], ids=lambda value: value if isinstance(value, str) else "")
def test_other_runtimes_have_their_split(guest, case, callers, prefix):
    stacks = guest.stacks(case)
    assert stacks.through(*callers) >= 0.95, stacks
    assert_split(stacks, prefix)


def test_javascript_frames_that_are_half_built_lose_no_caller(guest):
    stacks = guest.stacks("newer-node-calls")
    chain = ("calls", "tinyOuter", "Tiny", "tinyMiddle", "tinyLeaf")
    seen = {tuple(name for name in stack if name in chain) for stack in stacks.counts}
    assert chain in seen and seen <= {chain[:length] for length in range(6)}
    assert stacks.whole() > 0.99


@pytest.mark.parametrize("case, leaf, callers", [
    ("deoptimized", "spin", ("deoptimizedRound", "firstHalf", "waitDeoptimized")),
    ("garbage", "v8::internal::Heap::CollectGarbage", ("[garbage collection]",)),
    ("regexp", "[regular expression]", ("main", "regexp")),
    ("wasm", "[WebAssembly]", ("main", "wasm")),
    ("workers", "spin", ("main", "inWorker")),
], ids=lambda value: value if isinstance(value, str) else "")
def test_what_else_v8_runs(guest, case, leaf, callers):
    stacks = guest.stacks(f"newer-node-{case}")
    there = stacks.count(lambda stack: leaf in stack)
    placed = stacks.count(lambda stack: leaf in stack and ";".join(callers) in ";".join(stack))
    assert placed >= max(10, 0.9 * there), stacks
    assert stacks.whole() > 0.99


def test_a_runtime_that_is_not_read_here_gets_one_message_and_native_frames(guest):
    assert guest.output("hotspot").count("HotSpot is read on x86-64, but not on arm64") == 1
    assert guest.stacks("hotspot").through("main", "burn", "leaf") > 0.3
