"""Lets a model try the questions, and grades its answers. See docs/evals.md."""

import argparse
import itertools
import json
import random
import shutil
import signal
import sys
import tempfile
import time
from pathlib import Path

from evals import client, fleet, tokens
from evals.questions import Evaluation
from harness import SMOLDER
from serving import Server

INTRODUCTION = """\
Answer each question with Smolder's MCP tools, which you call through the command below. Read no
file in its folder. Use as few calls as you need to be sure.

    {folder}/ask tools [QUESTION]
    {folder}/ask call QUESTION TOOL 'JSON'

Write the answers to {folder}/answers.json, as {{"q1": {{...}}, "q2": {{...}}}}.
"""


def sheet(evaluation, folder):
    return "\n".join([INTRODUCTION.format(folder=folder), *(
        f"{name}{' (over files)' if question.files else ''}. {question.text}\n"
        + "".join(f"    {key}: {form}\n" for key, form in question.form.items())
        for name, question in evaluation.questions.items())])


def prepare(evaluation, folder, url):
    """Writes all that a model needs, and no answer."""
    (folder / "files").mkdir()
    evaluation.write_files(folder / "files")
    shutil.copy(SMOLDER, folder / "files" / "smolder")
    shutil.copy(client.__file__, folder / "ask")
    (folder / "ask").chmod(0o755)
    (folder / "setup.json").write_text(json.dumps({
        "url": url, "seed": evaluation.seed, "start": evaluation.start,
        "files": {name: list(question.files) for name, question in evaluation.questions.items()}}))
    (folder / "questions.txt").write_text(sheet(evaluation, folder))


def serve(options):
    folder = options.folder.resolve()
    if folder.exists() and any(folder.iterdir()):
        sys.exit(f"{folder} is not empty")
    folder.mkdir(parents=True, exist_ok=True)
    evaluation = Evaluation(options.seed)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: sys.exit())
    with tempfile.TemporaryDirectory() as private:
        evaluation.write_sources(Path(private, "source"))
        with Server("--source-path", Path(private, "source"), data=Path(private, "data")) as server:
            fleet.upload(server, evaluation.services, evaluation.start)
            prepare(evaluation, folder, server.url)
            print(sheet(evaluation, folder), flush=True)
            # The fleet goes on sending, so that the last hour is never empty.
            for number in itertools.count(1):
                time.sleep(max(0, evaluation.start + number * fleet.INTERVAL - time.time()))
                fleet.upload(server, evaluation.services, evaluation.start, [number])


def score(options):
    folder = options.answers.parent
    try:
        answers = json.loads(options.answers.read_text())
        setup = json.loads((folder / "setup.json").read_text())
        log = [json.loads(line) for line in (folder / "calls.jsonl").read_text().splitlines()]
    except (OSError, ValueError) as error:
        sys.exit(f"cannot score {options.answers}: {error}")
    if not isinstance(answers, dict) or not all(isinstance(a, dict) for a in answers.values()):
        sys.exit(f"{options.answers} must hold an object for each question that is answered")
    tokens.add_counts(log)
    questions = Evaluation(setup["seed"], setup["start"]).questions
    right = thrifty = 0
    print("question  kind           calls  errors  tokens  answer")
    for name, question in questions.items():
        calls = [call for call in log if call["question"] == name]
        spent = sum(call["tokens"] for call in calls)
        mistakes = question.mistakes(answers.get(name, {}))
        right += not mistakes
        thrifty += not mistakes and len(calls) <= tokens.MOST_CALLS and spent <= tokens.MOST_TOKENS
        verdict = ("right" if not mistakes else "none" if name not in answers
                   else f"wrong: {', '.join(mistakes)}")
        print(f"{name:8}  {question.kind:13}  {len(calls):5}  "
              f"{sum(call['failed'] for call in calls):6}  {spent:6,}  {verdict}")
    print(f"{right} of {len(questions)} right; {thrifty} of those within {tokens.MOST_CALLS} calls "
          f"and {tokens.MOST_TOKENS:,} tokens. In all, {len(log)} calls and "
          f"{sum(call['tokens'] for call in log):,} tokens. Seed {setup['seed']}.")


def main():
    parser = argparse.ArgumentParser(prog="evals", description=__doc__)
    commands = parser.add_subparsers(required=True)
    serving = commands.add_parser("serve", help="serve a fleet until Ctrl-C, and print questions")
    serving.add_argument("folder", type=Path, help="a new one, for the client and its log")
    serving.add_argument("--seed", type=int, default=random.randrange(10**6))
    serving.set_defaults(run=serve)
    scoring = commands.add_parser("score", help="grade answers, and count their calls and tokens")
    scoring.add_argument("answers", type=Path, help="a JSON file in the folder that `serve` wrote")
    scoring.set_defaults(run=score)
    options = parser.parse_args()
    options.run(options)


if __name__ == "__main__":
    main()
