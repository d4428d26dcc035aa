"""One account of a vector store as the target of a sync.

A vector store has no transactions, so the order of the steps stands in for one. For each batch of sources:

1. Delete the outdated chunks of sources whose access has narrowed. Those passages are now missing for everyone.
2. Change the metadata of chunks whose text is the same. No chunk is now served under access that it has lost, and the
   embedder has not been needed.
3. Embed and write new text. Old and new passages are now both found.
4. Delete the other outdated chunks.

A search can see any of these states, or part of a step. Running the sync again finishes it.
"""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import NamedTuple, Protocol

from tidegate._steps import Call, Steps
from tidegate.knowledge._access import Access
from tidegate.knowledge._documents import Document
from tidegate.knowledge._errors import KnowledgeOtherError
from tidegate.knowledge._metadata import Fields
from tidegate.knowledge._sync import HeldChunk, Parts
from tidegate.knowledge._types import KnowledgeChunk
from tidegate.knowledge._vectors.filters import all_of, any_of, holds, one_of
from tidegate.knowledge._vectors.format import NEWER, NOT_OURS, belongs_to, id_of, part_of, unflatten, without_nul
from tidegate.knowledge._vectors.listing import Lister, batches, source_of


class Writer(Lister, Protocol):
    def document_id(self, account_id: str, chunk_id: str) -> str: ...

    def put(self, chunks: Iterable[KnowledgeChunk], parts: Parts, *, embed: bool) -> Steps[None]:
        """Write the chunks. Unless `embed`, each is stored already with the same text, and keeps its vector."""

    def delete_ids(self, document_ids: Collection[str]) -> Steps[None]: ...


class _Stored(NamedTuple):
    """What a sync remembers of a document."""

    held: HeldChunk
    text_digest: bytes = b""
    access: Access | None = None


@dataclass
class _Changes:
    """Document ids for deleting, and chunk ids for writing."""

    delete_first: set[str] = field(default_factory=set)
    relabel: set[str] = field(default_factory=set)
    embed: set[str] = field(default_factory=set)
    delete_last: set[str] = field(default_factory=set)


class VectorTarget:
    def __init__(self, store: Writer, account_id: str, defaults: Fields) -> None:
        self._store, self._account_id, self._defaults = store, account_id, defaults
        # No filter finds the documents that others wrote by their source, so `list_held` notes them.
        self._foreign: defaultdict[str, dict[str, _Stored]] = defaultdict(dict)

    def digest(self, chunk: KnowledgeChunk, as_json: bytes = b"") -> bytes:
        return _digest(chunk.model_dump_json(exclude={"text"}) + without_nul(chunk.text))

    def list_held(self, keep: Callable[[Iterable[HeldChunk]], None]) -> Steps[None]:
        def keep_page(documents: Sequence[Document]) -> None:
            page = list(map(self._stored, documents))
            for document, stored in zip(documents, page, strict=True):
                if holds(NOT_OURS, document.metadata):
                    self._foreign[stored.held.source_id][id_of(document)] = stored
            keep(stored.held for stored in page)

        return self._store.each_page(belongs_to(self._account_id), keep_page)

    def read(self, source_ids: Sequence[str]) -> Steps[list[KnowledgeChunk]]:
        chunks: list[KnowledgeChunk] = []
        foreign = self._foreign_documents_of(source_ids)

        def keep(documents: Sequence[Document]) -> None:
            for document in documents:
                is_foreign = holds(NOT_OURS, document.metadata)
                if is_foreign and id_of(document) not in foreign:
                    continue
                if isinstance(chunk := unflatten(document, self._defaults), KnowledgeChunk):
                    # Others' chunk ids may repeat between sources, and would then overwrite one another.
                    chunks.append(chunk.model_copy(update={"chunk_id": id_of(document)}) if is_foreign else chunk)

        named = any_of(one_of("source_id", *source_ids), *([NOT_OURS] if foreign else []))
        yield from self._store.each_page(all_of(belongs_to(self._account_id), named), keep)
        return chunks

    def replace(self, parts: Parts, chunks: Iterable[KnowledgeChunk]) -> Steps[None]:
        stored = yield from self._documents_of(parts)
        changes = yield Call("Comparing chunks", self._changes, args=(stored, parts, chunks))
        yield from self._store.delete_ids(changes.delete_first)
        for chunk_ids, embed in ((changes.relabel, False), (changes.embed, True)):
            if chunk_ids:
                yield from self._store.put(_among(chunks, chunk_ids), parts, embed=embed)
        yield from self._store.delete_ids(changes.delete_last)

    def remove(self, source_ids: Sequence[str]) -> Steps[None]:
        yield from self._store.delete_ids((yield from self._documents_of(source_ids)))

    def _foreign_documents_of(self, source_ids: Collection[str]) -> dict[str, _Stored]:
        return {key: stored for source_id in source_ids for key, stored in self._foreign.get(source_id, {}).items()}

    def _documents_of(self, source_ids: Collection[str]) -> Steps[dict[str, _Stored]]:
        found = self._foreign_documents_of(source_ids)

        def keep(documents: Sequence[Document]) -> None:
            found.update((id_of(document), self._stored(document)) for document in documents)

        for some in batches(source_ids):
            yield from self._store.each_page(belongs_to(self._account_id, *some), keep)
        return found

    def _stored(self, document: Document) -> _Stored:
        chunk = unflatten(document, self._defaults)
        if chunk is NEWER:
            message = "A newer release of tidegate wrote to this account, so it cannot be synced. Upgrade tidegate."
            raise KnowledgeOtherError(message, code="newer_format")
        held = HeldChunk(id_of(document), source_of(document, chunk), part_of(document), b"")
        if not isinstance(chunk, KnowledgeChunk):
            return _Stored(held)
        # Only a document under our own id can be the chunk. Any other is a copy, and has to go.
        if held.chunk_id == self._store.document_id(self._account_id, chunk.chunk_id):
            held = held._replace(chunk_id=chunk.chunk_id, digest=self.digest(chunk))
        return _Stored(held, _digest(chunk.text), Access.of(chunk))

    def _changes(self, stored: Mapping[str, _Stored], parts: Parts, chunks: Iterable[KnowledgeChunk]) -> _Changes:
        changes, outdated, wanted = _Changes(), dict(stored), set()
        incoming: defaultdict[str, set[Access]] = defaultdict(set)
        for chunk in chunks:
            document_id = self._store.document_id(self._account_id, chunk.chunk_id)
            wanted.add(document_id)
            old = stored.get(document_id)
            if old and old.text_digest == _digest(without_nul(chunk.text)):
                del outdated[document_id]
                if (old.held.digest, old.held.part) == (self.digest(chunk), parts[chunk.source_id]):
                    continue
                changes.relabel.add(chunk.chunk_id)
            else:
                changes.embed.add(chunk.chunk_id)
            for source_id in (chunk.source_id, *([old.held.source_id] if old else [])):
                incoming[source_id].add(Access.of(chunk))
        for document_id, (held, _, access) in outdated.items():
            # Its text may have moved to any of the source's changed chunks.
            successors = incoming[held.source_id]
            if access is None or not successors or not all(_shows_as_much(each, access) for each in successors):
                changes.delete_first.add(document_id)
            elif document_id not in wanted:
                changes.delete_last.add(document_id)
        return changes


def _among(chunks: Iterable[KnowledgeChunk], chunk_ids: Collection[str]) -> Iterable[KnowledgeChunk]:
    """Unlike a generator expression, this does not start on `chunks` until it is read, off the event loop."""
    yield from (chunk for chunk in chunks if chunk.chunk_id in chunk_ids)


def _shows_as_much(new: Access, old: Access) -> bool:
    """Whether every caller and request that could see `old` can see `new`."""
    return (
        new.permissions <= old.permissions
        and (not new.any_permissions or frozenset() < old.any_permissions <= new.any_permissions)
        and (not new.cases or frozenset() < old.cases <= new.cases)
        and new.sensitivity <= old.sensitivity
        and new.trust >= old.trust
        and new.citable >= old.citable
        and (new.effective_from or date.min) <= (old.effective_from or date.min)
        and (new.effective_to or date.max) >= (old.effective_to or date.max)
    )


def _digest(text: str) -> bytes:
    return hashlib.blake2b(text.encode(), digest_size=16).digest()
