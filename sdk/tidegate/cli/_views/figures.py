"""The numbers of one run. Those of `tidegate.run` are preferred, and other evaluators' stand in where it is absent."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from tidegate.cli._views.page import Cell, identifier
from tidegate.cli._views.wording import plural
from tidegate.reports import Report, Sample, TimingEvidence, Unit, UsageEvidence
from tidegate.reports._compare import BUILT_IN, Trials, group_trials, samples_of, tally_samples

_Kind = TypeVar("_Kind")
_MOST_NAMES = 4


@dataclass(frozen=True)
class Series:
    """One value for each sample that has it, with the sample's scenario."""

    source: str
    unit: Unit
    points: Sequence[tuple[str, float]]

    @property
    def values(self) -> list[float]:
        return [value for _, value in self.points]


class Run:
    """The batches of one run, taken together."""

    def __init__(self, batches: Sequence[Report]) -> None:
        self.batches = batches
        self.samples = samples_of(batches)
        self.tally = tally_samples(self.samples)
        self.cases = group_trials(self.samples)
        self.evaluators: dict[str, Trials] = {}
        for (_, evaluator), trials in sorted(self.cases.items(), key=lambda case: case[0][1]):
            together = self.evaluators.setdefault(evaluator, Trials())
            together.assessments += trials.assessments
            together.crashes += trials.crashes
        self.evaluators.pop("", None)

        points = defaultdict(list)
        for sample in self.samples:
            for assessment in sample.assessments:
                for each in assessment.measurements:
                    points[assessment.evaluator, each.name, each.unit].append((sample.scenario_id, each.value))
        self.measurements = {key: Series(f"{key[1]}, from {key[0]}", key[2], points[key]) for key in sorted(points)}

        self.latency = (
            self.built_in("duration", Unit.SECOND)
            or self._commonest(Unit.SECOND)
            or self._from_evidence(TimingEvidence, Unit.SECOND, "sum of timings", lambda it: it.duration_nanos / 1e9)
        )
        self.tokens = (
            self.built_in("total_tokens", Unit.TOKEN)
            or self._from_evidence(
                UsageEvidence, Unit.TOKEN, "input and output", lambda it: it.input_tokens + it.output_tokens
            )
            or self._commonest(Unit.TOKEN)
        )

    def built_in(self, name: str, unit: Unit) -> Series | None:
        """A measurement of `tidegate.run`, if any sample has it."""
        return self.measurements.get((BUILT_IN, name, unit))

    def names(self, field: str) -> Cell:
        """The suites or the targets of the batches."""
        names = sorted({getattr(batch, field) for batch in self.batches} - {""})
        return identifier(*names[:_MOST_NAMES], *["..."] * (len(names) > _MOST_NAMES)) if names else Cell(f"no {field}")

    def warnings(self) -> list[Cell]:
        """Batches left over from an earlier run would count as part of this one."""
        if all(len({getattr(batch, field) for batch in self.batches} - {""}) <= 1 for field in ("suite", "target")):
            return []
        return [Cell("The batches name several suites or targets: keep one run to a directory.", "warn")]

    def size(self) -> str:
        """Such as `40 samples of 8 scenarios in 2 batches`."""
        scenarios = len({sample.scenario_id for sample in self.samples})
        batches = f" in {len(self.batches):,} batches" if len(self.batches) > 1 else ""
        return f"{plural(len(self.samples), 'sample')} of {plural(scenarios, 'scenario')}{batches}"

    def _commonest(self, unit: Unit) -> Series | None:
        candidates = (series for series in self.measurements.values() if series.unit is unit)
        return max(candidates, key=lambda series: len(series.points), default=None)

    def _from_evidence(
        self, kind: type[_Kind], unit: Unit, source: str, value: Callable[[_Kind], float]
    ) -> Series | None:
        found = ((sample.scenario_id, evidence_of(sample, kind)) for sample in self.samples)
        points = [(scenario, sum(map(value, pieces))) for scenario, pieces in found if pieces]
        return Series(f"{source}, from evidence", unit, points) if points else None


def evidence_of(sample: Sample, kind: type[_Kind]) -> list[_Kind]:
    """A sample's evidence of one kind, from the assessment with the most, since several may cite the same call."""
    cited: list[Sequence[object]] = [assessment.evidence for assessment in sample.assessments]
    return max(([piece for piece in pieces if isinstance(piece, kind)] for pieces in cited), key=len, default=[])


def percentile(values: Sequence[float], share: float) -> float:
    """By nearest rank, so that it is a value that was measured."""
    return sorted(values)[max(math.ceil(round(share * len(values), 6)) - 1, 0)]
