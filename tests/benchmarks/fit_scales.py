"""Cross-validates the weights by which prose and code are scored against a focus.

Each weight is tried at zero and doubled. Every fold of groups is scored with the weights that did best on the others.
"""

import statistics
import zlib

from tests.benchmarks.cut_corpus import cut_directly, larger_than, load_cases, recall
from tests.benchmarks.measure import show
from tidegate.tool_output._kinds.code import Code
from tidegate.tool_output._kinds.text import Text

BUDGET = 4000
FOLDS = 5
SETS = {Text: ("documents", "stories", "meetings"), Code: ("source", "steps")}


def variants(scales):
    yield scales
    for scale, weight in scales.items():
        yield from ({**scales, scale: weight * factor} for factor in (0, 2))


def folds_of(cases):
    groups = sorted({case.group for case in cases}, key=lambda group: zlib.crc32(group.encode()))
    return [groups.index(case.group) % FOLDS for case in cases]


def mean_outside(fold, recalls, folds):
    """Each set counts alike."""
    return statistics.mean(
        statistics.mean(value for value, own in zip(recalls[name], folds[name], strict=True) if own != fold)
        for name in recalls
    )


def main():
    for kind, names in SETS.items():
        cases = {name: larger_than(BUDGET, load_cases(name)) for name in names}
        folds = {name: folds_of(cases[name]) for name in names}
        shipped, tried = kind.scales, []
        for kind.scales in variants(shipped):
            recalls = {n: [recall(cut_directly(case, BUDGET), case.evidence) for case in cases[n]] for n in names}
            tried.append((kind.scales, recalls))
        kind.scales = shipped

        best = [max(tried, key=lambda each: mean_outside(fold, each[1], folds)) for fold in range(FOLDS)]
        for name in names:
            held_out = [best[fold][1][name][place] for place, fold in enumerate(folds[name])]
            show(f"{name}: recall with the shipped weights", 100 * statistics.mean(tried[0][1][name]), "%")
            show(f"{name}: cross-validated recall", 100 * statistics.mean(held_out), "%")
        print(
            f"{kind.__name__}, best on all the data:", max(tried, key=lambda each: mean_outside(-1, each[1], folds))[0]
        )


if __name__ == "__main__":
    main()
