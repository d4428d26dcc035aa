"""Counts of a run's outcomes, by sample and by case."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from tidegate._errors import ConfigurationError
from tidegate._model import Model
from tidegate.reports._assessment import Assessment
from tidegate.reports._format import BUILT_IN, Status, TargetErrorClass
from tidegate.reports._report import Report, Sample, classify_error

Z_95 = 1.959963984540054
"""How many standard errors a 95% interval reaches on each side."""

_WORST_FIRST = (Status.FAIL, Status.ERROR, Status.UNVERIFIED, Status.PASS, Status.SKIPPED)
_INITIALS = {status: ord(status[0]) for status in Status}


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

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval for the pass rate, and (0, 1) when nothing was counted."""
        if not (counted := self.counted):
            return 0.0, 1.0
        centre, scale = self.passed + Z_95**2 / 2, counted + Z_95**2
        reach = Z_95 * math.sqrt(self.passed * (counted - self.passed) / counted + Z_95**2 / 4)
        low, high = (centre - reach) / scale, (centre + reach) / scale
        return low if self.passed else 0.0, high if self.passed < counted else 1.0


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
    return tally_outcomes(_outcomes(statuses, crashed))


def _outcomes(statuses: Iterable[Status], crashed: int) -> bytes:
    return bytes(map(_INITIALS.__getitem__, statuses)) + b"c" * crashed


@lru_cache(maxsize=256)
def tally_outcomes(outcomes: bytes) -> Tally:
    """Count the letters of `Trials.outcomes`. Many cases have the same ones, and share a tally."""
    passed, failed, unverified, errors, skipped, crashed = map(outcomes.count, b"pfuesc")
    return Tally(passed=passed, failed=failed, unverified=unverified, errors=errors, skipped=skipped, crashed=crashed)


@dataclass(slots=True)
class Trials:
    """One evaluator's assessments of some trials, and the errors of the trials that crashed."""

    assessments: list[Assessment] = field(default_factory=list)
    crashes: list[TargetErrorClass] = field(default_factory=list)

    def outcomes(self) -> bytes:
        """A letter for each trial: the initial of its status, and at the end a `c` for each crash."""
        return _outcomes([assessment.status for assessment in self.assessments], len(self.crashes))

    def tally(self) -> Tally:
        return tally_outcomes(self.outcomes())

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
    cases: dict[tuple[str, str], Trials] = {}
    crashes: defaultdict[str, list[TargetErrorClass]] = defaultdict(list)
    for sample in samples:
        scenario = sample.scenario_id
        crashed = crashes[scenario]
        if sample.target_error is not None:
            crashed.append(classify_error(sample.target_error))
        for assessment in sample.assessments:
            if trials := cases.get(key := (scenario, assessment.evaluator)):
                trials.assessments.append(assessment)
            else:
                cases[key] = Trials([assessment], crashed)
    if unassessed := {scenario for scenario in crashes if crashes[scenario]} - {scenario for scenario, _ in cases}:
        in_peers: defaultdict[str, set[str]] = defaultdict(set)
        for peer in peers:
            in_peers[peer.scenario_id].update([assessment.evaluator for assessment in peer.assessments])
        all_evaluators = {evaluator for _, evaluator in cases}.union(*in_peers.values())
        for scenario in unassessed:
            for evaluator in in_peers[scenario] or all_evaluators or [""]:
                cases[scenario, evaluator] = Trials([], crashes[scenario])
    return {key: cases[key] for key in sorted(cases)}


def mean(values: list[float]) -> float:
    """The exact mean, which neither overflows nor depends on the order or the number of equal values."""
    if values.count(values[0]) == len(values):
        return values[0]
    try:
        ratios = [value.as_integer_ratio() for value in values]
    except (OverflowError, ValueError):  # An infinity or NaN, which only a report in memory can hold.
        return statistics.mean(values)
    # This is what `statistics.mean` gives, several times sooner. Every denominator is a power of two.
    scale = max([denominator for _, denominator in ratios])
    return sum([numerator * (scale // denominator) for numerator, denominator in ratios]) / (scale * len(values))
