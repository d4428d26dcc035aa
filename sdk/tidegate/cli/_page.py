"""A `Page` is what a report command has to say, in no format yet. This module also words its numbers and outcomes."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from tidegate.reports import Unit
from tidegate.reports._errors import printable
from tidegate.reports._gate import percent, plural
from tidegate.reports._tally import Tally

Tone = Literal["", "good", "bad", "warn", "muted"]

_MOST_EVALUATORS_NAMED = 2
_SCALES = {
    Unit.SECOND: [(1, " s"), (1e-3, " ms"), (1e-6, " µs")],
    Unit.BYTE: [(1e9, " GB"), (1e6, " MB"), (1e3, " kB"), (1, " B")],
}


@dataclass(frozen=True)
class Cell:
    """A piece of text, free of control characters."""

    text: str
    tone: Tone = ""
    identifier: bool = False
    """Whether the text comes from a report, so that a format must escape it."""
    bar: Sequence[tuple[str, float]] = ()
    """Each outcome's share of a bar, for the formats that can draw one."""


@dataclass(frozen=True)
class Passage:
    """One step of a transcript: who spoke or what happened, and the lines of its content."""

    label: Cell
    lines: Sequence[Cell]


@dataclass(frozen=True)
class Excerpt:
    """What is shown of one trial's transcript. One with no passages is a remark on those that are not shown."""

    title: Cell
    passages: Sequence[Passage] = ()
    gist: str = ""
    """The evaluators that it did not pass, or its exception, for a format that folds the passages away."""


@dataclass(frozen=True)
class Table:
    """A table, which is left out when it has no rows."""

    title: str
    labels: Sequence[str]
    """The headings of the columns of text."""
    figures: Sequence[str]
    """The headings of the columns of numbers, which follow."""
    rows: Sequence[Sequence[Cell]]
    tone: Tone = ""
    count: str = ""
    """Such as `6 cases in 3 scenarios`. Only a list of cases has one: scenario, evaluator, outcomes, then detail."""
    most_rows: int = 20
    """How many rows a terminal or Markdown shows without `--all`."""
    notes: Sequence[Cell] = ()
    """Sentences under the table."""
    excerpts: Mapping[str, Sequence[Excerpt]] = field(default_factory=dict)
    """In a list of cases, the transcripts under each scenario. Only the terminal and HTML show them."""
    leads: bool = False
    """Whether the HTML page has it above the lists of cases."""
    in_junit: bool = False
    """Whether JUnit, which has no tables, gives the rows as text."""


@dataclass(frozen=True)
class Tile:
    """One headline figure."""

    label: str
    value: str
    note: Cell
    detail: str = ""


@dataclass(frozen=True)
class Bar:
    """One label of a chart, with a length from 0 to 1 and a caption for each series."""

    label: str
    lengths: Sequence[float]
    captions: Sequence[str]


@dataclass(frozen=True)
class Chart:
    """A histogram of samples, or one bar for each scenario when they are few."""

    title: str
    source: str
    histogram: bool
    bars: Sequence[Bar]
    legend: Sequence[str]
    peak: str = ""
    """The label of a histogram's top line."""


@dataclass(frozen=True)
class Result:
    """One case, as a CI system's test."""

    evaluator: str
    scenario: str
    outcome: Literal["passed", "failure", "error", "skipped"]
    message: str


@dataclass(frozen=True)
class Page:
    """A verdict, then the detail in order of urgency."""

    title: str
    cleared: bool | None
    """`None` when there is no gate."""
    headline: str
    notes: Sequence[Cell]
    facts: Sequence[tuple[str, Sequence[Cell]]]
    tiles: Sequence[Tile]
    tables: Sequence[Table]
    charts: Sequence[Chart]
    results: Sequence[Result]

    @property
    def tone(self) -> Tone:
        return "" if self.cleared is None else "good" if self.cleared else "bad"

    @property
    def holds_content(self) -> bool:
        """Whether any transcript is shown."""
        return any(each.passages for table in self.tables for found in table.excerpts.values() for each in found)


NOTHING = Cell("-", "muted")
INTERVALS = Cell("In brackets, 95% intervals.", "muted")
_Cases = Mapping[tuple[str, str], tuple[Cell, ...]]


def identifier(*names: str) -> Cell:
    """Names from a report, with control characters escaped. All of a report's own text must pass through here."""
    return Cell(printable(", ".join(names)), identifier=True)


def listed(names: Sequence[str]) -> Cell:
    """Identifiers in one cell, or a dash for none."""
    cell = identifier(*names)
    return cell if cell.text else NOTHING


def cases_table(title: str, labels: Sequence[str], cases: _Cases, totals: Counter[str], tone: Tone) -> Table:
    """A list of cases, keyed by scenario and evaluator. `totals` is the number of evaluators of each scenario.

    A scenario's rows stay together, and its evaluators share one row if their cells are equal, as after a crash.
    """
    scenarios: defaultdict[str, defaultdict[tuple[Cell, ...], list[str]]] = defaultdict(lambda: defaultdict(list))
    for (scenario, evaluator), cells in cases.items():
        scenarios[scenario][cells].append(evaluator)
    rows = []
    for scenario, groups in scenarios.items():
        for cells, names in groups.items():
            every = len(names) == totals[scenario] > _MOST_EVALUATORS_NAMED
            evaluators = Cell(f"all {len(names)} evaluators", "muted") if every else listed(names)
            rows.append([identifier(scenario), evaluators, *cells])
    count = f"{plural(len(cases), 'case')} in {plural(len(scenarios), 'scenario')}"
    return Table(title, ["Scenario", "Evaluator", *labels], [], rows, tone, count)


def quantity(value: float, unit: Unit = Unit.COUNT) -> str:
    """Three significant digits, or all of a whole number's, in a unit that suits its size."""
    scales = _SCALES.get(unit, [(1, "")])
    scale, suffix = next((each for each in scales if (abs(value) or 1) >= each[0]), scales[-1])
    value /= scale
    return (f"{value:,.0f}" if 100 <= abs(value) < 1e15 else f"{value + 0.0:.3g}") + suffix


def shift(before: float | None, after: float | None) -> Cell:
    """The relative change. It has no colour, since a report does not say which way is better."""
    if before is None or after is None or before == after:
        return NOTHING
    share = (after - before) / abs(before) if before else math.inf
    if abs(share) < 0.0005:  # It would read as 0.0%.
        return NOTHING
    if not abs(share) < 100:
        return Cell("up" if after > before else "down")
    return Cell(f"{share:+,.0%}" if abs(share) >= 0.1 else f"{share:+.1%}", "muted" if abs(share) < 0.05 else "")


def outcome_counts(tally: Tally) -> dict[str, int]:
    """A tally's counts, keyed by the words that every format uses."""
    return {
        "pass": tally.passed,
        "fail": tally.failed,
        "unverified": tally.unverified,
        "error": tally.errors,
        "crash": tally.crashed,
        "skipped": tally.skipped,
    }


def outcome(tally: Tally | None) -> Cell:
    """`fail` for one trial, and `3 pass, 2 fail` for several."""
    counts = {word: count for word, count in outcome_counts(tally or Tally()).items() if count}
    if tally is None or not counts:
        return NOTHING
    text = ", ".join(f"{count:,} {word}" for word, count in counts.items())
    return Cell(next(iter(counts)) if sum(counts.values()) == 1 else text, _tone(tally))


def pass_rate(tally: Tally | None, *, with_interval: bool = False) -> Cell:
    """A percentage, with a bar of the outcomes."""
    if tally is None or not tally.counted:
        return NOTHING
    counts = outcome_counts(tally).items()
    shares = [(word, count / tally.counted) for word, count in counts if count and word != "skipped"]
    return Cell(percent(tally.pass_rate) + (f" ({interval(tally).text})" if with_interval else ""), bar=shares)


def interval(tally: Tally) -> Cell:
    """The 95% interval of the pass rate, rounded outwards, with a decimal if it is narrow."""
    if not tally.counted:
        return NOTHING
    low, high = tally.interval
    steps = 1 if high - low >= 0.05 else 10
    return Cell(f"{math.floor(low * 100 * steps) / steps:g}-{math.ceil(high * 100 * steps) / steps:g}%")


def points(change: float) -> str:
    """A change of a rate in percentage points, with its sign."""
    size = change * 100
    return f"{size:+.1f}".removesuffix(".0") if abs(size) >= 0.1 else f"{size:+.1g}" if size else "0"


def rate_shift(before: Tally | None, after: Tally | None) -> Cell:
    """The change of a pass rate, in percentage points."""
    if not (before and after and before.counted and after.counted) or before.pass_rate == after.pass_rate:
        return NOTHING
    change = after.pass_rate - before.pass_rate
    return Cell(f"{points(change)} pts", "good" if change > 0 else "bad")


def _tone(tally: Tally) -> Tone:
    if tally.failed or tally.crashed:
        return "bad"
    if tally.errors or tally.unverified:
        return "warn"
    return "good" if tally.passed else "muted"
