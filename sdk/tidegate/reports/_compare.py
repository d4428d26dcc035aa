"""Gates on a run's outcomes: `check` judges one run, and `compare` judges it against a baseline."""

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from fractions import Fraction
from typing import NamedTuple, Self

from pydantic import Field

from tidegate._errors import ConfigurationError
from tidegate._imports import keep_stored_path
from tidegate._model import Model
from tidegate.reports._assessment import Assessment
from tidegate.reports._format import Status, TargetErrorClass, Unit
from tidegate.reports._report import Report, Sample

BUILT_IN = "tidegate.run"
"""The evaluator that is in every report. It passes any run that did not crash, so it counts only when it is alone."""

_WORST_FIRST = (Status.FAIL, Status.ERROR, Status.UNVERIFIED, Status.PASS, Status.SKIPPED)


class Tally(Model):
    """How many trials had each outcome."""

    passed: int = 0
    failed: int = 0
    unverified: int = 0
    errors: int = 0
    """Trials in which an evaluator failed."""
    skipped: int = 0
    crashed: int = 0
    """Trials with a target error."""

    @property
    def counted(self) -> int:
        """The denominator of the pass rate: all trials but the skipped ones. Errors and crashes stay in it."""
        return self.passed + self.failed + self.unverified + self.errors + self.crashed

    @property
    def pass_rate(self) -> float:
        """From 0 to 1, and 0 when nothing was counted."""
        return self.passed / self.counted if self.counted else 0.0


def samples_of(reports: Report | Iterable[Report]) -> list[Sample]:
    """Every sample of every batch. Batches from several processes may repeat a trial's index, and all count."""
    batches = [reports] if isinstance(reports, Report) or not isinstance(reports, Iterable) else list(reports)
    if not all(isinstance(batch, Report) for batch in batches):
        raise ConfigurationError("expected a Report or several; read a file or a directory with tidegate.reports.load")
    return [sample for batch in batches for sample in batch.samples]


def tally_samples(samples: Sequence[Sample]) -> Tally:
    """Count each sample once, under the worst of its verdicts. One with none is unverified."""
    judged = any(assessment.evaluator != BUILT_IN for sample in samples for assessment in sample.assessments)
    no_verdict = (BUILT_IN, Status.PASS) if judged else None
    statuses, crashed = [], 0
    for sample in samples:
        if sample.target_error is None:
            found = (each.status for each in sample.assessments if (each.evaluator, each.status) != no_verdict)
            statuses.append(min(found, key=_WORST_FIRST.index, default=Status.UNVERIFIED))
        else:
            crashed += 1
    return _tally(statuses, crashed)


def _tally(statuses: Iterable[Status], crashed: int) -> Tally:
    counts: Counter[str] = Counter(statuses)
    return Tally(
        passed=counts["pass"],
        failed=counts["fail"],
        unverified=counts["unverified"],
        errors=counts["error"],
        skipped=counts["skipped"],
        crashed=crashed,
    )


class Verdict(Model):
    """The outcome of a gate. It is true when the gate is cleared, so `assert` works on it."""

    problems: tuple[str, ...] = ()
    """Why the gate is not cleared, in words that hold no identifier."""

    def __bool__(self) -> bool:
        return not self.problems


class Gate(Verdict):
    """What `check` found. It is true when the gate is cleared."""

    tally: Tally
    """Each sample once, under the worst of its assessments."""


def check(reports: Report | Iterable[Report], *, min_pass_rate: float = 1.0, min_samples: int = 1) -> Gate:
    """Whether enough of a run's samples pass.

    A sample passes when an evaluator passed it and the rest did too, or skipped it. A pass of `tidegate.run` counts
    only in a run that has no other evaluator. Crashes, evaluators' errors and unverified samples stay in the
    denominator, and a run with no passes never clears the gate. `min_samples` is for noticing that a shard's batches
    are missing; skipped samples do not count towards it.

    Example:
        >>> crash = Sample(scenario_id="refund", target_error=TimeoutError())
        >>> gate = check(Report.build([crash], id="nightly", suite="support@1", target="agent@7"), min_pass_rate=0.9)
        >>> bool(gate), gate.problems
        (False, ('no sample passed',))
    """
    _check_share(min_pass_rate, "the minimum pass rate")
    if min_samples < 1:
        raise ConfigurationError("the minimum number of samples must be at least 1")
    tally = tally_samples(samples_of(reports))
    problems = []
    if not tally.passed:
        problems.append("no sample passed")
    elif tally.pass_rate < min_pass_rate:
        problems.append(f"the pass rate is {percent(tally.pass_rate)}, below the {min_pass_rate * 100:.12g}% required")
    if min_samples > max(tally.counted, 1):
        problems.append(f"{tally.counted:,} of the {min_samples:,} samples required were counted")
    return Gate(problems=tuple(problems), tally=tally)


def _check_share(value: float, what: str) -> None:
    if not 0 <= value <= 1:  # This refuses NaN too, which would clear every gate.
        raise ConfigurationError(f"{what} must be from 0 to 1, such as 0.95 for 95%")


def percent(rate: float) -> str:
    """A rate as a percentage, rounded down to one decimal so that it never appears to meet a minimum that it missed."""
    return f"{math.floor(round(rate * 1000, 6)) / 10:g}%"


class Change(StrEnum):
    """How the result of one scenario under one evaluator changed. The members are in order of urgency."""

    REGRESSED = "regressed"
    INCOMPATIBLE_REVISION = "incompatible_revision"
    REMOVED = "removed"
    STILL_FAILING = "still_failing"
    ADDED = "added"
    FIXED = "fixed"
    UNCHANGED = "unchanged"


UNJUDGED = frozenset({Change.INCOMPATIBLE_REVISION, Change.REMOVED})
"""The changes that could hide a regression. They fail a strict gate."""


class MeasurementChange(Model):
    """One measurement's mean over a case's trials, in each run. It is `None` in a run that lacks it."""

    name: str
    unit: Unit
    before: float | None
    after: float | None


class Case(Model):
    """One scenario under one evaluator, in both runs."""

    scenario_id: str
    evaluator: str
    """Empty for a scenario that only crashed, when neither run names an evaluator for it."""
    change: Change
    before: Tally | None
    """`None` when the baseline lacks the case."""
    after: Tally | None
    """`None` when the candidate lacks the case."""
    codes: tuple[str, ...] = ()
    """Why the candidate's trials did not pass: classes of target errors, then finding codes."""
    measurements: tuple[MeasurementChange, ...] = ()
    """Changed or not. Empty unless both runs have the case, at the same revision."""


class Comparison(Verdict):
    """What `compare` found. It is true when the candidate clears the gate."""

    cases: tuple[Case, ...] = Field(default=(), repr=False)
    """The most urgent change first, then by scenario and evaluator."""

    @property
    def regressions(self) -> tuple[Case, ...]:
        """The cases that got worse."""
        return tuple(case for case in self.cases if case.change is Change.REGRESSED)


@dataclass
class Trials:
    """One evaluator's assessments of some trials, and the errors of the trials that crashed."""

    assessments: list[Assessment] = field(default_factory=list)
    crashes: list[TargetErrorClass] = field(default_factory=list)

    def tally(self) -> Tally:
        return _tally((assessment.status for assessment in self.assessments), len(self.crashes))

    def revisions(self) -> set[str]:
        return {assessment.revision for assessment in self.assessments}

    def codes(self) -> tuple[str, ...]:
        """The classes of the crashes, then the finding codes of the assessments that did not pass."""
        failures = (assessment for assessment in self.assessments if assessment.status != Status.PASS)
        findings = {finding.code for assessment in failures for finding in assessment.findings}
        return (*sorted({error.value for error in self.crashes}), *sorted(findings))


def group_trials(samples: Iterable[Sample], *, peers: Iterable[Sample] = ()) -> dict[tuple[str, str], Trials]:
    """The trials of each (scenario, evaluator), in that order.

    A crash counts against each of its scenario's evaluators. A scenario that only crashed has none, so it takes the
    first of these that exists: its evaluators in `peers` (the other run of a comparison), all the evaluators of both
    runs, or one evaluator with an empty name.
    """
    assessed: defaultdict[str, defaultdict[str, list[Assessment]]] = defaultdict(lambda: defaultdict(list))
    crashes: defaultdict[str, list[TargetErrorClass]] = defaultdict(list)
    for sample in samples:
        if error := sample.target_error_class:
            crashes[sample.scenario_id].append(error)
        for assessment in sample.assessments:
            assessed[sample.scenario_id][assessment.evaluator].append(assessment)
    in_peers: defaultdict[str, set[str]] = defaultdict(set)
    for peer in peers:
        in_peers[peer.scenario_id].update(assessment.evaluator for assessment in peer.assessments)
    all_evaluators = set[str]().union(*assessed.values(), *in_peers.values())
    return {
        (scenario, evaluator): Trials(assessed[scenario].get(evaluator, []), crashes[scenario])
        for scenario in sorted(assessed.keys() | crashes.keys())
        for evaluator in sorted(assessed[scenario] or in_peers[scenario] or all_evaluators or [""])
    }


def compare(
    baseline: Report | Iterable[Report],
    candidate: Report | Iterable[Report],
    *,
    tolerance: float = 0.0,
    strict: bool = False,
) -> Comparison:
    """What changed between two runs, each a report or its batches.

    A case regresses when the share of its trials that pass falls, or the share that do not pass or that crash rises,
    by more than `tolerance` (0 to 1). The candidate clears the gate if nothing regressed and something passed; where
    no case can be compared, everything must pass. `tidegate.run` counts towards that only if neither run has another
    evaluator. With `strict`, a case that was removed or judged by another revision also fails the gate.
    Measurements never do.

    Example:
        >>> def run(status):
        ...     tone = Assessment(evaluator="tone", revision="1", status=status)
        ...     return Report.build([Sample(scenario_id="refund", assessments=[tone])], id="r", suite="s", target="t")
        >>> compare(run("pass"), run("fail")).problems
        ('1 case regressed', 'nothing passed in the candidate')
    """
    _check_share(tolerance, "the tolerance")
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


def mean(values: list[float]) -> float:
    """The exact mean, which neither overflows nor depends on the order or the number of equal values."""
    return values[0] if values.count(values[0]) == len(values) else statistics.mean(values)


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


keep_stored_path("tidegate.reports._tally", Tally)
keep_stored_path("tidegate.reports._gate", Verdict, Gate)
