"""The statistical rule of `compare`: which tests are run, and which cases their results point at."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from tidegate.reports._compare import EvaluatorChange
from tidegate.reports._format import BUILT_IN
from tidegate.reports._pairs import Pair
from tidegate.reports._report import Sample
from tidegate.reports._significance import Table, Test, adjusted_p_values, can_reach, p_value
from tidegate.reports._tally import Z_95, Tally, tally_outcomes


class _Weights(NamedTuple):
    """Shares of alpha for the tests of the whole suite and of single scenarios. One that is unusable goes to the rest.

    Families of tests are keyed by their weights, so no two may be equal.
    """

    suite: float
    scenario: float


# At alpha 0.05, 60% keeps the suite's power, and 40% covers five distinct collapses of five trials, at 1 in 252 each.
_VERDICTS = _Weights(suite=6, scenario=4)
# A crash already fails each evaluator. These tests are for failures that turn into crashes, so they weigh little.
_CRASHES = _Weights(suite=0.5, scenario=1)

# Which outcomes a test counts as failures. Without skipped trials, the first two are one test.
_NOT_PASSED = bytes.maketrans(b"pfuesc", b"011111")
_FAILING = bytes.maketrans(b"pfuesc", b"011101")

_Stratum = tuple[str, bytes, bytes]
"""A scenario, and whether each of its trials failed in the baseline and in the candidate."""

_Strata = tuple[_Stratum, ...]
"""A test. Two equal ones agree under every permutation of the trials, so they count as one in the adjustment."""

_CRASH = None
"""In place of an evaluator's name, for the tests of crashes alone."""


@dataclass(frozen=True)
class Regressions:
    """What the tests found. Cases are keyed by scenario and evaluator."""

    p_values: dict[tuple[str, str], float]
    regressed: set[tuple[str, str]]
    suite_fell: bool
    """Whether some cases regressed only as part of the suite."""
    evaluators: tuple[EvaluatorChange, ...]
    too_few_trials: bool
    trials_needed: int | None


def find_regressions(pairs: Sequence[Pair], old: Sequence[Sample], new: Sequence[Sample], alpha: float) -> Regressions:
    """Test each evaluator that is not held to the exact rule, and crashes, over the suite and in each scenario."""
    compared = _comparable(pairs, old, new)
    tested = {name: each for name, each in compared.items() if not each[0].exact}
    edited = {pair.scenario_id for pair in pairs if pair.edited}
    crashes = [] if any(pair.exact_crashes for pair in pairs) else _crashes(old, new)
    measures: dict[str | None, list[_Strata]] = {
        name: [_varying(_strata(each, flags)) for flags in (_NOT_PASSED, _FAILING)] for name, each in tested.items()
    }
    measures[_CRASH] = [_varying(crashes)]
    # The suite is tested with and without edited scenarios, so that an edit neither hides a fall nor offsets one.
    suites = {
        name: list(dict.fromkeys([*each, *(tuple(it for it in strata if it[0] not in edited) for strata in each)]))
        for name, each in measures.items()
    }
    adjusted = _adjusted(suites)

    alone: dict[tuple[str, str | None], float] = {}
    for name, each in measures.items():
        for stratum in itertools.chain(*dict.fromkeys(each)):
            if _table(stratum).worse:
                alone[stratum[0], name] = min(adjusted[stratum,], alone.get((stratum[0], name), 1))
    together = {
        (scenario, name)
        for name, each in suites.items()
        for strata in each
        if adjusted[strata] <= alpha
        for scenario in _fell_together(strata, name, alone, alpha)
    }
    p_values, regressed = {}, set()
    for pair in pairs:
        key, crash = (pair.scenario_id, pair.evaluator), (pair.scenario_id, _CRASH)
        if pair.after and (key in alone or crash in alone):
            p_values[key] = min(alone.get(key, 1.0), alone.get(crash, 1.0))
            if p_values[key] <= alpha or key in together or crash in together:
                regressed.add(key)

    suite_p = {name: min(adjusted[strata] for strata in each) for name, each in suites.items()}
    sizes = [
        [(len(pair.outcomes_before), len(pair.outcomes_after)) for pair in each]
        for name, each in tested.items()
        if name != BUILT_IN
    ] or [[(len(before), len(after)) for _, before, after in crashes]]
    missed = [
        min(len(pair.outcomes_before), len(pair.outcomes_after))
        for pair in itertools.chain(*tested.values())
        if _collapsed(pair) and (pair.scenario_id, pair.evaluator) not in regressed
    ]
    return Regressions(
        p_values=p_values,
        regressed=regressed,
        suite_fell=bool(together),
        evaluators=tuple(
            _evaluator_change(name, compared[name], suite_p.get(name), alpha) for name in sorted(compared)
        ),
        too_few_trials=any(sizes) and not any(can_reach(alpha, each) for each in sizes),
        trials_needed=_trials_needed(sizes, missed, sum(len(test) == 1 for test in adjusted), alpha),
    )


def _comparable(pairs: Sequence[Pair], old: Sequence[Sample], new: Sequence[Sample]) -> dict[str, list[Pair]]:
    """Each evaluator's cases that both runs have at the same revision."""
    before, after = ({(it.evaluator, it.revision) for each in run for it in each.assessments} for run in (old, new))
    changed = {evaluator for evaluator, _ in before ^ after} if before and after else set()
    found = defaultdict(list)
    for pair in pairs:
        if not (pair.before and pair.after) or pair.revised:
            continue
        # A scenario that only crashed borrows the other run's evaluators. For one that was dropped or revised, such
        # cases would be the only ones tested, picked by their outcome.
        if pair.evaluator not in changed or (pair.before.assessments and pair.after.assessments):
            found[pair.evaluator].append(pair)
    return found


def _strata(pairs: Iterable[Pair], flags: bytes) -> list[_Stratum]:
    return [(it.scenario_id, it.outcomes_before.translate(flags), it.outcomes_after.translate(flags)) for it in pairs]


def _crashes(old: Sequence[Sample], new: Sequence[Sample]) -> list[_Stratum]:
    """Whether each trial crashed, in the scenarios of both runs. Crashes come last, as in a case's outcomes."""

    def flags(samples: Sequence[Sample]) -> dict[str, bytes]:
        crashed = Counter([each.scenario_id for each in samples if each.target_error is not None])
        trials = Counter([each.scenario_id for each in samples])
        return {name: (b"1" * crashed.get(name, 0)).rjust(count, b"0") for name, count in trials.items()}

    before, after = flags(old), flags(new)
    return [(name, before[name], after[name]) for name in sorted(before.keys() & after.keys())]


def _varying(strata: Iterable[_Stratum]) -> _Strata:
    """Without the scenarios whose trials all ended alike, which say nothing."""
    return tuple([each for each in strata if (both := each[1] + each[2]).strip(both[:1])])


def _table(stratum: _Stratum) -> Table:
    return _count(stratum[1], stratum[2])


@lru_cache(maxsize=512)  # A large suite has few distinct tables.
def _count(before: bytes, after: bytes) -> Table:
    return Table(len(before), before.count(b"1"), len(after), after.count(b"1"))


def _adjusted(suites: dict[str | None, list[_Strata]]) -> dict[_Strata, float]:
    """The adjusted p-value of each suite's test, and of a test of each of its scenarios alone."""
    judged = bool(suites.keys() - {_CRASH, BUILT_IN})
    weights: dict[_Strata, float] = {}
    for name, each in suites.items():
        claims = _CRASHES if judged and name in (_CRASH, BUILT_IN) else _VERDICTS
        for strata in each:
            weights[strata] = max(claims.suite, weights.get(strata, 0))
            for stratum in strata:
                weights[stratum,] = max(claims.scenario, weights.get((stratum,), 0))
    tests = {strata: tuple(map(_table, strata)) for strata in weights}
    families: defaultdict[float, list[Test]] = defaultdict(list)
    for strata, weight in weights.items():
        families[weight].append(tests[strata])
    found = adjusted_p_values(families)
    return {strata: found[weight][tests[strata]] if strata else 1.0 for strata, weight in weights.items()}


def _fell_together(
    strata: _Strata, name: str | None, alone: dict[tuple[str, str | None], float], alpha: float
) -> list[str]:
    """The scenarios to blame for the suite's fall: all that fell, unless those that regressed alone explain it."""
    rest = {
        stratum[0]: _table(stratum)
        for stratum in strata
        if min(alone.get((stratum[0], name), 1), alone.get((stratum[0], _CRASH), 1)) > alpha
    }
    if len(rest) < len(strata) and p_value(rest.values()) > alpha:
        return []
    return [scenario for scenario, table in rest.items() if table.worse]


def _collapsed(pair: Pair) -> bool:
    return not pair.outcomes_before.strip(b"p") and b"p" not in pair.outcomes_after


def _trials_needed(sizes: list[list[tuple[int, int]]], missed: list[int], tests: int, alpha: float) -> int | None:
    """The trials with which a collapse stands out among `tests` tests of one scenario, if these were too few.

    They were if a collapse could not reach the scenarios' share of alpha even alone, or if one was put down to noise.
    `missed` has the number of trials of each such case.
    """
    level = alpha * _VERDICTS.scenario / sum(_VERDICTS) if max(map(len, sizes)) > 1 else alpha
    if not missed and all(can_reach(level, [size]) for size in set(itertools.chain(*sizes))):
        return None
    more = itertools.count(max(missed, default=0) + 1)
    return next(trials for trials in more if can_reach(level / max(tests, 1), [(trials, trials)]))


def _evaluator_change(name: str, pairs: list[Pair], adjusted: float | None, alpha: float) -> EvaluatorChange:
    pairs = [pair for pair in pairs if not pair.edited] or pairs
    difference, reach = _difference(Counter(map(_table, _strata(pairs, _NOT_PASSED))))
    return EvaluatorChange(
        evaluator=name,
        before=tally_outcomes(b"".join([pair.outcomes_before for pair in pairs])),
        after=tally_outcomes(b"".join([pair.outcomes_after for pair in pairs])),
        difference=difference,
        interval=(max(difference - reach, -1), min(difference + reach, 1)),
        p_value=adjusted,
        regressed=adjusted is not None and adjusted <= alpha,
    )


def _difference(tables: Counter[Table]) -> tuple[float, float]:
    """Mantel and Haenszel's difference in the share of passes, and how far its 95% interval reaches on each side."""
    total = shift = variance = step = 0.0
    for (before, failed_before, after, failed_after), count in sorted(tables.items()):
        weight = before * after / (before + after)
        old, new = failed_before / before, failed_after / after
        total += count * weight
        shift += count * weight * (old - new)
        if before > 1 and after > 1:
            variance += count * weight**2 * (old * (1 - old) / (before - 1) + new * (1 - new) / (after - 1))
        else:  # One trial shows no spread of its own. The squared change is no smaller on average.
            variance += count * weight**2 * (old - new) ** 2
        step = max(step, weight / min(before, after))
    # As if two more trials had gone opposite ways, so that runs without a failure do not claim certainty.
    return round(shift / total, 12) + 0.0, Z_95 * math.sqrt(variance + 2 * step**2) / total


@lru_cache(maxsize=512)
def _is_unlikely(table: Table, alpha: float) -> bool:
    return p_value([table]) <= alpha


def improved(before: Tally, after: Tally, alpha: float) -> bool:
    """Whether a case passes more often than chance explains. It never fails the gate, so it is not adjusted."""
    return _is_unlikely(Table(before.counted, before.passed, after.counted, after.passed), alpha)
