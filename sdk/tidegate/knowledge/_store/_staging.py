"""Analyses and embeds chunks, a batch at a time, so that the write itself is short and cannot be refused."""

import hashlib
import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from itertools import chain
from typing import IO, NamedTuple

import orjson

from tidegate._errors import StoreUnavailableError
from tidegate.knowledge._access import Access
from tidegate.knowledge._errors import KnowledgeUnavailableError
from tidegate.knowledge._store._analysis import TermHasher, analysis_version
from tidegate.knowledge._store._checksums import seal, unseal
from tidegate.knowledge._store._embedding import Embedding, Vector, mismatch, same_embedder
from tidegate.knowledge._store._segments import Group
from tidegate.knowledge._store._tables import Tables
from tidegate.knowledge._store._vectors import Vectors, stored_vectors
from tidegate.knowledge._types import KnowledgeChunk

_BATCH_BYTES = 32 * 2**20
_BATCH_CHUNKS = 32_768
_BATCH_CHUNKS_WITH_VECTORS = 2_048

Read = Callable[[], AbstractContextManager[Tables]]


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
    vector: Vector | None = None


class Batch(NamedTuple):
    entries: list[Entry]
    """No two have the same id."""
    fingerprint: bytes | None = None
    """Of the embedder that made the entries' vectors."""


def analysed(chunks: Iterable[KnowledgeChunk], language: str, *, for_embedding: bool) -> Iterator[Batch]:
    """Batches of bounded size. Of two chunks with one id, the later wins."""
    hasher, analysis = TermHasher(language), analysis_version(language)
    salt = f"{language} ".encode()
    most = _BATCH_CHUNKS_WITH_VECTORS if for_embedding else _BATCH_CHUNKS
    entries: dict[str, Entry] = {}
    groups: dict[Access, Group] = {}
    size = 0
    for chunk in chunks:
        access = Access.of(chunk)
        group = groups.get(access) or groups.setdefault(access, Group(access, language, analysis))
        body, terms = seal(chunk.model_dump_json().encode()), hasher.hash_terms(chunk.text)
        digests = _digest(salt + body), _digest(chunk.text.encode())
        entries[chunk.chunk_id] = Entry(chunk.chunk_id, chunk.source_id, group, *digests, body, terms)
        size += len(body) + len(terms)
        if size >= _BATCH_BYTES or len(entries) >= most:
            yield Batch(list(entries.values()))
            entries, groups, size = {}, {}, 0
    if entries:
        yield Batch(list(entries.values()))


def embedded(batch: Batch, embedding: Embedding, vectors: Vectors, read: Read, *, switching: bool) -> Batch:
    """The batch with its vectors. A chunk whose text is already stored keeps the vector that it has.

    An account that has another embedder's vectors is refused, unless it is `switching` to this one.
    """
    with read() as tables:
        account = tables.account()
        known = stored_vectors(vectors, tables, {entry.chunk_id: entry.text_digest for entry in batch.entries})
    try:
        fingerprint = embedding.fingerprint()
    except KnowledgeUnavailableError:
        if _texts_to_embed(batch, known):
            raise
        return batch  # revoking a permission must work while the embedder is down
    if account and account.embedder and not same_embedder(account.embedder, fingerprint, strictly=switching):
        known = {}
        with read() as tables:
            if not switching and tables.has_vectors():
                raise mismatch()
    texts = _texts_to_embed(batch, known)
    known.update(zip(texts, embedding.documents(list(texts.values())), strict=True))
    return Batch([entry._replace(vector=known.get(entry.chunk_id)) for entry in batch.entries], fingerprint)


def stored_chunks(read: Read, language: str, before: int) -> Iterator[KnowledgeChunk]:
    """The chunks of a language with serials below `before`, read a few at a time."""
    after = -1
    while True:
        with read() as tables:
            chunks = tables.some_chunks(language, after, before)
        if not chunks:
            return
        yield from chunks.values()
        after = max(chunks)


@contextmanager
def gathered(batches: Iterator[Batch]) -> Iterator[Iterator[Batch]]:
    """Run `batches` to its end and replay it. All but the last wait in an unnamed temporary file."""
    with tempfile.SpooledTemporaryFile(max_size=1) as file:
        last, count = next(batches, Batch([])), 0
        for batch in batches:
            _spill(last, file)
            last, count = batch, count + 1
        file.seek(0)
        yield chain((_recall(file) for _ in range(count)), [last])


def _spill(batch: Batch, file: IO[bytes]) -> None:
    try:
        pickle.dump((list(zip(*batch.entries, strict=True)), batch.fingerprint), file)  # columns pickle far faster
        file.flush()
    except OSError as error:
        raise StoreUnavailableError(
            f"A large write waits in a temporary file, which failed ({error.strerror}). "
            "Point TMPDIR at a folder with space, or write fewer chunks at once."
        ) from None


def _recall(file: IO[bytes]) -> Batch:
    columns, fingerprint = pickle.load(file)
    return Batch(list(map(Entry, *columns)), fingerprint)


def _texts_to_embed(batch: Batch, known: Mapping[str, Vector]) -> dict[str, str]:
    bodies = {entry.chunk_id: entry.body for entry in batch.entries if entry.chunk_id not in known}
    texts = {chunk_id: orjson.loads(unseal(body))["text"] for chunk_id, body in bodies.items()}
    return {chunk_id: text for chunk_id, text in texts.items() if text.strip()}  # hosted models refuse blank text


def _digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()[:16]
