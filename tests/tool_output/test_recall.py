"""`salient` keeps the evidence in CI logs and other results. Floors lie under the figures in `docs/benchmarks.md`."""

import statistics
from itertools import cycle

import pytest

from tests.benchmarks import cut_corpus, fit_salient
from tests.benchmarks.log_corpus import load_cases, recall, unrelated_tasks
from tidegate.tool_output import Rule, process
from tidegate.tool_output._kinds.log import weights

# Recall and intactness at 4,000 bytes, in percent.
FLOORS = {
    "documents": (93, 75),
    "stories": (80, 85),
    "meetings": (48, 85),
    "pages": (76.5, 50),
    "source": (50, 75),
    "tables": (94, 85),
    "records": (97, 65),
    "steps": (76, 75),
}


@pytest.fixture(scope="module")
def cases(data):
    return load_cases()


@pytest.mark.parametrize(("max_bytes", "floor"), [(2000, 0.79), (8000, 0.925)])
def test_recall_stays_above_its_floor(cases, max_bytes, floor):
    rule = Rule(max_bytes=max_bytes, truncation="salient")
    assert len(cases) == 392
    assert statistics.mean(recall(process(case.log, rule), case.evidence) for case in cases) >= floor


@pytest.mark.parametrize("length", ["short", "long"])
def test_an_unrelated_task_leaves_recall_above_its_floor(cases, length):
    rule = Rule(max_bytes=2000, truncation="salient")
    pairs = zip(cases, cycle(unrelated_tasks()[length]))
    assert statistics.mean(recall(process(case.log, rule, task), case.evidence) for case, task in pairs) >= 0.785


def test_the_weights_can_be_fitted_again(cases):
    examples = [fit_salient.Example("Travis CI", case) for case in cases[::8] if len(case.log) > 2500]
    line, context, recalls = fit_salient.cross_validate(examples)
    assert (line.keys(), context.keys()) == (weights.LINE.keys(), weights.CONTEXT.keys())
    assert statistics.mean(at_8000 for _, at_8000 in recalls) >= 0.8


@pytest.mark.usefixtures("data")
@pytest.mark.parametrize("name", cut_corpus.SETS)
def test_a_cut_with_a_focus_stays_above_its_floors(name):
    cases = cut_corpus.larger_than(4000, cut_corpus.load_cases(name))
    score = cut_corpus.score(cases, [cut_corpus.cut_directly(case, 4000) for case in cases])
    least_recall, least_intact = FLOORS[name]
    assert score.recall >= least_recall
    assert score.intact >= least_intact
