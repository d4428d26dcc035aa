"""The page of `tidegate report diff`."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from tidegate.cli._figures import ADAPTER_COUNTS, ADAPTERS_TITLE, Run, charts, is_adapter_count, tiles
from tidegate.cli._page import (
    NOTHING,
    Cell,
    Page,
    Result,
    Table,
    Tone,
    cases_table,
    identifier,
    listed,
    outcome,
    pass_rate,
    plural,
    quantity,
    rate_shift,
    shift,
)
from tidegate.reports import Case, Change, Report, Unit, compare
from tidegate.reports._compare import UNJUDGED, MeasurementChange
from tidegate.reports._tally import Tally, mean

_TONES: dict[Change, Tone] = {
    Change.REGRESSED: "bad",
    Change.INCOMPATIBLE_REVISION: "warn",
    Change.REMOVED: "warn",
    Change.STILL_FAILING: "warn",
    Change.ADDED: "",
    Change.FIXED: "good",
}
_MOST_MEASUREMENTS = 2
_BRIEF = 5  # rows of each lesser table, so that the regressions stay on the screen


def diff_page(baseline: Sequence[Report], candidate: Sequence[Report], tolerance: float, strict: bool) -> Page:
    """Compare two runs, with what got worse first."""
    comparison = compare(baseline, candidate, tolerance=tolerance, strict=strict)
    before, after, cases = Run(baseline), Run(candidate), comparison.cases
    counts = Counter(case.change for case in cases)
    notes = [
        Cell(", ".join(f"{count:,} {_words(change)}" for change, count in counts.items()) or "There are no cases.")
    ]
    notes += before.warnings() or after.warnings()
    headline = "PASSED: nothing regressed" if comparison else f"FAILED: {'; '.join(comparison.problems)}"
    if comparison and (unjudged := sum(counts[change] for change in UNJUDGED)):
        headline += f", but {plural(unjudged, 'case')} could not be compared"
        notes.append(Cell("With --strict, a removed case or an incompatible revision fails the gate.", "warn"))
    evaluators_of = Counter(case.scenario_id for case in cases)
    return Page(
        title="Eval comparison",
        cleared=bool(comparison),
        headline=headline,
        notes=notes,
        facts=[("Baseline", _describe(before)), ("Candidate", _describe(after))],
        tiles=tiles(after, before),
        tables=[
            *(_listing(change, cases, evaluators_of) for change in _TONES),
            _pass_rates(before, after),
            _adapters(before, after),
            _measurements(cases),
        ],
        charts=charts({"Baseline": before, "Candidate": after}),
        results=[_result(case, strict) for case in cases],
    )


def _words(change: Change) -> str:
    return change.replace("_", " ")


def _describe(run: Run) -> list[Cell]:
    return [run.names("target"), Cell("on", "muted"), run.names("suite"), Cell(f"({run.size()})", "muted")]


def _listing(change: Change, cases: Sequence[Case], totals: Counter[str]) -> Table:
    chosen = sorted((case for case in cases if case.change is change), key=_worst_first)
    cells = {(it.scenario_id, it.evaluator): (outcome(it.before), outcome(it.after), _why(it)) for it in chosen}
    table = cases_table(_words(change).capitalize(), ["Before", "After", "Detail"], cells, totals, _TONES[change])
    return table if change is Change.REGRESSED else replace(table, most_rows=_BRIEF)


def _worst_first(case: Case) -> tuple[float, int]:
    before, after = case.before or Tally(), case.after or Tally()
    return after.pass_rate - before.pass_rate, -after.crashed


def _why(case: Case) -> Cell:
    """The case's codes, then the measurements that changed most. A case that only crashed shows just its codes."""
    after = case.after or Tally()
    if after.crashed and not (after.failed or after.errors or after.unverified):
        return listed(case.codes)
    moved = sorted(
        (each for each in case.measurements if _relative_change(each) > 0), key=_relative_change, reverse=True
    )
    changes = [
        f"{each.name} {quantity(each.before or 0, each.unit)} -> {quantity(each.after or 0, each.unit)}"
        for each in moved[:_MOST_MEASUREMENTS]
    ]
    return listed([*case.codes, *changes])


def _relative_change(change: MeasurementChange) -> float:
    if change.before is None or change.after is None or change.before == change.after:
        return 0
    return abs(change.after / change.before - 1) if change.before else math.inf


def _pass_rates(before: Run, after: Run) -> Table:
    rows = []
    for name in sorted(before.evaluators.keys() | after.evaluators.keys()):
        sides = [run.evaluators.get(name) for run in (before, after)]
        old, new = (trials.tally() if trials else None for trials in sides)
        revisions = dict.fromkeys(", ".join(sorted(trials.revisions())) for trials in sides if trials)
        change = rate_shift(old, new) if len(revisions) == 1 else NOTHING
        rows.append([identifier(name), identifier(" -> ".join(revisions)), pass_rate(old), pass_rate(new), change])
    return Table("Pass rates", ["Evaluator", "Revision"], ["Before", "After", "Change"], rows)


def _adapters(before: Run, after: Run) -> Table:
    """The adapters' counts as means, since two runs need not have as many samples."""
    rows = []
    for label, name, unit in ADAPTER_COUNTS:
        old, new = (mean(values) if (values := run.adapter_counts(name, unit)) else None for run in (before, after))
        if old or new:
            rows.append([Cell(label), *_before_and_after(old, new, unit)])
    return Table(ADAPTERS_TITLE, ["Per sample"], ["Before", "After", "Change"], rows)


def _measurements(cases: Sequence[Case]) -> Table:
    """Means over the cases that have a measurement in both runs, so that a new scenario does not move them."""
    pairs = defaultdict(list)
    for case in cases:
        for each in case.measurements:
            if each.before is not None and each.after is not None:
                pairs[case.evaluator, each.name, each.unit].append((each.before, each.after))
    changes = [
        (evaluator, MeasurementChange(name=name, unit=unit, before=mean([*old]), after=mean([*new])))
        for (evaluator, name, unit), values in sorted(pairs.items())
        for old, new in [zip(*values, strict=True)]
    ]
    rows = [
        [identifier(evaluator), identifier(each.name), *_before_and_after(each.before, each.after, each.unit)]
        for evaluator, each in sorted(changes, key=lambda change: -_relative_change(change[1]))
        if each.before != each.after and not is_adapter_count(evaluator, each.name)
    ]
    return Table(
        "Measurements that changed", ["Evaluator", "Mean of"], ["Before", "After", "Change"], rows, most_rows=_BRIEF
    )


def _before_and_after(before: float | None, after: float | None, unit: Unit) -> list[Cell]:
    values = [NOTHING if each is None else Cell(quantity(each, unit)) for each in (before, after)]
    return [*values, shift(before, after)]


def _result(case: Case, strict: bool) -> Result:
    """The case as a test. It fails only if it fails the gate; any other case that does not pass is skipped."""
    message = f"{_words(case.change)}: {outcome(case.before).text} -> {outcome(case.after).text}"
    if (why := _why(case)) is not NOTHING:
        message += f" ({why.text})"
    names = identifier(case.evaluator).text, identifier(case.scenario_id).text
    unjudged = case.change in UNJUDGED
    if case.change is Change.REGRESSED or (strict and unjudged):
        return Result(*names, "failure", message)
    passing = case.after is not None and case.after.pass_rate == 1 and not unjudged
    return Result(*names, "passed" if passing else "skipped", message)
