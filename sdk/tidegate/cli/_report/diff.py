"""The page of `tidegate report diff`."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from tidegate.cli._page import (
    INTERVALS,
    NOTHING,
    Cell,
    Page,
    Result,
    Table,
    Tone,
    cases_table,
    identifier,
    interval,
    listed,
    outcome,
    pass_rate,
    points,
    quantity,
    rate_shift,
    shift,
)
from tidegate.cli._report.cost import Spending, cost_table, cost_tiles
from tidegate.cli._report.figures import ADAPTER_COUNTS, ADAPTERS_TITLE, Run, charts, is_adapter_count, tiles
from tidegate.cli._report.transcripts import Transcripts
from tidegate.reports import Case, Change, Comparison, Report, Unit, compare
from tidegate.reports._compare import UNJUDGED, EvaluatorChange, MeasurementChange
from tidegate.reports._gate import plural
from tidegate.reports._tally import Tally, mean

_TONES: dict[Change, Tone] = {
    Change.REGRESSED: "bad",
    Change.INCOMPATIBLE_REVISION: "warn",
    Change.EDITED: "warn",
    Change.REMOVED: "warn",
    Change.WITHIN_NOISE: "",
    Change.STILL_FAILING: "warn",
    Change.ADDED: "",
    Change.FIXED: "good",
}
_MOST_MEASUREMENTS = 2
_BRIEF = 5  # rows of each lesser table, so that the regressions stay on the screen
_LEAST_P = 0.001
_STRICT_HINT = Cell(
    "With --strict, a case that was removed, edited or judged by another revision fails the gate.", "warn"
)
_SUITE_NOTES = [
    Cell("Over the scenarios that both runs have, unedited and at the same revision.", "muted"),
    Cell("A fall is a regression if p, adjusted for all the tests, is at most alpha.", "muted"),
]
_RANGES = Cell("The ranges are 95% intervals of the pass rate, before and after.", "muted")
_EDITED = Cell("An edited scenario has another input or expectation, so a pass is not a fix.", "muted")


def diff_page(
    baseline: Sequence[Report],
    candidate: Sequence[Report],
    tolerance: float,
    strict: bool,
    *,
    alpha: float | None = None,
    exact: Sequence[str] = (),
    transcripts: tuple[Transcripts | None, Transcripts | None] = (None, None),
) -> Page:
    """Compare two runs, with what got worse first. Of the `transcripts` of each run, the candidate's are shown."""
    comparison = compare(baseline, candidate, tolerance=tolerance, strict=strict, alpha=alpha, exact=exact)
    before, after, cases = Run(baseline), Run(candidate), comparison.cases
    spent_before, spent_after = Spending(baseline, transcripts[0]), Spending(candidate, transcripts[1])
    shown = transcripts[1]
    notes = [_counts(cases), *(before.warnings() or after.warnings())]
    if comparison and any(case.change in UNJUDGED for case in cases):
        notes.append(_STRICT_HINT)
    notes += [*(Cell(each, "warn") for each in comparison.advice), *(shown.warnings() if shown else [])]
    facts = [("Baseline", _describe(before)), ("Candidate", _describe(after))]
    if alpha is not None:
        held = [Cell("with the exact rule for", "muted"), identifier(*exact)] if exact else []
        facts.append(("Gate", [Cell(f"alpha {alpha:g}"), *held]))
    return Page(
        title="Eval comparison",
        cleared=bool(comparison),
        headline=_headline(comparison),
        notes=notes,
        facts=facts,
        tiles=[*tiles(after, before), *cost_tiles(spent_after, spent_before)],
        tables=[
            _whole_suite(comparison),
            *(_listing(change, comparison, shown) for change in _TONES),
            _pass_rates(before, after),
            cost_table({"Baseline": spent_before, "Candidate": spent_after}),
            _adapters(before, after),
            _measurements(cases),
        ],
        charts=charts({"Baseline": before, "Candidate": after}),
        results=[_result(case, strict, alpha) for case in cases],
    )


def _headline(comparison: Comparison) -> str:
    if not comparison:
        return f"FAILED: {'; '.join(comparison.problems)}"
    caveats = ["there were too few trials to tell"] if comparison.too_few_trials else []
    if unjudged := sum(case.change in UNJUDGED for case in comparison.cases):
        caveats.append(f"{plural(unjudged, 'case')} could not be compared")
    verdict = "PASSED: nothing regressed" + ("" if comparison.alpha is None else " beyond noise")
    return f"{verdict}, but {', and '.join(caveats)}" if caveats else verdict


def _counts(cases: Sequence[Case]) -> Cell:
    counts = Counter(case.change for case in cases)
    text = ", ".join(f"{count:,} {_words(change)}" for change, count in counts.items())
    crashed = [case.scenario_id for case in cases if case.after and case.after.crashed]
    if len(set(crashed)) < len(crashed):
        return Cell(f"By case, with a crash counted under each evaluator: {text}")
    return Cell(text or "There are no cases.")


def _words(change: Change) -> str:
    return change.replace("_", " ")


def _describe(run: Run) -> list[Cell]:
    return [run.names("target"), Cell("on", "muted"), run.names("suite"), Cell(f"({run.size()})", "muted")]


def _whole_suite(comparison: Comparison) -> Table:
    """With `alpha`, each evaluator's change over all the scenarios that can be compared."""
    rows = [
        [
            identifier(each.evaluator),
            _suite_verdict(each, comparison.too_few_trials),
            Cell(f"{points(each.difference)} pts") if each.difference else NOTHING,
            Cell(" to ".join(map(points, each.interval))),
            NOTHING if each.p_value is None else Cell(_p(each.p_value, comparison.alpha)),
        ]
        for each in sorted(comparison.evaluators, key=lambda each: (not each.regressed, each.difference))
    ]
    figures = ["Change", "95% interval", "p"]
    return Table(
        "The suite as a whole", ["Evaluator", "Verdict"], figures, rows, notes=_SUITE_NOTES, leads=True, in_junit=True
    )


def _suite_verdict(change: EvaluatorChange, too_few_trials: bool) -> Cell:
    if change.regressed:
        return Cell("regressed", "bad")
    if change.p_value is None:
        return Cell("exact rule", "muted")
    if too_few_trials:
        return Cell("too few trials", "warn")
    if change.interval[0] > 0:
        return Cell("improved", "good")
    return Cell("within noise") if change.difference else Cell("unchanged", "muted")


def _p(value: float, alpha: float | None) -> str:
    """Two significant digits, or as many as it takes to stay on the right side of `alpha`."""
    alpha = alpha or 0
    if value < _LEAST_P <= alpha:
        return f"under {_LEAST_P}"
    roundings = (f"{value:.{digits}g}" for digits in range(2, 18))
    return next(text for text in roundings if (float(text) <= alpha) == (value <= alpha))


def _listing(change: Change, comparison: Comparison, transcripts: Transcripts | None) -> Table:
    chosen = sorted((case for case in comparison.cases if case.change is change), key=_worst_first)
    cells = {
        (case.scenario_id, case.evaluator): (outcome(case.before), outcome(case.after), _why(case, comparison.alpha))
        for case in chosen
    }
    totals = Counter(case.scenario_id for case in comparison.cases)
    table = cases_table(_words(change).capitalize(), ["Before", "After", "Detail"], cells, totals, _TONES[change])
    notes = [_EDITED] if any(case.edited for case in chosen) else []
    notes += [_RANGES] if any(_evidence(case, comparison.alpha) for case in chosen) else []
    table = replace(table, notes=notes, most_rows=table.most_rows if change is Change.REGRESSED else _BRIEF)
    return transcripts.beside(table, cells) if transcripts else table


def _worst_first(case: Case) -> tuple[float, int]:
    before, after = case.before or Tally(), case.after or Tally()
    return after.pass_rate - before.pass_rate, -after.crashed


def _evidence(case: Case, alpha: float | None) -> list[str]:
    """With `alpha`, why a case that moved has its verdict, and the intervals of its pass rates."""
    if alpha is None or case.change not in {Change.REGRESSED, Change.WITHIN_NOISE} or not (case.before and case.after):
        return []
    ranges = f"{interval(case.before).text} -> {interval(case.after).text}"
    if case.p_value is None:
        return ["exact rule", ranges] if case.change is Change.REGRESSED else [ranges]
    if case.change is Change.REGRESSED and case.p_value > alpha:
        return ["fell with the suite", ranges]
    return [f"p {_p(case.p_value, alpha)}", ranges]


def _why(case: Case, alpha: float | None) -> Cell:
    """The statistics, the codes, then the measurements that changed most, which a case that only crashed lacks."""
    after = case.after or Tally()
    reasons = [*["edited"] * (case.edited and case.change is not Change.EDITED), *_evidence(case, alpha), *case.codes]
    if after.crashed and not (after.failed or after.errors or after.unverified):
        return listed(reasons)
    moved = sorted(
        (each for each in case.measurements if _relative_change(each) > 0), key=_relative_change, reverse=True
    )
    changes = [
        f"{each.name} {quantity(each.before or 0, each.unit)} -> {quantity(each.after or 0, each.unit)}"
        for each in moved[:_MOST_MEASUREMENTS]
    ]
    return listed([*reasons, *changes])


def _relative_change(change: MeasurementChange) -> float:
    if change.before is None or change.after is None or change.before == change.after:
        return 0
    return abs(change.after / change.before - 1) if change.before else math.inf


def _pass_rates(before: Run, after: Run) -> Table:
    rows, names = [], sorted(before.evaluators.keys() | after.evaluators.keys())
    several = len(names) > 1  # The intervals of a lone evaluator are those of the whole run.
    for name in names:
        sides = [run.evaluators.get(name) for run in (before, after)]
        old, new = (trials.tally() if trials else None for trials in sides)
        revisions = dict.fromkeys(", ".join(sorted(trials.revisions())) for trials in sides if trials)
        change = rate_shift(old, new) if len(revisions) == 1 else NOTHING
        rates = [pass_rate(tally, with_interval=several) for tally in (old, new)]
        rows.append([identifier(name), identifier(" -> ".join(revisions)), *rates, change])
    figures, notes = ["Before", "After", "Change"], [INTERVALS] * several
    return Table("Pass rates", ["Evaluator", "Revision"], figures, rows, notes=notes, in_junit=True)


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


def _result(case: Case, strict: bool, alpha: float | None) -> Result:
    """The case as a test. It fails only if it fails the gate; any other case that does not pass is skipped."""
    message = f"{_words(case.change)}: {outcome(case.before).text} -> {outcome(case.after).text}"
    if (why := _why(case, alpha)) is not NOTHING:
        message += f" ({why.text})"
    names = identifier(case.evaluator).text, identifier(case.scenario_id).text
    unjudged = case.change in UNJUDGED
    if case.change is Change.REGRESSED or (strict and unjudged):
        return Result(*names, "failure", message)
    passing = case.after is not None and case.after.pass_rate == 1 and not unjudged
    return Result(*names, "passed" if passing else "skipped", message)
