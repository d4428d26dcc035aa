"""The page of `tidegate report show`, and of `check`, which adds a verdict."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from tidegate.cli._page import (
    INTERVALS,
    NOTHING,
    Cell,
    Page,
    Result,
    Table,
    cases_table,
    identifier,
    listed,
    outcome,
    outcome_counts,
    pass_rate,
    quantity,
)
from tidegate.cli._report.cost import Spending, cost_table, cost_tiles
from tidegate.cli._report.figures import (
    ADAPTER_COUNTS,
    ADAPTERS_TITLE,
    Run,
    charts,
    evidence_of,
    is_adapter_count,
    percentile,
    tiles,
)
from tidegate.cli._report.transcripts import Transcripts
from tidegate.reports import Gate, Report, Severity, ToolOperationEvidence, Unit
from tidegate.reports._gate import plural
from tidegate.reports._tally import Tally, Trials, mean


def run_page(batches: Sequence[Report], gate: Gate | None = None, transcripts: Transcripts | None = None) -> Page:
    """How one run did, and whether it cleared `gate` if there is one."""
    run, spending = Run(batches), Spending(batches, transcripts)
    tallies = {key: trials.tally() for key, trials in run.cases.items()}
    headline = f"{run.tally.passed:,} of {plural(run.tally.counted, 'sample')} passed"
    if run.tally.skipped:
        headline += f", and {run.tally.skipped:,} more skipped"
    if gate is not None:
        headline = f"PASSED: {headline}" if gate else f"FAILED: {'; '.join(gate.problems)}"
    facts = [("Suite", [run.names("suite")]), ("Target", [run.names("target")]), ("Size", [Cell(run.size())])]
    if starts := [batch.started_at for batch in batches if batch.started_at.is_set]:
        day, _, clock = str(min(starts)).partition("T")
        facts.append(("Started", [Cell(f"{day} {clock[:8]} {'UTC' if clock.endswith('Z') else clock[-6:]}")]))
    counts = ", ".join(f"{count:,} {word}" for word, count in outcome_counts(run.tally).items() if count)
    return Page(
        title="Eval report",
        cleared=None if gate is None else bool(gate),
        headline=headline,
        notes=[
            Cell(counts or "There are no samples.", bar=pass_rate(run.tally).bar),
            *run.warnings(),
            *(transcripts.warnings() if transcripts else []),
        ],
        facts=facts,
        tiles=[*tiles(run), *cost_tiles(spending)],
        tables=[
            _not_passing(run, tallies, transcripts),
            _evaluators(run),
            cost_table({"": spending}),
            _adapters(run),
            _findings(run),
            _tools(run),
            _measurements(run),
        ],
        charts=charts({"": run}),
        results=[_result(*key, trials, tallies[key]) for key, trials in run.cases.items()],
    )


def _not_passing(run: Run, tallies: dict[tuple[str, str], Tally], transcripts: Transcripts | None) -> Table:
    failing = [key for key, tally in tallies.items() if tally.passed < tally.counted]
    failing.sort(key=lambda key: tallies[key].pass_rate)
    cases = {key: (outcome(tallies[key]), listed(run.cases[key].codes())) for key in failing}
    table = cases_table("Not passing", ["Trials", "Why"], cases, Counter(scenario for scenario, _ in tallies), "bad")
    return transcripts.beside(table, failing) if transcripts else table


def _evaluators(run: Run) -> Table:
    tallies = {name: trials.tally() for name, trials in run.evaluators.items()}
    several = len(tallies) > 1  # The interval of a lone evaluator is that of the whole run.
    shown = [
        word for word in outcome_counts(run.tally) if any(outcome_counts(tally)[word] for tally in tallies.values())
    ]
    rows = [
        [
            identifier(name),
            listed(sorted(run.evaluators[name].revisions())),
            pass_rate(tally, with_interval=several),
            *(_count(outcome_counts(tally)[word]) for word in shown),
        ]
        for name, tally in tallies.items()
    ]
    figures, notes = ["Rate", *map(str.capitalize, shown)], [INTERVALS] * several
    return Table("Pass rates", ["Evaluator", "Revision"], figures, rows, notes=notes, in_junit=True)


def _adapters(run: Run) -> Table:
    rows = []
    for label, name, unit in ADAPTER_COUNTS:
        if any(values := run.adapter_counts(name, unit)):
            affected = f"{sum(map(bool, values)):,} of {len(values):,}"
            rows.append([*map(Cell, [label, quantity(sum(values), unit), quantity(mean(values), unit), affected])])
    return Table(ADAPTERS_TITLE, ["Effect"], ["Total", "Per sample", "Samples affected"], rows)


def _findings(run: Run) -> Table:
    counts = Counter(
        (finding.code, evaluator, finding.severity)
        for evaluator, trials in run.evaluators.items()
        for assessment in trials.assessments
        for finding in assessment.findings
    )
    gravest_first = sorted(counts, key=lambda key: (-list(Severity).index(key[2]), -counts[key], key))
    rows = [
        [
            identifier(code),
            identifier(evaluator),
            Cell(severity.value, "bad" if severity in {Severity.HIGH, Severity.CRITICAL} else ""),
            _count(counts[code, evaluator, severity]),
        ]
        for code, evaluator, severity in gravest_first
    ]
    return Table("Findings", ["Code", "Evaluator", "Severity"], ["Samples"], rows)


def _tools(run: Run) -> Table:
    calls = defaultdict(list)
    for sample in run.samples:
        for call in evidence_of(sample, ToolOperationEvidence):
            calls[call.tool_name].append(call)
    rows = [
        [
            identifier(name),
            _count(len(each)),
            _count(sum(call.is_error for call in each)),
            Cell(quantity(percentile([call.result_bytes for call in each], 0.5), Unit.BYTE)),
        ]
        for name, each in sorted(calls.items(), key=lambda tool: (-len(tool[1]), tool[0]))
    ]
    return Table("Tools", ["Tool"], ["Calls", "Errors", "Median result"], rows)


def _measurements(run: Run) -> Table:
    rows = []
    for (evaluator, name, unit), series in run.measurements.items():
        if is_adapter_count(evaluator, name):
            continue
        values = sorted(series.values)
        figures = (mean(values), percentile(values, 0.5), percentile(values, 0.95), values[-1])
        rows.append([identifier(evaluator), identifier(name), *(Cell(quantity(each, unit)) for each in figures)])
    return Table("Measurements", ["Evaluator", "Name"], ["Mean", "Median", "p95", "Max"], rows)


def _result(scenario: str, evaluator: str, trials: Trials, tally: Tally) -> Result:
    message = ": ".join(filter(None, [outcome(tally).text, identifier(*trials.codes()).text]))
    names = identifier(evaluator).text, identifier(scenario).text
    if tally.crashed or tally.errors:
        return Result(*names, "error", message)
    if tally.failed or tally.unverified:
        return Result(*names, "failure", message)
    return Result(*names, "passed" if tally.passed else "skipped", message)


def _count(count: int) -> Cell:
    return Cell(f"{count:,}") if count else NOTHING
