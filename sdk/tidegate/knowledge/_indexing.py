"""Turns documents into chunks, all of them or none, and writes them to a store."""

import hashlib
import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Protocol

from tidegate._principal import checked_key
from tidegate.knowledge._cells import is_empty, trimmed
from tidegate.knowledge._errors import KnowledgeMalformedError
from tidegate.knowledge._metadata import Fields, MetadataError, build_chunk, read_fields, with_fallbacks
from tidegate.knowledge._steps import Call, Steps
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


def read_documents(documents: Iterable[Document], account_id: str, defaults: Fields) -> list[KnowledgeChunk]:
    """A chunk for each document that is not blank, or one `KnowledgeMalformedError` for the first ten faults."""
    checked_key(account_id, "account_id")
    ids = _ChunkIds()
    chunks, problems, number = [], [], 0
    for number, document in enumerate(documents, 1):
        if _is_blank(document):
            continue
        metadata = {key: trimmed(value) for key, value in document.metadata.items()}
        try:
            fields = with_fallbacks(read_fields(metadata), defaults)
            if fields.setdefault("account_id", account_id) != account_id:
                raise MetadataError("account_id is not the account being indexed. Index each account by itself.")
            chunk_id = ids.next(fields, fields.get("chunk_id") or document.id)
            chunks.append(build_chunk({**fields, "chunk_id": chunk_id, "text": document.page_content}))
        except MetadataError as error:
            problems.append(f"Document {number}{_whereabouts(metadata)}: {error}")
            if len(problems) == MAX_PROBLEMS:
                problems.append("The documents after that were not checked.")
                break
    if number and not chunks and not problems:
        problems.append("Every document is blank. Check which column or pages the loader takes its text from.")
    if problems:
        raise KnowledgeMalformedError("\n".join(["Nothing was indexed.", *problems]))
    return chunks


def write_chunks(
    store: object, chunks: Sequence[KnowledgeChunk], progress: Progress, *, replace: bool, **options: str
) -> Steps[None]:
    """One upsert, or with `replace` one replacement for each source. The store's own pace drives `progress`."""
    handed_over = 0

    def counted(part: Iterable[KnowledgeChunk]) -> Iterator[KnowledgeChunk]:
        nonlocal handed_over
        for chunk in part:
            if handed_over % _PROGRESS_STEP == 0:
                progress(handed_over, len(chunks))
            handed_over += 1
            yield chunk

    if replace:
        sources = defaultdict(list)
        for chunk in chunks:
            sources[chunk.source_id].append(chunk)
        for source_id, part in sources.items():
            yield Call.method(store, "replace_source", source_id, counted(part), **options)
    elif chunks:
        yield Call.method(store, "upsert", counted(chunks), **options)
    progress(len(chunks), len(chunks))


class _ChunkIds:
    """Ids that come out the same when the same files are indexed again, so that their chunks are overwritten."""

    def __init__(self) -> None:
        self._uses: Counter[str] = Counter()
        self._owners: dict[str, Fields | None] = {}

    def next(self, fields: Fields, given: str | None) -> str:
        if given is None:
            place = [fields.get(name) for name in ("source_id", "source_version", "effective_from")]
            encoded = json.dumps([*place, fields["citation"].get("locator")], default=str).encode()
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
