"""What a command has to say, in no format yet."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from tidegate.reports._errors import printable

Tone = Literal["", "good", "bad", "warn", "muted"]


@dataclass(frozen=True)
class Cell:
    """A piece of text, free of control characters."""

    text: str
    tone: Tone = ""
    identifier: bool = False
    """The text comes from a report, so a format must keep it from meaning anything."""
    bar: Sequence[tuple[str, float]] = ()
    """Each outcome's share of a bar, for the formats that can draw one."""


def identifier(*names: str) -> Cell:
    """The only way by which a report's own text gets on a page."""
    return Cell(printable(", ".join(names)), identifier=True)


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
    """How many rows are worth the space in a terminal or a comment."""


@dataclass(frozen=True)
class Tile:
    """One headline figure."""

    label: str
    value: str
    note: Cell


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
