"""Turns documents into chunks, all of them or none, and writes them to a store."""

import hashlib
import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

from tidegate._principal import checked_key
from tidegate._steps import Call, Steps
from tidegate.knowledge._cells import is_empty, trimmed
from tidegate.knowledge._errors import KnowledgeMalformedError
from tidegate.knowledge._metadata import (
    Fields,
    MetadataError,
    build_chunk,
    read_fields,
    refuse_columns_left_in_text,
    with_fallbacks,
)
from tidegate.knowledge._recheck import version_of
from tidegate.knowledge._types import KnowledgeChunk

MAX_PROBLEMS = 10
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


class Reading(NamedTuple):
    chunks: list[KnowledgeChunk]
    sources: set[str]
    whole_sources: set[str]
    """Those that came with no id, version or date, so that nothing marks them as an addition to what is stored."""


def read_documents(documents: Iterable[Document], account_id: str, defaults: Fields) -> Reading:
    """A chunk for each document that is not blank, or one `KnowledgeMalformedError` for the first ten faults."""
    checked_key(account_id, "account_id")
    ids = _ChunkIds()
    chunks, problems, additions, number = [], [], set(), 0
    for number, document in enumerate(documents, 1):
        if _is_blank(document):
            continue
        metadata = {key: trimmed(value) for key, value in document.metadata.items()}
        try:
            refuse_columns_left_in_text(document.page_content, metadata)
            fields = with_fallbacks(read_fields(metadata), defaults)
            if fields.setdefault("account_id", account_id) != account_id:
                raise MetadataError("account_id is not the account being indexed. Index each account by itself.")
            given = fields.get("chunk_id") or document.id or None
            chunk = build_chunk({**fields, "chunk_id": ids.next(fields, given), "text": document.page_content})
            chunks.append(chunk)
            if given or version_of(chunk) or chunk.effective_from or chunk.effective_to:
                additions.add(chunk.source_id)
        except MetadataError as error:
            problems.append(f"Document {number}{_whereabouts(metadata)}: {error}")
            if len(problems) == MAX_PROBLEMS:
                problems.append("The documents after that were not checked.")
                break
    if number and not chunks and not problems:
        problems.append("Every document is blank. Check which column or pages the loader takes its text from.")
    if problems:
        raise KnowledgeMalformedError("\n".join(["Nothing was indexed.", *problems]))
    sources = {chunk.source_id for chunk in chunks}
    return Reading(chunks, sources, sources - additions)


def paced(chunks: Sequence[KnowledgeChunk], progress: Progress) -> Iterator[KnowledgeChunk]:
    """Reports as a store takes the chunks, so that its own pace drives `progress`."""
    for done, chunk in enumerate(chunks):
        if done % _PROGRESS_STEP == 0:
            progress(done, len(chunks))
        yield chunk


def write_chunks(
    store: object, chunks: Sequence[KnowledgeChunk], replacing: Collection[str], progress: Progress, **options: str
) -> Steps[None]:
    """Write `chunks`, and drop the other chunks of the sources in `replacing`."""
    sources = defaultdict(list)
    for chunk in chunks:
        sources[chunk.source_id].append(chunk)
    if len(sources) == len(replacing) == 1:
        yield Call.method(store, "replace_source", *replacing, paced(chunks, progress), **options)
    elif chunks:
        # One upsert is atomic and embeds in large batches. The replacements then have nothing to write or embed.
        yield Call.method(store, "upsert", paced(chunks, progress), **options)
        for source_id in sorted(replacing):
            yield Call.method(store, "replace_source", source_id, sources[source_id], **options)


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
