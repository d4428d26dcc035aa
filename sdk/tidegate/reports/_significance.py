"""Exact one-sided tests that failures became more frequent, adjusted for being many.

If nothing changed, the trials of a scenario are exchangeable: given what they were, every way to deal them to the two
runs is as likely. The failures dealt to the candidate are then hypergeometric in each scenario, and a test's statistic
is their sum over its scenarios. This is Fisher's exact test, stratified.

Each test can give only certain p-values, and which ones does not depend on the deal. So the chance that any test of a
family gives `p` or less is at most `level(p)`, the sum over the tests of the largest attainable p-value up to `p`. This
is Bonferroni's bound, at no cost for a test that cannot reach `p`. Families are combined in the same way: with
`t = level(p) / weight`, the chance that any test gives `t` or less is at most the sum over the families of the largest
attainable level up to `t * weight`. That sum is the adjusted p-value. Both steps are union bounds, so they hold however
the tests depend on each other.
"""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache, reduce
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float64]

_SLACK = 1 + 1e-9  # Equal probabilities may differ by rounding. Counting a near tie as a tie errs on the safe side.
_NEGLIGIBLE = 1e-150  # Dropping less keeps products out of the subnormal range, where arithmetic is slow.
_LEAST_P = 1e-100  # Far above all that was dropped.


class Table(NamedTuple):
    """One scenario's trials and failures in each run."""

    trials_before: int
    failures_before: int
    trials_after: int
    failures_after: int

    @property
    def worse(self) -> bool:
        """Whether a larger share of the candidate's trials failed."""
        return self.failures_after * self.trials_before > self.failures_before * self.trials_after


Test = tuple[Table, ...]


class _Distribution(NamedTuple):
    """The chances of consecutive counts, from `least` up."""

    least: int
    chances: _Floats

    def trimmed(self) -> Self:
        kept = np.flatnonzero(self.chances > _NEGLIGIBLE)
        return self._replace(least=self.least + int(kept[0]), chances=self.chances[kept[0] : kept[-1] + 1])


def _add(one: _Distribution, other: _Distribution) -> _Distribution:
    # Direct convolution adds only positive terms, so small tails keep the precision that an FFT would lose.
    return _Distribution(one.least + other.least, np.convolve(one.chances, other.chances)).trimmed()


@lru_cache(maxsize=512)
def _null_distribution(before: int, after: int, failures: int, scenarios: int) -> _Distribution:
    """The candidate's failures if nothing changed, summed over `scenarios` that each have these totals."""
    if scenarios > 1:
        half = scenarios // 2
        return _add(
            _null_distribution(before, after, failures, half),
            _null_distribution(before, after, failures, scenarios - half),
        )
    least = max(0, failures - before)
    counts = np.arange(least, min(failures, after), dtype=np.float64)
    steps = np.log((failures - counts) * (after - counts) / ((counts + 1) * (before - failures + counts + 1)))
    logs = np.concatenate([[0.0], np.cumsum(steps)])
    weights = np.exp(logs - logs.max())
    return _Distribution(least, weights / weights.sum()).trimmed()


class _Result(NamedTuple):
    p_value: float
    attainable: _Floats
    """Every p-value that the test could have given."""
    chances: _Floats
    """The chance of each."""


def _run(test: Iterable[Table]) -> _Result:
    totals: Counter[tuple[int, int, int]] = Counter()
    observed = 0
    for table, count in Counter(test).items():
        totals[table.trials_before, table.trials_after, table.failures_before + table.failures_after] += count
        observed += table.failures_after * count
    parts = [_null_distribution(*each, count) for each, count in sorted(totals.items())]
    least, chances = reduce(_add, parts) if parts else _Distribution(0, np.ones(1))
    tails = np.cumsum(chances[::-1])[::-1].clip(_LEAST_P, 1)
    return _Result(float(tails[min(max(observed - least, 0), len(tails) - 1)]), tails, chances)


def p_value(test: Iterable[Table]) -> float:
    """The chance of at least as many failures in the candidate as it had, if nothing changed. It is not adjusted."""
    return _rounded(_run(test).p_value)


class _Family:
    """Tests that share one bound."""

    def __init__(self, tests: Iterable[Test]) -> None:
        counts = Counter(tests)
        self.results = {test: _run(test) for test in counts}
        attainable = np.concatenate([[0.0], *(each.attainable for each in self.results.values())])
        chances = np.concatenate([[0.0], *(each.chances * counts[test] for test, each in self.results.items())])
        order = np.argsort(attainable, kind="stable")
        self._attainable, self._sums = attainable[order], np.cumsum(chances[order])
        self._levels = self.level(self._attainable)

    def level(self, p_values: _Floats) -> _Floats:
        """A bound on the chance that any of the tests gives each of these p-values or less."""
        return self._sums[np.searchsorted(self._attainable, p_values * _SLACK, side="right") - 1]

    def spent(self, allowances: _Floats) -> _Floats:
        """The largest attainable level within each allowance."""
        return self._levels[np.searchsorted(self._levels, allowances * _SLACK, side="right") - 1]


def adjusted_p_values(families: Mapping[float, Sequence[Test]]) -> dict[float, dict[Test, float]]:
    """Each test's p-value, adjusted for all the tests. Families are keyed by their weights, whose ratios matter."""
    weighted = {weight: _Family(tests) for weight, tests in families.items()}
    found = {}
    for weight, family in weighted.items():
        scores = family.level(np.array([each.p_value for each in family.results.values()])) / weight
        bounds = np.sum([other.spent(scores * share) for share, other in weighted.items()], axis=0)
        found[weight] = dict(zip(family.results, map(_rounded, bounds.tolist()), strict=True))
    return found


def _rounded(chance: float) -> float:
    """Without the rounding errors, so that 1 in 20 reaches an alpha of 0.05 on every machine."""
    return min(float(f"{chance:.8g}"), 1.0)


def can_reach(level: float, trials: Iterable[tuple[int, int]]) -> bool:
    """Whether the worst outcome, all passes and then none, reaches `level` in scenarios of these many trials."""
    log_deals = sum(
        count * (math.lgamma(before + after + 1) - math.lgamma(before + 1) - math.lgamma(after + 1))
        for (before, after), count in Counter(trials).items()
    )
    return math.exp(-log_deals) <= level * _SLACK
