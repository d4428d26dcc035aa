"""The headline figures, and what the adapters saved or withheld, for one run or for two."""

from tidegate.cli._views.figures import Run, Series, percentile
from tidegate.cli._views.page import Cell, Table, Tile
from tidegate.cli._views.wording import NOTHING, pass_rate, plural, quantity, rate_shift, shift
from tidegate.reports import Unit
from tidegate.reports._compare import BUILT_IN, mean

_ADAPTER_COUNTS = [
    ("Tool output cut", "bytes_cut", Unit.BYTE),
    ("Tool results cut", "results_cut", Unit.COUNT),
    ("Chunks returned", "chunks_returned", Unit.COUNT),
    ("Chunks withheld", "chunks_withheld", Unit.COUNT),
    ("Overlays injected", "overlays_injected", Unit.COUNT),
    ("Tokens read from cache", "cache_read_tokens", Unit.TOKEN),
]
_ADAPTERS = "What the adapters saved or withheld"


def tiles(run: Run, baseline: Run | None = None) -> list[Tile]:
    """Pass rate, crashes, and the median latency and tokens where they are known."""
    tally = run.tally
    passes = Cell(f"{tally.passed:,} of {plural(tally.counted, 'sample')}")
    crashes = Cell(f"of {plural(len(run.samples), 'sample')}")
    if baseline:
        passes = _since(pass_rate(baseline.tally).text, rate_shift(baseline.tally, tally))
        crashes = Cell(f"was {baseline.tally.crashed:,}", "bad" if tally.crashed > baseline.tally.crashed else "")
    found = [Tile("Pass rate", pass_rate(tally).text, passes), Tile("Crashes", f"{tally.crashed:,}", crashes)]
    if run.latency:
        found.append(_median("Median latency", run.latency, baseline.latency if baseline else None))
    if run.tokens:
        found.append(_median("Median tokens", run.tokens, baseline.tokens if baseline else None))
    return found


def adapters_table(run: Run) -> Table:
    """The counts that `tidegate.run` kept for the other adapters."""
    rows = [
        [Cell(label), *(Cell(quantity(figure, unit)) for figure in (sum(values), mean(values))), _affected(values)]
        for label, name, unit in _ADAPTER_COUNTS
        if any(values := _values(run, name, unit))
    ]
    return Table(_ADAPTERS, ["Effect"], ["Total", "Per sample", "Samples affected"], rows)


def adapters_diff_table(baseline: Run, candidate: Run) -> Table:
    """The same counts as means, since two runs need not have as many samples."""
    rows = []
    for label, name, unit in _ADAPTER_COUNTS:
        before, after = (
            mean(values) if (values := _values(run, name, unit)) else None for run in (baseline, candidate)
        )
        if before or after:
            rows.append([Cell(label), *before_and_after(before, after, unit)])
    return Table(_ADAPTERS, ["Per sample"], ["Before", "After", "Change"], rows)


def is_adapter_count(evaluator: str, name: str) -> bool:
    """Whether the adapters' table already shows this measurement."""
    return evaluator == BUILT_IN and any(name == counted for _, counted, _ in _ADAPTER_COUNTS)


def before_and_after(before: float | None, after: float | None, unit: Unit) -> list[Cell]:
    """Two values and the change between them."""
    return [
        *(NOTHING if each is None else Cell(quantity(each, unit)) for each in (before, after)),
        shift(before, after),
    ]


def _values(run: Run, name: str, unit: Unit) -> list[float]:
    """One value for each sample that did not crash. An idle adapter leaves no count, but absent tokens are unknown."""
    series = run.built_in(name, unit)
    if not series and (unit is Unit.TOKEN or BUILT_IN not in run.evaluators):
        return []
    values = series.values if series else []
    return values + [0.0] * (len(run.samples) - run.tally.crashed - len(values))


def _median(label: str, series: Series, earlier: Series | None) -> Tile:
    median = percentile(series.values, 0.5)
    note = Cell(f"p95 {quantity(percentile(series.values, 0.95), series.unit)}")
    if earlier and earlier.source == series.source:
        before = percentile(earlier.values, 0.5)
        note = _since(quantity(before, series.unit), shift(before, median))
    return Tile(label, quantity(median, series.unit), note)


def _since(before: str, change: Cell) -> Cell:
    return Cell(f"was {before}") if change is NOTHING else Cell(f"{change.text} from {before}", change.tone)


def _affected(values: list[float]) -> Cell:
    return Cell(f"{sum(map(bool, values)):,} of {len(values):,}")
