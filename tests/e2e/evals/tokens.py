"""What calls cost a model, by a real tokenizer."""

import json
import tempfile

from serving import run_client

MOST_CALLS, MOST_TOKENS = 6, 10_000


def count(texts):
    with tempfile.NamedTemporaryFile("w") as file:
        json.dump(list(texts), file)
        file.flush()
        return json.loads(run_client("tokens.js", file.name))


def add_counts(calls):
    """Gives each call its `answer_tokens`, and `tokens` for the request and answer together."""
    counts = count(text for call in calls
                   for text in (f"{call['tool']} {call['arguments']}", call["answer"]))
    for call, request, answer in zip(calls, counts[::2], counts[1::2]):
        call.update(answer_tokens=answer, tokens=request + answer)
