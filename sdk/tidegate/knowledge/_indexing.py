"""Turns documents into chunks, all of them or none, and checks and writes the chunks that a store is given."""

import hashlib
import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Protocol

from pydantic import BaseModel, ValidationError

from tidegate._errors import ConfigurationError
from tidegate._principal import checked_key
from tidegate._steps import Call, Steps
from tidegate.knowledge._errors import KnowledgeMalformedError, KnowledgeUnauthorizedError
from tidegate.knowledge._metadata import (
    Fields,
    MetadataError,
    build_chunk,
    is_empty,
    read_defaults,
    read_fields,
    refusal,
    refuse_columns_left_in_text,
    trimmed,
    with_fallbacks,
)
from tidegate.knowledge._types import KnowledgeChunk, validated_again, version_of

_MAX_PROBLEMS = 10
_PROGRESS_STEP = 256
_EMPTY_COLUMN = re.compile(r"[^:]*:\s*(None|,*)")

Progress = Callable[[int, int], object]


class Document(Protocol):
    @property
    def id(self) -> str | None: ...
    @property
    def page_content(self) -> str: ...
    @property
    def metadata(self) -> Mapping[str, object]: ...


def read_documents(
    documents: Iterable[Document], account_id: str, defaults: Mapping[str, object] | None, replace: bool | None
) -> tuple[list[KnowledgeChunk], set[str]]:
    """A chunk for each document that is not blank, and the sources whose stored chunks they replace.

    With `replace=None` those are the sources that came with no id, version or date to mark them as an addition.
    One `KnowledgeMalformedError` lists the first ten faults.
    """
    if not isinstance(replace, bool | None):
        raise ConfigurationError("replace= takes True, False or None.")
    fallbacks = read_defaults(defaults)
    checked_key(account_id, "account_id")
    ids = _ChunkIds()
    chunks, problems, additions, number = [], [], set(), 0
    for number, document in enumerate(documents, 1):
        if _is_blank(document):
            continue
        metadata = {key: trimmed(value) for key, value in document.metadata.items()}
        try:
            refuse_columns_left_in_text(document.page_content, metadata)
            fields = with_fallbacks(read_fields(metadata), fallbacks)
            if fields.setdefault("account_id", account_id) != account_id:
                raise MetadataError("account_id is not the account being indexed. Index each account by itself.")
            given = fields.get("chunk_id") or document.id or None
            chunk = build_chunk({**fields, "chunk_id": ids.next(fields, given), "text": document.page_content})
            chunks.append(chunk)
            if given or version_of(chunk) or chunk.effective_from or chunk.effective_to:
                additions.add(chunk.source_id)
        except MetadataError as error:
            problems.append(f"Document {number}{_whereabouts(metadata)}: {error}")
            if len(problems) == _MAX_PROBLEMS:
                problems.append("The documents after that were not checked.")
                break
    if number and not chunks and not problems:
        problems.append("Every document is blank. Check which column or pages the loader takes its text from.")
    if problems:
        raise KnowledgeMalformedError("\n".join(["Nothing was indexed.", *problems]))
    sources = {chunk.source_id for chunk in chunks}
    return chunks, (sources - additions if replace is None else sources if replace else set())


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


def _is_blank(document: Document) -> bool:
    """An empty row of a sheet counts too. CSVLoader gives it the names of its columns as text."""
    if not document.page_content.strip():
        return True
    cells = (value for key, value in document.metadata.items() if key not in ("source", "row"))
    return (
        "row" in document.metadata
        and all(map(is_empty, cells))
        and all(map(_EMPTY_COLUMN.fullmatch, document.page_content.splitlines()))
    )


def _whereabouts(metadata: Mapping[str, object]) -> str:
    names = [(key, metadata.get(key)) for key in ("source_id", "source", "chunk_id", "row", "page")]
    known = [f"{key} {value!r:.120}" for key, value in names if isinstance(value, str | int) and value != ""]
    return f" ({', '.join(known)})" if known else ""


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
    if len(sources) == len(replacing) == 1:
        yield Call.method(store, "replace_source", *replacing, with_progress(chunks, progress), **options)
    elif chunks:
        # One upsert is atomic and embeds in large batches. The replacements then have nothing to write or embed.
        yield Call.method(store, "upsert", with_progress(chunks, progress), **options)
        for source_id in sorted(replacing):
            yield Call.method(store, "replace_source", source_id, sources[source_id], **options)


def with_progress(chunks: Sequence[KnowledgeChunk], progress: Progress) -> Iterator[KnowledgeChunk]:
    """Yields the chunks, and calls `progress` as a store takes them."""
    for done, chunk in enumerate(chunks):
        if done % _PROGRESS_STEP == 0:
            progress(done, len(chunks))
        yield chunk


@contextmanager
def progress_reporter(progress: bool | Progress) -> Iterator[Progress]:
    """The function for a `progress=` option: a bar on stderr for True, and nothing for False."""
    if progress is not True:
        yield progress or (lambda done, total: None)
        return
    from rich import progress as bars
    from rich.console import Console

    columns = (*bars.Progress.get_default_columns(), bars.MofNCompleteColumn())
    with bars.Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bar:
        task = bar.add_task("Indexing")
        yield lambda done, total: bar.update(task, completed=done, total=total)
