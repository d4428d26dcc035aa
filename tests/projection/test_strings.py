import json

import pytest

from tidegate.projection import truncate_on_word_boundary


@pytest.mark.parametrize(
    ("text", "max_bytes", "expected"),
    [
        ("red green blue", 14, ("red green blue", False)),
        ("red green blue", 9, ("red green", True)),
        ("red green blue", 8, ("red", True)),
        ("red   green", 5, ("red", True)),
        ("red\tgreen", 6, ("red\tgr", True)),
        ("ééé", 5, ("éé", True)),
        ("\ud800\ud800", 5, ("\ud800", True)),
        ("red", -1, ("", True)),
        ("", -1, ("", False)),
    ],
)
def test_cuts(text, max_bytes, expected):
    assert truncate_on_word_boundary(text, max_bytes) == expected


def test_reference_cuts(data):
    cases = json.loads((data / "reference" / "word_cuts.json").read_text(encoding="utf-8"))
    results = [truncate_on_word_boundary(case["input"], case["max_bytes"]) for case in cases]
    assert results
    assert results == [(case["output"], case["truncated"]) for case in cases]
