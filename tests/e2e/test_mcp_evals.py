"""Scripts reach every planted answer through MCP, in a few small calls. See docs/evals.md."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from evals import tokens
from evals.client import Connection
from evals.paths import PATHS, Inquiry
from evals.questions import Evaluation
from harness import SMOLDER, smolder_json
from serving import TIMEOUT, Client

SEEDS = os.environ.get("EVAL_SEEDS", "1").split()
NAMES = list(Evaluation(0).questions)
USUAL_TOKENS = 2000
EVALS = [sys.executable, "-m", "evals"]
HERE = Path(__file__).parent


@pytest.fixture(scope="module", params=SEEDS)
def trial(request, tmp_path_factory):
    """A fleet, served by the command that serves it to a model."""
    folder = tmp_path_factory.mktemp("trial")
    with subprocess.Popen([*EVALS, "serve", folder, "--seed", request.param], cwd=HERE,
                          stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline(), "it ended before it was ready"
            setup = json.loads((folder / "setup.json").read_text())
            evaluation = Evaluation(setup["seed"], setup["start"])
            yield SimpleNamespace(folder=folder, url=setup["url"], questions=evaluation.questions,
                                  services=[service.name for service in evaluation.services])
        finally:
            process.terminate()
    assert process.returncode == 0


def connect(trial, question):
    if question.files:
        return Connection(command=[SMOLDER, "mcp", *question.files], folder=trial.folder / "files")
    return Connection(trial.url)


@pytest.fixture(scope="module")
def walks(trial):
    """Each script's calls, and its answer or its failure. The tokenizer is slow to start."""
    found = {}
    for name, question in trial.questions.items():
        ask = Inquiry(connect(trial, question), question.text)
        walk = found[name] = SimpleNamespace(calls=ask.calls, answer=None, failure=None)
        try:
            walk.answer = PATHS[question.kind](ask, question.subject, question.text)
        except Exception as failure:
            walk.failure = failure
    tokens.add_counts([call for walk in found.values() for call in walk.calls])
    return found


@pytest.mark.parametrize("name", NAMES)
def test_a_script_reaches_the_planted_answer_in_a_few_small_calls(trial, walks, name):
    question, walk = trial.questions[name], walks[name]
    spent = sum(call["tokens"] for call in walk.calls)
    for call in walk.calls:
        print(f"> {call['tool']} {call['arguments']}\n{call['answer']}")
    print(f"{name} {question.kind}: {len(walk.calls)} calls, {spent} tokens")
    if walk.failure:
        raise walk.failure
    assert not question.mistakes(walk.answer), (walk.answer, question.planted)
    assert len(walk.calls) <= tokens.MOST_CALLS
    assert spent <= tokens.MOST_TOKENS
    assert max(call["answer_tokens"] for call in walk.calls) <= USUAL_TOKENS * 1.1


def test_a_script_cannot_use_a_name_before_an_answer_shows_it(trial):
    question = trial.questions["q1"]
    ask = Inquiry(connect(trial, question), question.text)
    arguments = {"query": "service=checkout", "function": question.planted["function"]}
    with pytest.raises(AssertionError, match="nothing has shown"):
        ask("lines", **arguments)
    ask("find_regressions", query="service=checkout")
    assert "(read from " in ask("lines", **arguments)


def test_neither_the_top_row_nor_the_sheet_gives_an_answer_away(trial):
    sheet = (trial.folder / "questions.txt").read_text()
    for question in trial.questions.values():
        assert question.text in sheet
        for key in question.planted.keys() & {"function", "caller", "host", "endpoint"}:
            assert not any(planted and planted in sheet for planted in question.accepted(key))
        if question.planted.get("function"):
            top = (smolder_json("top", trial.folder / "files" / question.subject) if question.files
                   else Client(trial.url).api(
                       "top", query=f"service={question.subject}",
                       type="inuse_space" if question.kind == "leak" else "cpu"))
            assert "function" in question.mistakes({"function": top["functions"][0]["name"]})


def test_no_answer_is_over_its_budget_by_a_real_tokenizer(trial):
    connection, asked = Connection(trial.url), [("list_services", {}), ("find_regressions", {})]
    for service in trial.services:
        one = {"query": f"service={service}"}
        rows = Client(trial.url).api("top", **one, sort="total", limit=1)["functions"]
        asked += [("top", {**one, "limit": 500}),
                  ("query_profile_flamegraph", {**one, "limit": 500}),
                  ("query_profile_flamegraph", {**one, "limit": 500, "invert": True}),
                  ("sandwich", {**one, "limit": 500, "function": rows[0]["name"]}),
                  ("diff", {**one, "limit": 500, "base_from": "now-15h", "base_to": "now-14h"})]
    asked += [("series", {"from": "now-24h", "step": "30m", "group_by": "host"}),
              ("list_labels", {"from": "now-24h"}), ("list_labels", {"key": "host"}),
              ("lines", {"query": "service=checkout", "context": 20,
                         "function": trial.questions["q1"].planted["function"]})]
    calls = [connection.call(tool, {**arguments, "max_tokens": budget}) | {"budget": budget}
             for tool, arguments in asked for budget in (300, USUAL_TOKENS)]
    tokens.add_counts(calls)
    for call in calls:
        assert not call["failed"] and call["answer_tokens"] <= call["budget"] * 1.1, call
    fullest = max(call["answer_tokens"] / call["budget"] for call in calls)
    print(f"the fullest answer has {fullest:.0%} of its budget")
    assert fullest > 0.7, "no answer came near its budget, so this shows nothing"


def test_a_trial_is_logged_and_graded(trial, walks):
    def ask(*arguments):
        return subprocess.check_output([sys.executable, "-I", trial.folder / "ask", *arguments],
                                       text=True, timeout=TIMEOUT)

    assert "query_profile_flamegraph" in ask("tools")
    assert "failed: 1 function" in ask("call", "q1", "find_regressions",
                                       '{"query": "service=checkout"}')
    assert ask("call", "q1", "sandwich", "{}").startswith("error: ")
    assert "in total" in ask("call", NAMES[-1], "top")
    answers = {name: dict(walk.answer) for name, walk in walks.items()}
    answers["q1"]["line"] += 1
    del answers["q2"]
    (trial.folder / "answers.json").write_text(json.dumps(answers))
    report = subprocess.check_output([*EVALS, "score", trial.folder / "answers.json"], cwd=HERE,
                                     text=True, timeout=TIMEOUT)
    assert re.search(r"^q1 +regression +2 +1 +\d{3}  wrong: line$", report, re.M), report
    assert re.search(r"^q2 .* none$", report, re.M)
    assert f"\n{len(NAMES) - 2} of {len(NAMES)} right;" in report


def test_grading_takes_a_short_name_and_a_near_time_and_nothing_else():
    question = next(each for each in Evaluation(0).questions.values() if each.kind == "onset")
    question.planted = {"function": "shop.Cart.addItem", "began": 86400}
    for function, began, mistakes in (
            ("shop.Cart.addItem", "1970-01-02T00:00:00Z", []),
            ("addItem()", "1970-01-02T00:59", []),
            ("Item", "1970-01-02T01:01:00Z", ["function", "began"]),
            ("main or shop.Cart.addItem", "yesterday", ["function", "began"]),
            ("", None, ["function", "began"])):
        assert question.mistakes({"function": function, "began": began}) == mistakes
