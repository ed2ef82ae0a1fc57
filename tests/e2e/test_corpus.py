"""Files written by other tools, against the totals that the corpus's expected.tsv gives."""

import csv
import os
from pathlib import Path

import pytest

from harness import ROOT, smolder, smolder_json

CORPUS = Path(os.environ.get("SMOLDER_CORPUS", ROOT.parent / "shared" / "corpus")).resolve()


def expected_rows():
    table = CORPUS / "expected.tsv"
    if not table.exists():
        reason = "there is no corpus; SMOLDER_CORPUS names its folder"
        return [pytest.param(None, marks=pytest.mark.skip(reason=reason))]
    with open(table, encoding="utf-8") as lines:
        rows = csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE)
        return [pytest.param(row, id=f"{row['path']}:{row['type']}") for row in rows]


@pytest.mark.parametrize("row", expected_rows())
def test_totals_match_before_and_after_conversion(row):
    flags = ["--type", row["type"], "--limit", 0]
    answer = smolder_json("top", CORPUS / row["path"], *flags)
    assert (answer["unit"], str(answer["total"])) == (row["unit"], row["total"])
    if row["top_leaf"]:
        leaf = answer["functions"][0]
        assert (leaf["name"], str(leaf["self"])) == (row["top_leaf"], row["top_leaf_value"])

    smolder("export", CORPUS / row["path"], "-o", "copy.pb.gz")
    assert smolder_json("top", "copy.pb.gz", *flags) == answer
