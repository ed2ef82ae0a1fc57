"""What must hold for every language, given its tests/programs/LANGUAGE/cases program.

A test class derives from Cases, and has a fixture `run(case, seconds, *more)` that returns the
command. `named` turns a function of that program into the name that its frames have.
"""

import re

import pytest
from harness import smolder_json
from recording import Stacks, build, record


def in_order(stack, *names):
    """Whether the stack has these frames in this order, whatever lies between."""
    rest = iter(stack)
    return all(name in rest for name in names)


def line_of(source, comment):
    return next(number for number, line in enumerate(source.read_text().splitlines(), 1)
                if line.endswith(comment))


class Cases:
    source = None  # the path of the program

    def named(self, function):
        return function

    def names(self, *functions):
        return [self.named(function) for function in functions]

    def callback_library(self):
        """Has c_outer call c_inner, and that the program's `inner`."""
        return build("callback.c", "-shared", "-fPIC")

    def record(self, command, *flags):
        """Only the samples within the program's `main`, and any that are truncated."""
        record(*command, flags=["-F", "2999", *flags])
        return Stacks("--focus", rf"^({re.escape(self.named('main'))}|\[truncated\])$")

    def test_a_known_split_is_reported(self, run):
        stacks = self.record(run("split", 1))
        assert Stacks().whole() >= 0.99, stacks
        for function, share in [("sixty", 0.6), ("thirty", 0.3), ("ten", 0.1)]:
            found = stacks.through(*self.names("main", "split", function, "spin"))
            assert found == pytest.approx(share, abs=0.03), stacks

    def test_zlib_shows_beneath_its_caller(self, run):
        stacks = self.record(run("compress", 0.4))
        wanted = [*self.names("main", "compress"), "deflate"]
        assert stacks.share(lambda stack: in_order(stack, *wanted)) > 0.85, stacks
        assert stacks.whole() >= 0.99, stacks

    @pytest.mark.parametrize("flags", [[], ["--interpreter-frames"]])
    def test_a_callback_has_the_c_frames_between(self, run, flags):
        stacks = self.record(run("callback", 0.4, self.callback_library()), *flags)
        wanted = [self.named("callback"), "c_outer", "c_inner", *self.names("inner", "spin")]
        right = stacks.count(lambda stack: in_order(stack, *wanted))
        assert right > 0.85 * stacks.total, stacks
        assert right == stacks.count(
            lambda stack: in_order(stack, *wanted[-2:]) and stack[0] != "[truncated]"), stacks

    def test_lines_are_right(self, run):
        self.record(run("lines", 0.7))
        answer = smolder_json("lines", "--function", self.named("lines"))
        totals = {line["line"]: line["total"] for line in answer["lines"]}
        assert {line["file"] for line in answer["lines"]} == {str(self.source)}
        for comment, share in [("three quarters", 0.75), ("a quarter", 0.25)]:
            found = totals[line_of(self.source, comment)] / sum(totals.values())
            assert found == pytest.approx(share, abs=0.04)

    def test_deep_recursion_comes_through(self, run):
        record(*run("recursion", 0.5))
        stacks = Stacks("--focus", f"^{re.escape(self.named('spin'))}$")
        wanted = self.names("main", "recursion", *["recurse"] * 900, "spin")
        assert stacks.through(*wanted) >= 0.98, stacks

    def test_freed_code_lends_its_name_to_no_other(self, run):
        """`call_red` makes and calls only red_N, and `call_tan` only tan_N."""
        stacks = self.record(run("churn", 0.6))

        def made(stack):
            return [name for name in stack if re.search(r"(red|tan)_\d+$", name)]

        for stack in filter(made, stacks.counts):
            caller = "call_red" if "red_" in made(stack)[0] else "call_tan"
            assert self.named(caller) in stack or stack[0] == "[truncated]", stack
        # A name that outlived its code would gather many samples.
        distinct = {made(stack)[0] for stack in stacks.counts if made(stack)}
        assert len(distinct) > stacks.count(made) / 4 > 50, stacks
