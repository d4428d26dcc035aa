"""The numbers of a run, and the tiles and charts that `show` and `diff` both draw from them."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from tidegate.cli._page import (
    NOTHING,
    Bar,
    Cell,
    Chart,
    Tile,
    identifier,
    interval,
    pass_rate,
    quantity,
    rate_shift,
    shift,
)
from tidegate.reports import Report, Sample, TimingEvidence, Unit, UsageEvidence
from tidegate.reports._format import BUILT_IN
from tidegate.reports._gate import plural
from tidegate.reports._tally import Trials, group_trials, mean, samples_of, tally_samples

ADAPTERS_TITLE = "What the adapters saved or withheld"
ADAPTER_COUNTS = [
    ("Tool output cut", "bytes_cut", Unit.BYTE),
    ("Tool results cut", "results_cut", Unit.COUNT),
    ("History left out of requests", "history_bytes_saved", Unit.BYTE),
    ("Chunks returned", "chunks_returned", Unit.COUNT),
    ("Chunks withheld", "chunks_withheld", Unit.COUNT),
    ("Overlays injected", "overlays_injected", Unit.COUNT),
    ("Tokens read from cache", "cache_read_tokens", Unit.TOKEN),
    ("Replies from the LLM cache", "model_cache_hits", Unit.COUNT),
]

_Kind = TypeVar("_Kind")
_MOST_NAMES = 4
_MOST_BARS = 12
_MOST_SAMPLES_AS_BARS = 40
_BINS = 28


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
    """The batches of one run, taken together.

    Latency and tokens come from `tidegate.run`, or else from other evaluators' measurements and evidence.
    """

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
            self._built_in("duration", Unit.SECOND)
            or self._commonest(Unit.SECOND)
            or self._from_evidence(TimingEvidence, Unit.SECOND, "sum of timings", lambda it: it.duration_nanos / 1e9)
        )
        self.tokens = (
            self._built_in("total_tokens", Unit.TOKEN)
            or self._from_evidence(
                UsageEvidence, Unit.TOKEN, "input and output", lambda it: it.input_tokens + it.output_tokens
            )
            or self._commonest(Unit.TOKEN)
        )

    def adapter_counts(self, name: str, unit: Unit) -> list[float]:
        """A count for each sample that did not crash. A missing one is 0, but tokens that none has are unknown."""
        series = self._built_in(name, unit)
        if not series and (unit is Unit.TOKEN or BUILT_IN not in self.evaluators):
            return []
        values = series.values if series else []
        return values + [0.0] * (len(self.samples) - self.tally.crashed - len(values))

    def names(self, field: str) -> Cell:
        """The suites or the targets of the batches."""
        names = sorted({getattr(batch, field) for batch in self.batches} - {""})
        return identifier(*names[:_MOST_NAMES], *["..."] * (len(names) > _MOST_NAMES)) if names else Cell(f"no {field}")

    def warnings(self) -> list[Cell]:
        """A warning if the batches seem to come from several runs, since all of them are counted."""
        if all(len({getattr(batch, field) for batch in self.batches} - {""}) <= 1 for field in ("suite", "target")):
            return []
        return [Cell("The batches name several suites or targets: keep one run to a directory.", "warn")]

    def size(self) -> str:
        """Such as `40 samples of 8 scenarios in 2 batches`."""
        scenarios = len({sample.scenario_id for sample in self.samples})
        batches = f" in {len(self.batches):,} batches" if len(self.batches) > 1 else ""
        return f"{plural(len(self.samples), 'sample')} of {plural(scenarios, 'scenario')}{batches}"

    def _built_in(self, name: str, unit: Unit) -> Series | None:
        return self.measurements.get((BUILT_IN, name, unit))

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
    """The nearest-rank percentile, which is always a value that was measured."""
    return sorted(values)[max(math.ceil(round(share * len(values), 6)) - 1, 0)]


def is_adapter_count(evaluator: str, name: str) -> bool:
    """Whether the adapters' table already shows this measurement."""
    return evaluator == BUILT_IN and any(name == counted for _, counted, _ in ADAPTER_COUNTS)


def tiles(run: Run, baseline: Run | None = None) -> list[Tile]:
    """Pass rate, crashes, and the median latency and tokens where they are known."""
    tally = run.tally
    passes = Cell(f"{tally.passed:,} of {plural(tally.counted, 'sample')}")
    crashes = Cell(f"of {plural(len(run.samples), 'sample')}")
    spread = f"95% interval {interval(tally).text}" if tally.counted else ""
    if baseline:
        spread += f", was {interval(baseline.tally).text}" if spread and baseline.tally.counted else ""
        passes = since(pass_rate(baseline.tally).text, rate_shift(baseline.tally, tally))
        crashes = Cell(f"was {baseline.tally.crashed:,}", "bad" if tally.crashed > baseline.tally.crashed else "")
    found = [Tile("Pass rate", pass_rate(tally).text, passes, spread), Tile("Crashes", f"{tally.crashed:,}", crashes)]
    if run.latency:
        found.append(_median("Median latency", run.latency, baseline.latency if baseline else None))
    if run.tokens:
        found.append(_median("Median tokens", run.tokens, baseline.tokens if baseline else None))
    return found


def _median(label: str, series: Series, earlier: Series | None) -> Tile:
    median = percentile(series.values, 0.5)
    note = Cell(f"p95 {quantity(percentile(series.values, 0.95), series.unit)}")
    if earlier and earlier.source == series.source:
        before = percentile(earlier.values, 0.5)
        note = since(quantity(before, series.unit), shift(before, median))
    return Tile(label, quantity(median, series.unit), note)


def since(before: str, change: Cell) -> Cell:
    """A tile's note in a comparison, such as `+12% from 2 s`."""
    return Cell(f"was {before}") if change is NOTHING else Cell(f"{change.text} from {before}", change.tone)


def charts(runs: Mapping[str, Run]) -> list[Chart]:
    """A chart of each figure that the last run has. Earlier runs join it if they measured the same thing."""
    drawn = []
    for title, field in (("Latency", "latency"), ("Tokens", "tokens")):
        found: dict[str, Series | None] = {name: getattr(run, field) for name, run in runs.items()}
        if last := [*found.values()][-1]:
            drawn.append(_chart(title, last, {name: s for name, s in found.items() if s and s.source == last.source}))
    return drawn


def _chart(title: str, last: Series, series: Mapping[str, Series]) -> Chart:
    legend = [
        f"{name}{': ' if name else ''}median {quantity(percentile(each.values, 0.5), last.unit)},"
        f" p95 {quantity(percentile(each.values, 0.95), last.unit)}"
        for name, each in series.items()
    ]
    source, everyone = identifier(last.source).text, list(series.values())
    scenarios = sorted({scenario for each in everyone for scenario, _ in each.points})
    if len(scenarios) <= _MOST_BARS and len(last.points) <= _MOST_SAMPLES_AS_BARS:
        return Chart(title, f"Mean by scenario: {source}", False, _by_scenario(scenarios, everyone, last.unit), legend)
    bars, peak = _histogram(everyone, last.unit)
    return Chart(title, f"Share of samples: {source}", True, bars, legend, f"{peak:.0%}")


def _by_scenario(scenarios: list[str], series: list[Series], unit: Unit) -> list[Bar]:
    means = []
    for each in series:
        values = defaultdict(list)
        for scenario, value in each.points:
            values[scenario].append(value)
        means.append({scenario: mean(trials) for scenario, trials in values.items()})
    longest = max(abs(value) for each in means for value in each.values()) or 1
    return [
        Bar(
            identifier(scenario).text,
            [max(each.get(scenario, 0), 0) / longest for each in means],
            [quantity(each[scenario], unit) if scenario in each else "-" for each in means],
        )
        for scenario in scenarios
    ]


def _histogram(series: list[Series], unit: Unit) -> tuple[list[Bar], float]:
    """Bins of a round width from zero to the 99th percentile. The last bin takes the outliers."""
    reach = min(max(*(percentile(each.values, 0.99) for each in series), 1e-6), 1e15)
    magnitude = 10.0 ** math.floor(math.log10(reach / _BINS))
    width = next(magnitude * step for step in (1, 2, 2.5, 5, 10, 20) if magnitude * step * _BINS >= reach)
    width = max(width, 1) if unit is Unit.TOKEN else width
    last = int(reach / width) + 1
    counts = [Counter(int(min(max(value / width + 1e-9, 0), last)) for value in each.values) for each in series]
    shares = [[bins[index] / bins.total() for bins in counts] for index in range(last + 1)]
    peak = math.ceil(max(map(max, shares)) * 20) / 20
    bars = []
    for index in range(last + 1):
        start = quantity(index * width, unit)
        span = f"{start} and over" if index == last else f"{start} to {quantity((index + 1) * width, unit)}"
        captions = [f"{span}: {plural(bins[index], 'sample')}" for bins in counts]
        bars.append(Bar(start, [share / peak for share in shares[index]], captions))
    return bars, peak
