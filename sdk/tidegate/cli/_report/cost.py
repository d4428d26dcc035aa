"""The tokens that a run spent on each model and, with the `prices` extra, what they cost."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal

from tidegate.cli._page import NOTHING, Cell, Table, Tile, identifier, shift
from tidegate.cli._report.figures import evidence_of, since
from tidegate.cli._report.transcripts import Transcripts
from tidegate.reports import Assessment, Report, Sample, UsageEvidence
from tidegate.reports._format import BUILT_IN
from tidegate.reports._gate import plural

_HEADINGS = {
    "input_tokens": "Input",
    "cache_read_tokens": "Cached",
    "cache_creation_tokens": "Cache writes",
    "output_tokens": "Output",
}
_MEASURED = ("input_tokens", "cache_read_tokens", "output_tokens")
_UNKNOWN = Cell("unknown", "warn")
_HINT = Cell("To see what this cost, install the extra: pip install 'tidegate[prices]'", "muted")


@dataclass
class _Use:
    """One row of the table."""

    name: Cell
    tokens: Counter[str]
    calls: int | None
    dollars: Decimal | None = None
    fully_priced: bool = False


class Spending:
    """What a run's model calls used. Replies from LangChain's LLM cache spent nothing, and are counted apart."""

    def __init__(self, batches: Sequence[Report], transcripts: Transcripts | None) -> None:
        self.samples = sum(len(batch.samples) for batch in batches)
        self.uncounted_crashes = self.unreported = self.cache_hits = 0
        """Crashes with no record of their calls, samples with a call that gave no usage, and cached replies."""
        self._unlisted: Counter[str] = Counter()
        calls: defaultdict[str, defaultdict[datetime, list[UsageEvidence]]] = defaultdict(lambda: defaultdict(list))
        for batch in batches:
            when = _date(batch)
            for sample in batch.samples:
                for call in self._calls(sample, transcripts):
                    calls[call.model][when].append(call)

        self.source = ""
        """Where the prices are from, or nothing without the extra."""
        self.listed_as: set[str] = set()
        self.uses = [self._use(name, by_date) for name, by_date in sorted(calls.items())]
        self.uses.sort(key=lambda use: (-(use.dollars or 0), -use.tokens["input_tokens"]))
        if self._unlisted:
            self.uses.append(_Use(Cell("calls not listed", "muted"), self._unlisted, None))
        priced = [use.dollars for use in self.uses if use.dollars is not None]
        self.total = _Use(
            Cell("total, at least" if self.is_lower_bound else "total"),
            sum((use.tokens for use in self.uses), Counter()),
            None if self._unlisted else sum(use.calls or 0 for use in self.uses),
            sum(priced, Decimal(0)) if priced else None,
            all(use.fully_priced for use in self.uses) and not self.is_lower_bound,
        )

    @property
    def is_lower_bound(self) -> bool:
        """Whether tokens were spent that nothing records."""
        return bool(self.uncounted_crashes or self.unreported)

    def gaps(self) -> list[str]:
        """Why the figures are not all that the run spent, or would spend without a cache."""
        found = []
        if self.uncounted_crashes:
            crashes = plural(self.uncounted_crashes, "crashed sample")
            found.append(f"A lower bound: it lacks the tokens of {crashes}, which only transcripts can hold.")
        if self.unreported:
            found.append(f"A lower bound: in {plural(self.unreported, 'sample')}, a model call reported no usage.")
        if self._unlisted:
            found.append("A report lists a sample's first 250 calls. Later ones have tokens, but no model or price.")
        if self.cache_hits:
            found.append(f"LangChain's LLM cache answered {plural(self.cache_hits, 'more call')}, at no cost.")
        return found

    def _calls(self, sample: Sample, transcripts: Transcripts | None) -> Sequence[UsageEvidence]:
        """The sample's calls that have usage. What they leave out is counted on the way."""
        if sample.target_error is not None:
            return self._calls_before_a_crash(sample, transcripts)
        for assessment in sample.assessments:
            if assessment.evaluator == BUILT_IN:
                return self._measured_calls(assessment)
        return evidence_of(sample, UsageEvidence)

    def _measured_calls(self, built_in: Assessment) -> Sequence[UsageEvidence]:
        calls = [piece for piece in built_in.evidence if piece.kind == "usage"]
        totals = {each.name: int(each.value) for each in built_in.measurements}
        codes = {finding.code for finding in built_in.findings}
        hits = totals.get("model_cache_hits", 0)
        self.cache_hits += hits
        if "usage_incomplete" in codes or ("input_tokens" not in totals and totals.get("model_calls", 0) > hits):
            self.unreported += 1
        if "evidence_truncated" in codes:
            self._unlisted += Counter({kind: totals.get(kind, 0) for kind in _MEASURED}) - _tokens(calls)
        return calls

    def _calls_before_a_crash(self, sample: Sample, transcripts: Transcripts | None) -> Sequence[UsageEvidence]:
        transcript = transcripts and transcripts.of(sample)
        if not (transcript and (transcript.model_calls or transcript.run_ids)):  # A plain function's are not observed.
            self.uncounted_crashes += 1
            return []
        spent = [call for call in transcript.model_calls if not call.cached]
        self.cache_hits += len(transcript.model_calls) - len(spent)
        self.unreported += any(call.usage is None and not call.is_error for call in spent)
        return [
            UsageEvidence.model_construct(id="", model=call.model, **call.usage.model_dump(exclude_none=True))
            for call in spent
            if call.usage is not None
        ]

    def _use(self, name: str, by_date: Mapping[datetime, Sequence[UsageEvidence]]) -> _Use:
        calls = [call for made in by_date.values() for call in made]
        use = _Use(identifier(name) if name else Cell("unnamed", "muted"), _tokens(calls), len(calls))
        try:
            from tidegate.cli._report.prices import SOURCE, price
        except ImportError:
            return use
        self.source = SOURCE
        if (found := price(name, by_date.items())) and found.unpriced_calls < len(calls):
            use.dollars, use.fully_priced = found.dollars, not found.unpriced_calls
            self.listed_as.add(found.listed_as)
        return use


def _tokens(calls: Sequence[UsageEvidence]) -> Counter[str]:
    return Counter({kind: sum([getattr(call, kind) for call in calls]) for kind in _HEADINGS})


def _date(batch: Report) -> datetime:
    """When the batch ran, or now if it does not say."""
    for time in (batch.started_at, batch.ended_at):
        with suppress(OverflowError):
            if time.is_set:
                return time.to_datetime().astimezone(UTC)
    return datetime.now(UTC)


def cost_table(runs: Mapping[str, Spending]) -> Table:
    """Each model's tokens and cost. `runs` has one run under no name, or several under theirs."""
    source = max(run.source for run in runs.values())
    written = any(run.total.tokens["cache_creation_tokens"] for run in runs.values())
    kinds = [kind for kind in _HEADINGS if written or kind != "cache_creation_tokens"]
    rows = [
        [
            *([Cell(name)] if name else []),
            use.name,
            *(Cell(f"{count:,}") if count else NOTHING for count in [use.calls, *(use.tokens[kind] for kind in kinds)]),
            *([_cost(use)] if source else []),
        ]
        for name, run in runs.items()
        for use in [*run.uses, *[run.total] * (len(run.uses) > 1)]
    ]
    notes = [Cell(f"{name}{'. ' if name else ''}{gap}", "warn") for name, run in runs.items() for gap in run.gaps()]
    notes.append(Cell(f"Input includes cached tokens{' and cache writes' if written else ''}.", "muted"))
    notes += _price_notes(source, runs.values()) if source else [_HINT]
    labels = ["Model"] if "" in runs else ["Run", "Model"]
    figures = ["Calls", *(_HEADINGS[kind] for kind in kinds), *["Cost"] * bool(source)]
    return Table("Models and tokens", labels, figures, rows, notes=notes, in_junit=True)


def _price_notes(source: str, runs: Iterable[Spending]) -> list[Cell]:
    if listed_as := sorted(set[str]().union(*(run.listed_as for run in runs))):
        return [Cell(f"US list prices on the day of the run, from {source}, for {', '.join(listed_as)}.", "muted")]
    return [Cell(f"There is no price for these models in {source}.", "muted")]


def _cost(use: _Use) -> Cell:
    if use.dollars is None:
        return _UNKNOWN
    return Cell(_money(use.dollars)) if use.fully_priced else Cell(f"{_money(use.dollars)} or more", "warn")


def _money(dollars: Decimal) -> str:
    """Cents, and below a dollar three significant digits, so that a small cost never looks like none."""
    places = max(2, 2 - dollars.adjusted()) if dollars else 2
    whole, _, fraction = f"${dollars:,.{places}f}".partition(".")
    return f"{whole}.{fraction.rstrip('0').ljust(2, '0')}"


def cost_tiles(run: Spending, baseline: Spending | None = None) -> list[Tile]:
    """The run's cost, if any of it is known. Beside a baseline, which may have more samples, it is for each sample."""
    if run.total.dollars is None:
        return []
    each, bound = run.total.dollars / run.samples, "" if run.total.fully_priced else ", at least"
    if baseline is None:
        return [Tile(f"Cost{bound}", _money(run.total.dollars), Cell(f"{_money(each)} a sample"))]
    if baseline.total.dollars is None:
        note = Cell("was unknown")
    else:
        before = baseline.total.dollars / baseline.samples
        # The change between two figures says nothing if either is a lower bound.
        change = shift(float(before), float(each)) if baseline.total.fully_priced and not bound else NOTHING
        note = since(_money(before) + ("" if baseline.total.fully_priced else " or more"), change)
    return [Tile(f"Cost a sample{bound}", _money(each), note)]
