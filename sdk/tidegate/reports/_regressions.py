"""`compare`, which judges a run against a baseline, by the exact rule or with the tests of `_noise`."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import partial
from numbers import Real
from operator import attrgetter
from typing import TYPE_CHECKING, NamedTuple, Self

from tidegate._errors import ConfigurationError
from tidegate.reports._compare import (
    NOTHING_COMPARED,
    NOTHING_PASSED,
    UNJUDGED,
    Case,
    Change,
    Comparison,
    MeasurementChange,
    only_crashed,
)
from tidegate.reports._format import BUILT_IN, Unit
from tidegate.reports._gate import check_share, plural
from tidegate.reports._pairs import Pair, pair_cases
from tidegate.reports._report import Report
from tidegate.reports._tally import Tally, Trials, mean, samples_of, tally_outcomes

if TYPE_CHECKING:
    from tidegate.reports._noise import Regressions

_URGENCY = {change: rank for rank, change in enumerate(Change)}
_NO_TOLERANCE = Fraction(0)
_MEASUREMENTS = attrgetter("measurements")


def compare(
    baseline: Report | Iterable[Report],
    candidate: Report | Iterable[Report],
    *,
    tolerance: float = 0.0,
    strict: bool = False,
    alpha: float | None = None,
    exact: Iterable[str] = (),
) -> Comparison:
    """What changed between two runs, and whether the candidate clears the gate.

    A case is one scenario under one evaluator. Three shares of its trials are compared: those that pass, those that do
    not (failures, errors, unverified trials and crashes), and the crashes alone. So the runs need not have as many
    trials, and skipping a trial neither keeps a pass nor fixes a failure. A crash counts against each of its scenario's
    evaluators, but only once in `problems`. The gate is cleared when all of these hold:

    - No case regressed. Changes in measurements never count: to gate on time or tokens, use an evaluator with a budget.
    - Something passed in the candidate. A pass of `tidegate.run` counts only if neither run has another evaluator.
    - If no case could be compared, as with an empty baseline or another suite, every case passed.

    **With `alpha`,** each evaluator gets Fisher's one-sided exact test in each scenario, and the same test stratified
    by scenario for the suite. The tests count the trials that did not pass, with and without the skipped ones, and
    crashes alone. The suite is tested with and without its edited scenarios. A case regresses if its own test reaches
    `alpha`. If the suite falls and such cases do not explain it, every case that fell regresses.

    Nothing is sampled, so the same reports give the same verdict. P-values are adjusted for all the tests by
    Bonferroni's bound over the values that each test can attain, so a case that never varies costs nothing, and
    evaluators that always agree count once. The bound assumes that trials are independent, so an outage during one run
    is a real difference, and that each evaluator sees all of a scenario's trials.

    `alpha` does not cover `strict`, `exact`, a new scenario in which every trial crashes, or the gate's other two
    conditions. But a candidate with failures and no pass is left to the tests if the baseline passed some trials and
    under half.

    Args:
        baseline: The earlier run: a report, or its batches as `load` returns them.
        candidate: The run to judge, in the same form.
        tolerance: How far each of a case's shares may worsen, from 0 to 1. With ten trials, 0.1 forgives one.
        strict: Whether a case that was removed, edited or judged by another revision also fails the gate. With `alpha`,
            so do too few trials for any outcome to reach it. Use it in CI, where a lost batch looks like removed cases.
        alpha: The highest chance that an unchanged agent regresses, over all scenarios and evaluators together. Give at
            most 0.5, such as 0.05, and no `tolerance`.
        exact: Names of evaluators that get neither `alpha` nor `tolerance`, such as prohibitions. Their cases regress
            if the trials that finished are at all worse, or if one fails where there is no baseline. A name also covers
            `name:detail` and `name#2`, and one that matches nothing is an error. A crashed trial has no verdict, so
            crashes are still tested unless you name `tidegate.run`.

    Example:
        >>> from tidegate.reports import Assessment, Sample
        >>> def run(*statuses):
        ...     tones = [Assessment(evaluator="tone", revision="1", status=status) for status in statuses]
        ...     samples = [Sample(scenario_id="refund", trial_index=n, assessments=[it]) for n, it in enumerate(tones)]
        ...     return Report.build(samples, id="r", suite="s", target="t")
        >>> compare(run("pass"), run("fail")).problems
        ('1 case regressed', 'nothing passed in the candidate')
        >>> compare(run(*["pass"] * 5), run(*["pass"] * 4, "fail"), alpha=0.05).cases[0].change.value
        'within_noise'
    """
    check_share(tolerance, "the tolerance")
    if alpha is not None:
        alpha = _checked_alpha(alpha, tolerance)
    old, new = samples_of(baseline), samples_of(candidate)
    pairs = pair_cases(old, new, exact)
    if alpha is None:
        # Exact decimal arithmetic, so that a fall from 0.8 to 0.5 is within a tolerance of 0.3.
        cases = _cases(pairs, partial(_by_tolerance, tolerance=Fraction(str(float(tolerance)))), None)
        return Comparison(problems=(*_blocking(cases, strict), *_lack_of_passes(cases, noisy=False)), cases=cases)

    from tidegate.reports._noise import find_regressions, improved  # It loads numpy.

    found = find_regressions(pairs, old, new, alpha)
    known = {sample.scenario_id for sample in old}
    for pair in pairs:
        if pair.scenario_id not in known and not pair.outcomes_after.strip(b"c"):
            found.regressed.add((pair.scenario_id, pair.evaluator))
    cases = _cases(pairs, partial(_by_significance, improved=partial(improved, alpha=alpha)), found)
    problems = _blocking(cases, strict)
    if found.suite_fell:
        problems.insert(0, "the suite as a whole regressed")
    if strict and found.too_few_trials:
        problems.append("there were too few trials to tell")
    return Comparison(
        problems=(*problems, *_lack_of_passes(cases, noisy=True)),
        cases=cases,
        alpha=alpha,
        evaluators=found.evaluators,
        too_few_trials=found.too_few_trials,
        trials_needed=found.trials_needed,
    )


def _checked_alpha(alpha: object, tolerance: float) -> float:
    if not isinstance(alpha, Real) or alpha < 1e-12 or not alpha <= 0.5:
        raise ConfigurationError(
            "alpha is the chance of a false alarm, and must be a number from 1e-12 to 0.5, such as 0.05 for 5%"
        )
    if tolerance:
        raise ConfigurationError("give alpha or a tolerance, not both: alpha works out how much of a fall is noise")
    return float(alpha)


class _Shares(NamedTuple):
    """Fractions of all trials, including skipped ones, so that skipping neither keeps a pass nor fixes a failure."""

    passed: Fraction
    failing: Fraction
    crashed: Fraction

    @classmethod
    def of(cls, tally: Tally | None) -> Self:
        tally = tally or Tally()
        trials = tally.counted + tally.skipped or 1
        return cls(*(Fraction(count, trials) for count in (tally.passed, tally.counted - tally.passed, tally.crashed)))

    def fall_from(self, old: Self) -> Fraction:
        return max(old.passed - self.passed, self.failing - old.failing)


_Rule = Callable[[Pair, Tally | None, Tally], Change]


def _cases(pairs: list[Pair], rule: _Rule, found: "Regressions | None") -> tuple[Case, ...]:
    """The most urgent first."""
    regressed, p_values = (found.regressed, found.p_values) if found else (set(), {})
    # A large suite has few distinct kinds of case, so each is judged once.
    judged: dict[tuple[object, ...], Change] = {}
    cases = []
    for pair in pairs:
        key, old, new = (pair.scenario_id, pair.evaluator), pair.before, pair.after
        before = tally_outcomes(pair.outcomes_before) if old else None
        after = tally_outcomes(pair.outcomes_after) if new else None
        kind = pair.outcomes_before, pair.outcomes_after, pair.revised, pair.edited, pair.exact
        if kind not in judged:
            judged[kind] = _change(pair, before, after, rule)
        case = Case(
            scenario_id=pair.scenario_id,
            evaluator=pair.evaluator,
            change=Change.REGRESSED if key in regressed else judged[kind],
            before=before,
            after=after,
            codes=new.codes() if new and pair.outcomes_after.strip(b"p") else (),
            measurements=_measurement_changes(old, new) if old and new and not pair.revised else (),
            edited=pair.edited,
            p_value=None if judged[kind] is Change.REGRESSED else p_values.get(key),
        )
        cases.append(case)
    return tuple(sorted(cases, key=lambda case: _URGENCY[case.change]))


def _change(pair: Pair, before: Tally | None, after: Tally | None, rule: _Rule) -> Change:
    if after is None:
        return Change.REMOVED
    if pair.exact_crashes and _Shares.of(after).crashed > _Shares.of(before).crashed:
        return Change.REGRESSED
    if pair.exact and _finished_worse(None if pair.revised else before, after):
        return Change.REGRESSED
    change = rule(pair, before, after)
    # An edit must not excuse a fall, and may be all that fixed a case or kept it passing.
    return Change.EDITED if pair.edited and before and _URGENCY[change] > _URGENCY[Change.EDITED] else change


def _finished_worse(before: Tally | None, after: Tally) -> bool:
    """Whether the trials that did not crash are any worse."""
    old, new = (_Shares.of(tally and tally.model_copy(update={"crashed": 0})) for tally in (before, after))
    return after.counted + after.skipped > after.crashed and new.fall_from(old) > 0


def _by_tolerance(pair: Pair, before: Tally | None, after: Tally, tolerance: Fraction) -> Change:
    old, new = _Shares.of(before), _Shares.of(after)
    # The agent causes a crash, so it counts even if the scenario is new or the evaluator was revised.
    if new.crashed - old.crashed > tolerance:
        return Change.REGRESSED
    if before is None:
        return Change.ADDED
    if pair.revised:
        return Change.INCOMPATIBLE_REVISION
    if new.fall_from(old) > tolerance:
        return Change.REGRESSED
    if not old.failing:
        return Change.ADDED if after.counted and not before.counted else Change.UNCHANGED
    if new.failing:
        return Change.STILL_FAILING
    return Change.FIXED if new.passed > old.passed else Change.REMOVED


def _by_significance(
    pair: Pair, before: Tally | None, after: Tally, improved: Callable[[Tally, Tally], bool]
) -> Change:
    """The change of a case, assuming that the tests found no regression in it. `_cases` marks those that they did."""
    if before is None:
        return Change.ADDED
    if pair.revised:
        return Change.INCOMPATIBLE_REVISION
    change = _by_tolerance(pair, before, after, _NO_TOLERANCE)
    if change is Change.REGRESSED or (change is Change.REMOVED and after.counted):
        return Change.WITHIN_NOISE
    if change is Change.FIXED and not pair.exact and not improved(before, after):
        return Change.WITHIN_NOISE
    return change


def _measurement_changes(old: Trials, new: Trials) -> tuple[MeasurementChange, ...]:
    if not any(map(_MEASUREMENTS, old.assessments + new.assessments)):
        return ()
    before, after = _means(old), _means(new)
    return tuple(
        MeasurementChange(name=name, unit=unit, before=before.get((name, unit)), after=after.get((name, unit)))
        for name, unit in sorted(before | after)
    )


def _means(trials: Trials) -> dict[tuple[str, Unit], float]:
    values = defaultdict(list)
    for assessment in trials.assessments:
        for measurement in assessment.measurements:
            values[measurement.name, measurement.unit].append(measurement.value)
    return {key: mean(each) for key, each in values.items()}


def _blocking(cases: tuple[Case, ...], strict: bool) -> list[str]:
    """The changes that fail the gate, in words."""
    counts = Counter([case.change for case in cases])
    # A crash fails all of its scenario's cases. Where that would count it more than once, scenarios are counted.
    crashed = Counter(case.scenario_id for case in cases if only_crashed(case))
    problems = []
    if crashed.total() > len(crashed):
        problems.append(f"{plural(len(crashed), 'scenario')} crashed")
        counts[Change.REGRESSED] -= crashed.total()
    wordings = {Change.REGRESSED: "regressed"}
    if strict:
        wordings |= {Change.INCOMPATIBLE_REVISION: "had an incompatible revision", Change.REMOVED: "went missing"}
    problems += [f"{plural(counts[change], 'case')} {words}" for change, words in wordings.items() if counts[change]]
    if strict and (edited := len({case.scenario_id for case in cases if case.change is Change.EDITED})):
        problems.append(f"{plural(edited, 'scenario')} {'was' if edited == 1 else 'were'} edited")
    return problems


def _lack_of_passes(cases: tuple[Case, ...], *, noisy: bool) -> list[str]:
    """Why a candidate fails even if nothing regressed."""
    verdicts = [case for case in cases if case.evaluator != BUILT_IN] or cases
    judged = [(case.change, case.after) for case in verdicts if case.after and case.after.counted]
    compared = not all(change in UNJUDGED or change is Change.ADDED for change, _ in judged)
    if not any(tally.passed for _, tally in judged):
        # An agent that seldom passes may pass nothing by chance, which is for the tests to judge.
        earlier = [case.before for case in verdicts if case.before]
        seldom = 0 < 2 * sum(tally.passed for tally in earlier) < sum(tally.counted for tally in earlier)
        by_chance = noisy and compared and seldom and any(tally.failed for _, tally in judged)
        return [] if by_chance else [NOTHING_PASSED]
    if not compared and any(tally.pass_rate < 1 for _, tally in judged):
        return [NOTHING_COMPARED]
    return []
