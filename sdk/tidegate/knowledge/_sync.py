"""Makes an account, or a part of it, equal to the documents given.

A source's pieces may come in any order, so nothing is written until the input has ended. Then whatever can take access
away is done first, and is done in spite of any failure that allows it. Failures are raised last.
"""

from collections.abc import AsyncIterable, Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import accumulate, groupby
from operator import attrgetter
from typing import Literal, NamedTuple, Protocol

from tidegate._errors import ConfigurationError
from tidegate._model import FrozenDict
from tidegate._principal import checked_key
from tidegate._steps import Call, Steps
from tidegate._telemetry import warn
from tidegate.knowledge._documents import MAX_PROBLEMS, Document, DocumentReader, quoted
from tidegate.knowledge._errors import KnowledgeError, KnowledgeMalformedError, KnowledgeOtherError
from tidegate.knowledge._indexing import PROGRESS_STEP, SOURCES_AT_ONCE, Progress
from tidegate.knowledge._intake import Intake
from tidegate.knowledge._narrowing import restricted, restricted_by_moves
from tidegate.knowledge._spool import Source, Spool, State, Total
from tidegate.knowledge._types import KnowledgeChunk

Change = Literal["added", "updated", "removed"]
Parts = Mapping[str, str | None]
"""The part that each source is to be in, by source id."""

_source_id = attrgetter("source_id")
_CHUNKS_PER_WRITE = 8_192
_TO_REMOVE: tuple[State, ...] = ("emptied", "absent", "divided")
_CHANGES: dict[State, Change] = {"added": "added", "updated": "updated", **dict.fromkeys(_TO_REMOVE, "removed")}


@dataclass(frozen=True, kw_only=True)
class SyncResult:
    """How many sources a sync changed, or in a dry run would change."""

    added: int = 0
    """Sources that are new."""
    updated: int = 0
    """Sources whose text, access, metadata or part changed, or that had to be indexed again."""
    unchanged: int = 0
    """Sources that needed no write."""
    removed: int = 0
    """Sources that were absent, or had only blank documents."""
    changes: Mapping[str, Change] = field(default_factory=FrozenDict, repr=False, compare=False)
    """In a dry run, `added`, `updated` or `removed` for each source id that would change. Otherwise it is empty."""


class HeldChunk(NamedTuple):
    """A chunk that a target holds."""

    chunk_id: str
    source_id: str
    part: str | None
    digest: bytes
    """What `Target.digest` gave for it. Anything else, such as `b""`, has its source written again."""


class Target(Protocol):
    """One account of a store, as a sync needs it. The chunks that it is given are valid and carry the account."""

    def digest(self, chunk: KnowledgeChunk, as_json: bytes) -> bytes:
        """A fingerprint of all that would be stored for the chunk, except its part. It does no I/O."""

    def list_held(self, keep: Callable[[Iterable[HeldChunk]], None]) -> Steps[None]:
        """Pass every chunk of the account to `keep`, a page at a time and in any order. `keep` blocks."""

    def read(self, source_ids: Sequence[str]) -> Steps[list[KnowledgeChunk]]:
        """The chunks that these sources have now. There are at most 256 sources."""

    def replace(self, parts: Parts, chunks: Iterable[KnowledgeChunk]) -> Steps[None]:
        """Make `chunks` the only chunks of the sources in `parts`, and put each source in its part.

        `chunks` come source by source and may not fit in memory. They can be iterated more than once, which blocks.
        If the embedder fails, it raises a `KnowledgeError`, but only once no chunk is served under access that it has
        lost. The sync then goes on to its other sources.
        """

    def remove(self, source_ids: Sequence[str]) -> Steps[None]:
        """Delete every chunk of these sources, of which there are at most 256."""


def target_of(store: object, account_id: str, language: str) -> Target | None:
    """The account in one of our two stores, or None for any other object."""
    open_target: Callable[[str, str], Target] | None = getattr(store, "_sync_target", None)
    return open_target(account_id, language) if open_target else None


def sync(
    documents: Iterable[Document] | AsyncIterable[Document],
    target: Target,
    reader: DocumentReader,
    progress: Progress,
    *,
    part: str | None,
    dry_run: bool,
    allow_mass_removal: bool,
) -> Steps[SyncResult]:
    if not isinstance(dry_run, bool) or not isinstance(allow_mass_removal, bool):
        raise ConfigurationError("dry_run= and allow_mass_removal= take True or False.")
    if part is not None:
        checked_key(part, "part")
    with closing(Spool(target.digest)) as spool:
        intake = Intake(reader, spool, progress)
        yield from intake.read(documents)
        yield from target.list_held(spool.add_held)
        totals = yield Call("Comparing", spool.compare, args=(part,))
        run = _SyncRun(target, spool, intake, totals, progress)
        result = yield from (run.dry_run(allow_mass_removal) if dry_run else run.apply(allow_mass_removal))
        yield Call("Closing the spool", spool.close)  # which frees a large file, so not on an event loop
    return result


@dataclass(frozen=True)
class _Chunks:
    """The chunks of some sources, read from the spool each time that they are iterated."""

    spool: Spool
    sources: Sequence[Source]
    report: Callable[[int], None]

    def __iter__(self) -> Iterator[KnowledgeChunk]:
        chunks = (chunk for source in self.sources for chunk in self.spool.chunks(source.source_id))
        for taken, chunk in enumerate(chunks):
            if taken % PROGRESS_STEP == 0:
                self.report(taken)
            yield chunk


@dataclass
class _SyncRun:
    """Applies, or in a dry run only reports, the differences that the spool found."""

    target: Target
    spool: Spool
    intake: Intake
    totals: Mapping[State, Total]
    progress: Progress
    done: int = 0
    reported: int = 0
    failure: KnowledgeError | None = None
    """The first write that failed."""

    def dry_run(self, allow_mass_removal: bool) -> Steps[SyncResult]:
        if self.intake.failure:
            raise self.intake.failure
        if refusal := (yield Call("Listing refusals", self._refusal, args=("A dry run changes nothing.",))):
            raise refusal
        if self._removes_most() and not allow_mass_removal:
            warn("knowledge", "%s", self._mass_removal_message())
        self.progress(self.intake.chunks, self.intake.chunks)
        return self._result((yield Call("Listing changes", self._changes)))

    def apply(self, allow_mass_removal: bool) -> Steps[SyncResult]:
        if self.intake.failure:
            yield from self._restrict_all("updated", "refused", *_TO_REMOVE)
            _raise_first(self.intake.failure, self.failure)
        is_too_many = self._removes_most() and not allow_mass_removal
        # Additions that made the absent sources a minority would let the next run remove them.
        may_add = not is_too_many or self._removes_most(added=self._count("added"))
        staying: list[State] = ["emptied", "absent"] if is_too_many else ["absent"] if self.intake.refused else []
        if not may_add:
            staying.append("divided")
        self._advance(self.totals["unchanged"].chunks)
        yield from self._restrict_all("refused", *staying)
        yield from self._each("updated", self._replace, _CHUNKS_PER_WRITE)
        for state in _TO_REMOVE:
            if state not in staying:
                yield from self._each(state, self._remove)
        if may_add:
            yield from self._each("added", self._add, _CHUNKS_PER_WRITE)
        outcome = "The sources named here kept their text."
        if self.intake.refused and not is_too_many:
            outcome = (
                "The sources named here kept their text, the others were synced, and absent ones were not removed."
            )
        refusal: KnowledgeError | None = yield Call("Listing refusals", self._refusal, args=(outcome,))
        if is_too_many:
            message = f"{self._mass_removal_message()} They were kept, and other changes were applied"
            message += "." if may_add else ", but new sources were not added."
            refusal = KnowledgeOtherError(f"{message}\n{refusal}" if refusal else message, code="mass_removal")
        _raise_first(self.failure, refusal)
        return self._result({})

    def _each(
        self, state: State, step: Callable[[list[Source]], Steps[None]], most: int = SOURCES_AT_ONCE
    ) -> Steps[None]:
        """Apply `step` to the sources in a state, a batch at a time. A batch that fails does not hold up the rest."""
        after = ""
        while batch := (yield Call("Planning", self._next_batch, args=(state, after, most))):
            try:
                yield from step(batch)
            except KnowledgeError as error:
                self.failure = self.failure or error
            after = batch[-1].source_id

    def _next_batch(self, state: State, after: str, most: int) -> list[Source]:
        sources = self.spool.sources(state, after, most)
        sizes = accumulate(max(source.chunks, source.held) for source in sources)
        return sources[: max(1, sum(size <= _CHUNKS_PER_WRITE for size in sizes))]

    def _replace(self, sources: list[Source]) -> Steps[None]:
        chunks = _Chunks(self.spool, sources, lambda taken: self._report(self.done + taken))
        yield from self.target.replace({source.source_id: source.part for source in sources}, chunks)
        self._advance(sum(source.chunks for source in sources))

    def _add(self, sources: list[Source]) -> Steps[None]:
        if not self.failure:
            yield from self._replace(sources)

    def _remove(self, sources: list[Source]) -> Steps[None]:
        return self.target.remove([source.source_id for source in sources])

    def _restrict_all(self, *states: State) -> Steps[None]:
        """For sources that can be neither replaced nor removed: keep the text, under any restriction that came."""
        if any(self.totals[state].held for state in states):
            has_arrivals = yield Call("Listing new text", self.spool.index_arrivals)
            for state in states:
                if has_arrivals or state != "absent":  # so a failed mount does not have the whole corpus read
                    yield from self._each(state, self._restrict)

    def _restrict(self, sources: list[Source]) -> Steps[None]:
        parts = {source.source_id: source.part for source in sources if source.held}
        stored = (yield from self.target.read(list(parts))) if parts else []
        if chunks := (yield Call("Restricting", self._restricted, args=(stored,))):
            yield from self.target.replace({chunk.source_id: parts[chunk.source_id] for chunk in chunks}, chunks)

    def _restricted(self, stored: list[KnowledgeChunk]) -> list[KnowledgeChunk]:
        """All the chunks of those sources that become more restricted."""
        chunks = []
        for source_id, group in groupby(sorted(stored, key=_source_id), _source_id):
            before, claims = list(group), self.spool.claims(source_id)
            missing = {hash(chunk.text) for chunk in before} - {claim.text_hash for claim in claims}
            after = restricted_by_moves(restricted(before, claims), self.spool.claims_on(missing))
            chunks += after if after != before else []
        return chunks

    def _advance(self, chunks: int) -> None:
        self.done += chunks
        self._report(self.done)

    def _report(self, done: int) -> None:
        if done >= self.reported:  # a target may go through a batch twice
            self.reported = done
            self.progress(done, self.intake.chunks)

    def _count(self, *states: State) -> int:
        return sum(self.totals[state].sources for state in states)

    def _removes_most(self, added: int = 0) -> bool:
        kept = sum(self.totals[state].held for state in ("updated", "unchanged", "refused", "divided"))
        return self._count("absent", "emptied") > kept + added

    def _mass_removal_message(self) -> str:
        held = sum(total.held for state, total in self.totals.items() if state != "foreign")
        return (
            f"A sync refuses to remove most sources: {self._count('absent', 'emptied'):,} of {held:,} are absent or "
            "blank. Check that the loader reaches its files. If they should go, pass allow_mass_removal=True."
        )

    def _refusal(self, outcome: str) -> KnowledgeMalformedError | None:
        problems = list(self.intake.problems)
        if self.intake.refused > len(problems):
            problems.append(f"{self.intake.refused - len(problems):,} more documents were refused.")
        if clashes := self.spool.clashes(MAX_PROBLEMS + 1):
            problems.append(
                f"{quoted(clashes)}: a chunk_id or id is also that of another source. Make it unique, "
                "or have ids made, as with map_metadata={'chunk_id': None}."
            )
        if foreign := [source.source_id for source in self.spool.sources("foreign", "", MAX_PROBLEMS + 1)]:
            problems.append(
                f"{quoted(foreign)}: another part holds this source. Sync that part without it first, "
                "or give it another source_id."
            )
        if not problems:
            return None
        return KnowledgeMalformedError("\n".join([f"Some documents were refused. {outcome}", *problems]))

    def _changes(self) -> dict[str, Change]:
        changes = (
            (source.source_id, change)
            for state, change in _CHANGES.items()
            for source in self.spool.sources(state, "", self._count(state))
        )
        return dict(sorted(changes))

    def _result(self, changes: Mapping[str, Change]) -> SyncResult:
        return SyncResult(
            added=self._count("added"),
            updated=self._count("updated"),
            unchanged=self._count("unchanged"),
            removed=self._count(*_TO_REMOVE),
            changes=FrozenDict(changes),
        )


def _raise_first(*errors: Exception | None) -> None:
    """Raise the first that is not None, with the others as its notes."""
    if found := [error for error in errors if error is not None]:
        for other in found[1:]:
            found[0].add_note(str(other))
        raise found[0]
