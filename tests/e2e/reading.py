"""What the tests of the text formats' readers share."""

from pathlib import Path

from harness import smolder, smolder_json


def written(content):
    Path("input").write_bytes(content.encode() if isinstance(content, str) else content)
    return "input"


def stacks(path, *flags):
    """Each stack, as a folded line spells it, with its value."""
    lines = smolder("export", path, "--format", "folded", *flags).stdout.splitlines()
    return {stack: float(value) for stack, value in (line.rsplit(" ", 1) for line in lines)}


def functions(path, *flags):
    return smolder_json("top", path, "--limit", 0, *flags)["functions"]


def summed(rows, key):
    """The column `key` by name, where it is not 0."""
    sums: dict[str, int] = {}
    for row in rows:
        if row[key]:
            sums[row["name"]] = sums.get(row["name"], 0) + row[key]
    return sums


def messages(content, status=0):
    return smolder("top", written(content), status=status).stderr
