"""`salient` keeps the evidence in failed CI logs. Each floor is just under the figure in `docs/benchmarks.md`."""

import statistics

import pytest

from tests.benchmarks.log_corpus import load_cases, recall
from tidegate.tool_output import Rule, process


@pytest.fixture(scope="module")
def cases(data):
    return load_cases()


@pytest.mark.parametrize(("max_bytes", "floor"), [(2000, 0.79), (8000, 0.925)])
def test_recall_stays_above_its_floor(cases, max_bytes, floor):
    rule = Rule(max_bytes=max_bytes, truncation="salient")
    assert len(cases) == 392
    assert statistics.mean(recall(process(case.log, rule), case.evidence) for case in cases) >= floor
