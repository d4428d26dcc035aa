"""`compare`."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from fractions import Fraction
from typing import NamedTuple, Self

from tidegate.reports._compare import UNJUDGED, Case, Change, Comparison, MeasurementChange
from tidegate.reports._format import BUILT_IN, Unit
from tidegate.reports._gate import check_share
from tidegate.reports._report import Report
from tidegate.reports._tally import Tally, Trials, group_trials, mean, samples_of


def compare(
    baseline: Report | Iterable[Report],
    candidate: Report | Iterable[Report],
    *,
    tolerance: float = 0.0,
    strict: bool = False,
    alpha: float | None = None,
    exact: Iterable[str] = (),
) -> Comparison:
    """What changed between two runs, each a report or its batches.

    A case regresses when the share of its trials that pass falls, or the share that do not pass or that crash rises,
    by more than `tolerance` (0 to 1). The candidate clears the gate if nothing regressed and something passed; where
    no case can be compared, everything must pass. `tidegate.run` counts towards that only if neither run has another
    evaluator. With `strict`, a case that was removed or judged by another revision also fails the gate.
    Measurements never do.

    Example:
        >>> from tidegate.reports import Assessment, Sample
        >>> def run(status):
        ...     tone = Assessment(evaluator="tone", revision="1", status=status)
        ...     return Report.build([Sample(scenario_id="refund", assessments=[tone])], id="r", suite="s", target="t")
        >>> compare(run("pass"), run("fail")).problems
        ('1 case regressed', 'nothing passed in the candidate')
    """
    check_share(tolerance, "the tolerance")
    old, new = samples_of(baseline), samples_of(candidate)
    before, after = group_trials(old, peers=new), group_trials(new, peers=old)
    # Exact decimal arithmetic, so that a fall from 0.8 to 0.5 is within a tolerance of 0.3.
    allowed = Fraction(str(float(tolerance)))
    cases = [_case(*key, before.get(key), after.get(key), allowed) for key in sorted(before.keys() | after.keys())]
    urgency = list(Change)
    cases.sort(key=lambda case: urgency.index(case.change))
    return Comparison(problems=_problems(cases, strict), cases=tuple(cases))


def _case(scenario_id: str, evaluator: str, old: Trials | None, new: Trials | None, tolerance: Fraction) -> Case:
    before, after = old.tally() if old else None, new.tally() if new else None
    revised = bool(old and new and old.assessments and new.assessments and old.revisions() != new.revisions())
    return Case(
        scenario_id=scenario_id,
        evaluator=evaluator,
        change=_change(before, after, tolerance, revised=revised),
        before=before,
        after=after,
        codes=new.codes() if new else (),
        measurements=_measurement_changes(old, new) if old and new and not revised else (),
    )


class _Shares(NamedTuple):
    """Fractions of all trials, including skipped ones, so that skipping neither keeps a pass nor fixes a failure."""

    passed: Fraction
    failing: Fraction
    crashed: Fraction

    @classmethod
    def of(cls, tally: Tally) -> Self:
        trials = tally.counted + tally.skipped or 1
        return cls(*(Fraction(count, trials) for count in (tally.passed, tally.counted - tally.passed, tally.crashed)))


def _change(before: Tally | None, after: Tally | None, tolerance: Fraction, *, revised: bool) -> Change:
    if after is None:
        return Change.REMOVED
    old, new = _Shares.of(before or Tally()), _Shares.of(after)
    # The agent causes a crash, so it counts even if the scenario is new or the evaluator was revised.
    if new.crashed - old.crashed > tolerance:
        return Change.REGRESSED
    if before is None:
        return Change.ADDED
    if revised:
        return Change.INCOMPATIBLE_REVISION
    if max(old.passed - new.passed, new.failing - old.failing) > tolerance:
        return Change.REGRESSED
    if not old.failing:
        return Change.ADDED if after.counted and not before.counted else Change.UNCHANGED
    if new.failing:
        return Change.STILL_FAILING
    return Change.FIXED if new.passed > old.passed else Change.REMOVED


def _measurement_changes(old: Trials, new: Trials) -> tuple[MeasurementChange, ...]:
    before, after = _means(old), _means(new)
    return tuple(
        MeasurementChange(name=name, unit=unit, before=before.get((name, unit)), after=after.get((name, unit)))
        for name, unit in sorted(before.keys() | after.keys())
    )


def _means(trials: Trials) -> dict[tuple[str, Unit], float]:
    values = defaultdict(list)
    for assessment in trials.assessments:
        for measurement in assessment.measurements:
            values[measurement.name, measurement.unit].append(measurement.value)
    return {key: mean(each) for key, each in values.items()}


def _problems(cases: list[Case], strict: bool) -> tuple[str, ...]:
    """The reasons why the candidate does not clear the gate."""
    counts = Counter(case.change for case in cases)
    blocking = {Change.REGRESSED: "regressed"}
    if strict:
        blocking |= {Change.INCOMPATIBLE_REVISION: "had an incompatible revision", Change.REMOVED: "went missing"}
    problems = [
        f"{counts[change]:,} {'case' if counts[change] == 1 else 'cases'} {wording}"
        for change, wording in blocking.items()
        if counts[change]
    ]
    verdicts = [case for case in cases if case.evaluator != BUILT_IN] or cases
    judged = [(case.change, case.after) for case in verdicts if case.after and case.after.counted]
    if not any(tally.passed for _, tally in judged):
        problems.append("nothing passed in the candidate")
    elif all(change in {*UNJUDGED, Change.ADDED} for change, _ in judged) and any(
        tally.pass_rate < 1 for _, tally in judged
    ):
        problems.append("no case could be compared with the baseline, and not all pass")
    return tuple(problems)
