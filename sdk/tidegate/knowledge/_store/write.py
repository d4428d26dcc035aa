"""Writes chunks in two phases, so that the lock is held briefly.

First they are analysed and embedded, a batch at a time and outside any write transaction. Then an `IndexWriter` changes
the account's rows and its index together.
"""

import hashlib
import pickle
import tempfile
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from itertools import chain, islice
from types import MappingProxyType
from typing import IO, NamedTuple

import numpy as np
import orjson

from tidegate._errors import StoreUnavailableError
from tidegate._sql.database import Row
from tidegate._text import analysis_version
from tidegate.knowledge._access import Access
from tidegate.knowledge._errors import KnowledgeUnavailableError, embedder_mismatch
from tidegate.knowledge._store.analysis import Analyser
from tidegate.knowledge._store.header import Group, Header
from tidegate.knowledge._store.segments import (
    Postings,
    Segment,
    all_blocks,
    delete_index,
    delete_segment,
    insert_segment,
    load_header,
    load_segments,
    next_merge,
    save_live,
)
from tidegate.knowledge._store.tables import StoredChunk, Tables, damaged, verified, with_checksum
from tidegate.knowledge._store.vectors import (
    CheckedEmbedder,
    Vector,
    VectorRow,
    VectorTable,
    same_embedder,
    stored_vectors,
)
from tidegate.knowledge._types import KnowledgeChunk, json_of

_BATCH_BYTES = 32 * 2**20
_ANALYSED_AT_ONCE = 128
_BATCH_CHUNKS = 32_768
_BATCH_CHUNKS_WITH_VECTORS = 2_048

Read = Callable[[], AbstractContextManager[Tables]]
"""Opens an account's tables for reading."""


class Entry(NamedTuple):
    """A chunk that is ready to be written."""

    chunk_id: str
    source_id: str
    group: Group
    digest: bytes
    """Of the language and the body."""
    text_digest: bytes
    body: bytes
    terms: bytes
    length: int
    vector: Vector | None = None


class Batch(NamedTuple):
    entries: list[Entry]
    """No two have the same id."""
    fingerprint: bytes | None = None
    """Of the embedder that made the entries' vectors."""


def analysed(
    chunks: Iterable[KnowledgeChunk], analyser: Analyser, language: str, *, for_embedding: bool
) -> Iterator[Batch]:
    """Batches of bounded size. Of two chunks with one id, the later wins."""
    analysis = analysis_version(language)
    most = _BATCH_CHUNKS_WITH_VECTORS if for_embedding else _BATCH_CHUNKS
    entries: dict[str, Entry] = {}
    groups: dict[Access, Group] = {}
    size = 0
    for chunk, (terms, length) in _with_terms(iter(chunks), analyser):
        access = Access.of(chunk)
        group = groups.get(access) or groups.setdefault(access, Group(access, language, analysis))
        body = with_checksum(json_of(chunk))
        digests = digest_of(body, language), _digest(chunk.text.encode())
        entries[chunk.chunk_id] = Entry(chunk.chunk_id, chunk.source_id, group, *digests, body, terms, length)
        size += len(body) + len(terms)
        if size >= _BATCH_BYTES or len(entries) >= most:
            yield Batch(list(entries.values()))
            entries, groups, size = {}, {}, 0
    if entries:
        yield Batch(list(entries.values()))


def _with_terms(
    chunks: Iterator[KnowledgeChunk], analyser: Analyser
) -> Iterator[tuple[KnowledgeChunk, tuple[bytes, int]]]:
    while some := list(islice(chunks, _ANALYSED_AT_ONCE)):
        yield from zip(some, analyser.terms(some), strict=True)


def digest_of(body: bytes, language: str) -> bytes:
    return _digest(f"{language} ".encode() + body)


def _digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()[:16]


class KnownVectors:
    """Finds the stored vectors of texts, for the batches of one write."""

    def __init__(self, vectors: VectorTable) -> None:
        self._vectors = vectors
        self._ids: dict[str, dict[bytes, str]] = {}  # by source and text digest

    def of(self, entries: Sequence[Entry], tables: Tables) -> dict[str, Vector]:
        """By chunk id, the vector that each entry's text has under the same id, or else elsewhere in its source."""
        found = stored_vectors(self._vectors, tables, {entry.chunk_id: entry.text_digest for entry in entries})
        missing = [entry for entry in entries if entry.chunk_id not in found]
        self._list({entry.source_id for entry in missing}, tables)
        twins = [(entry, twin) for entry in missing if (twin := self._ids[entry.source_id].get(entry.text_digest))]
        theirs = stored_vectors(self._vectors, tables, {twin: entry.text_digest for entry, twin in twins})
        return found | {entry.chunk_id: theirs[twin] for entry, twin in twins if twin in theirs}

    def _list(self, source_ids: set[str], tables: Tables) -> None:
        """A source that spans many batches is listed once."""
        unlisted = sorted(source_ids - self._ids.keys())
        self._ids = {source_id: self._ids.get(source_id, {}) for source_id in source_ids}
        for source_id, text_digest, chunk_id in tables.embedded_texts(unlisted):
            self._ids[source_id][text_digest] = chunk_id


def embedded(batch: Batch, embedder: CheckedEmbedder, vectors: KnownVectors, read: Read, *, switching: bool) -> Batch:
    """The batch with its vectors. A chunk whose text is already stored keeps the vector that it has.

    An account that has another embedder's vectors is refused, unless it is `switching` to this one.
    """
    with read() as tables:
        account = tables.account()
        known = vectors.of(batch.entries, tables) if account and account.embedder else {}
    try:
        fingerprint = embedder.fingerprint()
    except KnowledgeUnavailableError:
        if _texts_to_embed(batch, known):
            raise
        return batch  # revoking a permission must work while the embedder is down
    if account and account.embedder and not same_embedder(account.embedder, fingerprint, strictly=switching):
        known = {}
        with read() as tables:
            if not switching and tables.has_vectors():
                raise embedder_mismatch()
    texts = _texts_to_embed(batch, known)
    known.update(zip(texts, embedder.documents(list(texts.values())), strict=True))
    return Batch([entry._replace(vector=known.get(entry.chunk_id)) for entry in batch.entries], fingerprint)


def _texts_to_embed(batch: Batch, known: Mapping[str, Vector]) -> dict[str, str]:
    bodies = {entry.chunk_id: entry.body for entry in batch.entries if entry.chunk_id not in known}
    texts = {chunk_id: orjson.loads(verified(body))["text"] for chunk_id, body in bodies.items()}
    return {chunk_id: text for chunk_id, text in texts.items() if text.strip()}  # hosted models refuse blank text


def stored_chunks(read: Read, language: str, before: int) -> Iterator[KnowledgeChunk]:
    """The chunks of a language with serials below `before`, read a few at a time."""
    after = -1
    while True:
        with read() as tables:
            chunks = tables.next_chunks(language, after, before)
        if not chunks:
            return
        yield from chunks.values()
        after = max(chunks)


@contextmanager
def spooled(batches: Iterator[Batch]) -> Iterator[Iterator[Batch]]:
    """Exhaust `batches`, then give them again. All but the last wait in an unnamed temporary file."""
    with tempfile.SpooledTemporaryFile(max_size=1) as file:
        last, count = next(batches, Batch([])), 0
        for batch in batches:
            _spill(last, file)
            last, count = batch, count + 1
        file.seek(0)
        yield chain((_load_spilled(file) for _ in range(count)), [last])


def _spill(batch: Batch, file: IO[bytes]) -> None:
    try:
        pickle.dump((list(zip(*batch.entries, strict=True)), batch.fingerprint), file)  # columns pickle far faster
        file.flush()
    except OSError as error:
        raise StoreUnavailableError(
            f"A large write waits in a temporary file, which failed ({error.strerror}). "
            "Point TMPDIR at a folder with space, or write fewer chunks at once."
        ) from None


def _load_spilled(file: IO[bytes]) -> Batch:
    columns, fingerprint = pickle.load(file)
    return Batch(list(map(Entry, *columns)), fingerprint)


class IndexWriter:
    """Changes one account's chunks and index within one transaction. Call `finish` before it commits."""

    def __init__(self, tables: Tables, vectors: VectorTable) -> None:
        self.tables = tables
        self._vectors = vectors
        account = tables.account()
        self.next_serial = account.next_serial if account else 0
        self._embedder = account.embedder if account else None
        self._known = KnownVectors(vectors) if self._embedder else None
        self._segments: list[Segment] | None = None
        self._indexed_from = 0
        self._changed = False
        self.removed = 0

    def put(self, batch: Batch, new_parts: Mapping[str, str | None] = MappingProxyType({})) -> list[int]:
        """Write what differs from the stored chunks. Returns the serials that the batch's ids had before.

        A source keeps its part. One that has none gets that in `new_parts`.
        """
        if batch.fingerprint is not None:
            self._set_embedder(batch.fingerprint)
        stored = self.tables.stored([entry.chunk_id for entry in batch.entries])
        changed = [entry for entry in batch.entries if not self._is_current(stored.get(entry.chunk_id), entry)]
        entries = self._with_stored_vectors(changed)
        parts = self.tables.parts(sorted({entry.source_id for entry in entries}))
        self.remove([stored[entry.chunk_id].serial for entry in entries if entry.chunk_id in stored])
        if entries:
            self._insert(entries, {source_id: part or new_parts.get(source_id) for source_id, part in parts.items()})
            self._compact()
        return [old.serial for old in stored.values()]

    def refresh(self, batch: Batch) -> None:
        """Put a batch that was made from stored chunks, except those that have since been changed or deleted."""
        stored = self.tables.stored([entry.chunk_id for entry in batch.entries])
        digests = {old.digest for old in stored.values()}
        self.put(batch._replace(entries=[entry for entry in batch.entries if entry.digest in digests]))

    def remove(self, serials: Sequence[int]) -> None:
        self.tables.delete_chunks(serials)
        segments = self._index()
        firsts = [segment.first_serial for segment in segments]
        by_segment = defaultdict(list)
        for serial in serials:
            if serial >= self._indexed_from:
                by_segment[bisect_right(firsts, serial) - 1].append(serial)
        if -1 in by_segment:
            raise damaged()
        for place, dead in by_segment.items():
            segment = segments[place]
            listed = load_header(self.tables, segment).serials
            offsets = listed.searchsorted(dead)
            if (listed.take(offsets, mode="clip") != dead).any():
                raise damaged()
            segment.live[offsets] = False
            save_live(self.tables, segment)
        self.removed += len(serials)

    def drop_index(self, fingerprint: bytes | None) -> None:
        """Start afresh, after which every chunk must be put again. Another embedder's vectors are dropped too."""
        delete_index(self.tables)
        self._segments, self._indexed_from, self._changed = [], self.next_serial, True
        if fingerprint and self._embedder and not same_embedder(self._embedder, fingerprint, strictly=True):
            self.tables.forget_vectors()
            self._embedder = fingerprint

    def finish(self) -> None:
        if self._changed or self.removed:
            self._compact()
            if self._index():
                self.tables.save_account(self.next_serial, self._embedder)
            else:
                self.tables.erase()
            self.tables.cache.forget(self.tables.account_id, unless={segment.id for segment in self._index()})

    def _index(self) -> list[Segment]:
        if self._segments is None:
            self._segments = load_segments(self.tables)
        return self._segments

    def _set_embedder(self, fingerprint: bytes) -> None:
        if self._embedder is None or not same_embedder(self._embedder, fingerprint):
            if self._embedder is not None and self.tables.has_vectors():
                raise embedder_mismatch()
            self._embedder = fingerprint
            self.tables.save_account(self.next_serial, fingerprint)

    def _is_current(self, old: StoredChunk | None, entry: Entry) -> bool:
        if old is None or old.serial < self._indexed_from:
            return False
        same = old.digest == entry.digest and old.analysis == entry.group.analysis
        return same and (old.embedded or entry.vector is None)

    def _with_stored_vectors(self, entries: list[Entry]) -> list[Entry]:
        """A process without an embedder can change a chunk's permissions, and the chunk keeps its vector."""
        found = self._known.of([entry for entry in entries if entry.vector is None], self.tables) if self._known else {}
        return [entry._replace(vector=found[entry.chunk_id]) if entry.chunk_id in found else entry for entry in entries]

    def _insert(self, entries: list[Entry], parts: Mapping[str, str | None]) -> None:
        numbered = list(enumerate(entries, start=self.next_serial))
        self.tables.insert_chunks((*_row(serial, entry), parts[entry.source_id]) for serial, entry in numbered)
        if rows := [VectorRow(serial, e.group.access, e.vector) for serial, e in numbered if e.vector is not None]:
            self._vectors.insert(self.tables, rows)
        postings = Postings.invert([entry.terms for entry in entries])
        first_terms, terms, blocks = postings.to_blocks()
        header = Header.of(
            first_terms,
            terms,
            np.arange(self.next_serial, self.next_serial + len(entries)),
            np.array([entry.length for entry in entries], np.uint32),
            np.array([entry.vector is not None for entry in entries]),
            (entry.group for entry in entries),
        )
        self._index().append(insert_segment(self.tables, header, blocks, len(postings.keys)))
        self.next_serial += len(entries)
        self._changed = True

    def _compact(self) -> None:
        segments = self._index()
        while run := next_merge(segments):
            merged = self._merge([segment for segment in segments[run] if segment.live.any()])
            for segment in segments[run]:
                delete_segment(self.tables, segment)
            segments[run] = merged

    def _merge(self, segments: list[Segment]) -> list[Segment]:
        """One segment with the live chunks of all, or none if there are none."""
        if not segments:
            return []
        headers = [(load_header(self.tables, segment), segment.live) for segment in segments]
        postings = Postings.merge((Postings.from_blocks(all_blocks(self.tables, each)), each.live) for each in segments)
        first_terms, terms, blocks = postings.to_blocks()
        return [insert_segment(self.tables, Header.merge(first_terms, terms, headers), blocks, len(postings.keys))]


def _row(serial: int, entry: Entry) -> Row:
    chunk_id, source_id, (_, language, analysis), digest, text_digest, body, _, _, vector = entry
    return serial, chunk_id, source_id, language, analysis, int(vector is not None), digest, text_digest, body
