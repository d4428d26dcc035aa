"""Turns documents into chunks, all of them or none, and checks and writes the chunks that a store is given."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date
from typing import NamedTuple

from pydantic import BaseModel, ValidationError

from tidegate._errors import ConfigurationError
from tidegate._steps import Call, Steps
from tidegate._telemetry import warn
from tidegate.knowledge._access import Access
from tidegate.knowledge._documents import (
    MAX_PROBLEMS,
    Document,
    DocumentReader,
    chunk_of,
    describe_refusal,
    is_blank,
    quoted,
    suspect_keys_message,
)
from tidegate.knowledge._errors import KnowledgeMalformedError, KnowledgeUnauthorizedError
from tidegate.knowledge._metadata import Fields, MetadataError, refusal
from tidegate.knowledge._types import KnowledgeChunk, validated_again, version_of

PROGRESS_STEP = 256
SOURCES_AT_ONCE = 256

Progress = Callable[[int, int], object]


class Additions(NamedTuple):
    chunks: list[KnowledgeChunk]
    replacing: set[str]
    """The sources whose other chunks go."""
    adding_to: set[str]
    """The sources whose other chunks stay."""


def read_documents(documents: Iterable[Document], reader: DocumentReader, replace: bool | None) -> Additions:
    """A chunk for each document that is not blank. One `KnowledgeMalformedError` lists the first ten faults.

    With `replace=None`, a source is replaced if it came with no id, version or date to mark it as an addition.
    """
    if not isinstance(replace, bool | None):
        raise ConfigurationError("replace= takes True, False or None.")
    ids = _ChunkIds()
    chunks, problems, additions, blank, suspect_keys, number = [], [], set(), set(), set[str](), 0
    for number, document in enumerate(documents, 1):
        if is_blank(document):
            blank.add(reader.source_and_path(document)[0])
            continue
        try:
            parsed = reader.read(document)
            given = parsed.fields.get("chunk_id") or document.id or None
            chunks.append(chunk := chunk_of(parsed, ids.next(parsed.fields, given), document.page_content))
            suspect_keys.update(parsed.suspect_keys)
            if given or version_of(chunk) or chunk.effective_from or chunk.effective_to:
                additions.add(chunk.source_id)
        except MetadataError as error:
            problems.append(describe_refusal(number, document, error))
            if len(problems) == MAX_PROBLEMS:
                problems.append("The documents after that were not checked.")
                break
    if number and not chunks and not problems:
        problems.append(
            "Every document is blank. Check which column or pages the loader takes its text from. "
            "To remove a source, call delete_source."
        )
    if problems:
        raise KnowledgeMalformedError("\n".join(["Nothing was indexed.", *problems]))
    if suspect_keys:
        warn("knowledge", "%s", suspect_keys_message(sorted(suspect_keys)))
    if chunks:
        reader.warn_of_missing_keys()
    written = {chunk.source_id for chunk in chunks}
    sources = written.union(filter(None, blank))
    replacing = written - additions if replace is None else sources if replace else set()
    return Additions(chunks, replacing, sources - replacing)


def warn_of_leftovers(read: Callable[[Sequence[str]], Steps[list[KnowledgeChunk]]], given: Additions) -> Steps[None]:
    """Warn if chunks will stay under other access than their source is now given. `read` gives sources' chunks."""
    if not given.adding_to:
        return
    ids, accesses = set(), defaultdict(set)

    def summarise() -> list[str]:
        for chunk in given.chunks:
            ids.add(chunk.chunk_id)
            accesses[chunk.source_id].add(Access.of(chunk))
        return sorted(given.adding_to)

    def conflicting(stored: list[KnowledgeChunk]) -> list[str]:
        staying = {(chunk.source_id, Access.of(chunk)) for chunk in stored if chunk.chunk_id not in ids}
        return sorted({source_id for source_id, old in staying if _conflicts(old, accesses[source_id])})

    sources, found = (yield Call("Comparing access", summarise)), []
    for start in range(0, len(sources), SOURCES_AT_ONCE):
        stored = yield from read(sources[start : start + SOURCES_AT_ONCE])
        found += yield Call("Comparing access", conflicting, args=(stored,))
    if found:
        warn(
            "knowledge",
            "Older chunks of %s stay, with other access or dates than the documents given now. If they should go, "
            "use sync_documents, or give all of a source's versions with replace=True.",
            quoted(found),
        )


def _conflicts(old: Access, given: Collection[Access]) -> bool:
    """Whether an old chunk's access differs from all that is given now. Dates that do not overlap are no difference."""
    first, last = old.effective_from or date.min, old.effective_to or date.max
    for new in given:
        alike = old._replace(citable=new.citable)
        if last < (new.effective_from or date.min) or first > (new.effective_to or date.max):
            alike = alike._replace(effective_from=new.effective_from, effective_to=new.effective_to)
        if alike == new:
            return False
    return True


class _ChunkIds:
    """Ids that come out the same when the same files are indexed again, so that their chunks are overwritten."""

    def __init__(self) -> None:
        self._uses: Counter[str] = Counter()
        self._owners: dict[str, Fields | None] = {}

    def next(self, fields: Fields, given: str | None) -> str:
        if given is None:
            citation = fields["citation"]
            version = fields.get("source_version") or citation.get("version")
            place = [fields["source_id"], version, fields.get("effective_from"), citation.get("locator")]
            encoded = json.dumps(place, default=str).encode()
            stem = hashlib.blake2b(encoded, digest_size=10).hexdigest()
            self._uses[stem] += 1
            return f"{stem}#{self._uses[stem]}"
        # A splitter copies a document's metadata, its chunk_id too, to every piece.
        self._uses[given] += 1
        chunk_id = given if self._uses[given] == 1 else f"{given}#{self._uses[given]}"
        if self._owners.setdefault(given, fields) != fields or (chunk_id != given and chunk_id in self._owners):
            raise MetadataError("chunk_id is also that of an earlier document with other metadata. Make it unique.")
        self._owners.setdefault(chunk_id, None)
        return chunk_id


def checked_chunks(chunks: Iterable[object], account_id: str, source_id: str | None = None) -> Iterator[KnowledgeChunk]:
    """Each chunk, validated and stamped with the account. With `source_id`, each must be part of that source."""
    if isinstance(chunks, BaseModel | str | bytes | Mapping) or not isinstance(chunks, Iterable):
        raise ConfigurationError("chunks must be a list or an iterator of KnowledgeChunk. Put a single one in a list.")
    for index, chunk in enumerate(chunks):
        if not isinstance(chunk, KnowledgeChunk):
            raise ConfigurationError(
                f"chunks[{index}] is a {type(chunk).__name__}, not a KnowledgeChunk. Documents go to index_documents."
            )
        if chunk.account_id not in (None, account_id):
            raise KnowledgeUnauthorizedError(f"chunks[{index}] belongs to another account. Clear its account_id.")
        if source_id not in (None, chunk.source_id):
            raise ConfigurationError(f"chunks[{index}] has another source_id than the source that is being replaced.")
        yield _stamped(chunk, account_id, index)


def _stamped(chunk: KnowledgeChunk, account_id: str, index: int) -> KnowledgeChunk:
    try:
        return validated_again(chunk, account_id=account_id)
    except ValidationError as error:
        cause = refusal(error)
    raise ConfigurationError(f"In chunks[{index}], {cause}")


def write_chunks(
    store: object, chunks: Sequence[KnowledgeChunk], replacing: Collection[str], progress: Progress, **options: str
) -> Steps[None]:
    """Write `chunks`, and drop the other chunks of the sources in `replacing`."""
    sources = defaultdict(list)
    for chunk in chunks:
        sources[chunk.source_id].append(chunk)
    if len(sources) == 1 and sources.keys() == set(replacing):
        yield Call.method(store, "replace_source", *replacing, with_progress(chunks, progress), **options)
    elif chunks:
        # One upsert is atomic and embeds in large batches. The replacements then have nothing to write or embed.
        yield Call.method(store, "upsert", with_progress(chunks, progress), **options)
        for source_id in sorted(replacing):
            yield Call.method(store, "replace_source", source_id, sources[source_id], **options)


def with_progress(chunks: Sequence[KnowledgeChunk], progress: Progress) -> Iterator[KnowledgeChunk]:
    """Yields the chunks, and calls `progress` as a store takes them."""
    for done, chunk in enumerate(chunks):
        if done % PROGRESS_STEP == 0:
            progress(done, len(chunks))
        yield chunk


@contextmanager
def progress_reporter(progress: bool | Progress) -> Iterator[Progress]:
    """The function for a `progress=` option: a bar on stderr for True, and nothing for False."""
    if progress is not True:
        if progress and not callable(progress):
            raise ConfigurationError("progress= takes True, False or a function of the chunks done and their total.")
        yield progress or (lambda done, total: None)
        return
    from rich import progress as bars
    from rich.console import Console

    columns = (*bars.Progress.get_default_columns(), bars.MofNCompleteColumn())
    with bars.Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bar:
        task = bar.add_task("Indexing")
        yield lambda done, total: bar.update(task, completed=done, total=total)
