"""How numbers and outcomes are put for people."""

import math

from tidegate.cli._views.page import Cell, Tone
from tidegate.reports import Unit
from tidegate.reports._compare import Tally, percent

NOTHING = Cell("-", "muted")
_SCALES = {
    Unit.SECOND: [(1, " s"), (1e-3, " ms"), (1e-6, " µs")],
    Unit.BYTE: [(1e9, " GB"), (1e6, " MB"), (1e3, " kB"), (1, " B")],
}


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
    if not abs(share) < 100:
        return Cell("up" if after > before else "down")
    return Cell(f"{share:+,.0%}" if abs(share) >= 0.1 else f"{share:+.1%}", "muted" if abs(share) < 0.05 else "")


def plural(count: int, noun: str) -> str:
    """Such as `1 sample` or `5,000 samples`."""
    return f"{count:,} {noun if count == 1 else noun + 's'}"


def outcomes(tally: Tally) -> dict[str, int]:
    """The counts of a tally under the words that every format uses."""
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
    counts = {word: count for word, count in outcomes(tally or Tally()).items() if count}
    if tally is None or not counts:
        return NOTHING
    text = ", ".join(f"{count:,} {word}" for word, count in counts.items())
    return Cell(next(iter(counts)) if sum(counts.values()) == 1 else text, _tone(tally))


def pass_rate(tally: Tally | None) -> Cell:
    """A percentage, with a bar of the outcomes."""
    if tally is None or not tally.counted:
        return NOTHING
    shares = [(word, count / tally.counted) for word, count in outcomes(tally).items() if count and word != "skipped"]
    return Cell(percent(tally.pass_rate), bar=shares)


def rate_shift(before: Tally | None, after: Tally | None) -> Cell:
    """The change of a pass rate, in percentage points."""
    if not (before and after and before.counted and after.counted) or before.pass_rate == after.pass_rate:
        return NOTHING
    points = (after.pass_rate - before.pass_rate) * 100
    figure = f"{points:+.1f}".removesuffix(".0") if abs(points) >= 0.1 else f"{points:+.1g}"
    return Cell(f"{figure} pts", "good" if points > 0 else "bad")


def _tone(tally: Tally) -> Tone:
    if tally.failed or tally.crashed:
        return "bad"
    if tally.errors or tally.unverified:
        return "warn"
    return "good" if tally.passed else "muted"
