"""One account of a knowledge store, as the target of a sync."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from tidegate._sql.database import Database
from tidegate._steps import Call, Steps
from tidegate._text import analysis_version
from tidegate.knowledge._errors import KnowledgeError, KnowledgeOtherError
from tidegate.knowledge._store.analysis import Analyser
from tidegate.knowledge._store.tables import with_checksum
from tidegate.knowledge._store.vectors import CheckedEmbedder, VectorTable
from tidegate.knowledge._store.write import (
    Batch,
    IndexWriter,
    KnownVectors,
    Read,
    analysed,
    digest_of,
    embedded,
    spooled,
)
from tidegate.knowledge._sync import HeldChunk, Parts
from tidegate.knowledge._types import KnowledgeChunk

_ROWS_AT_ONCE = 5_000


@dataclass
class StoreTarget:
    """Implements `Target`. Each call is one transaction."""

    account_id: str
    language: str
    database: Database
    embedder: CheckedEmbedder | None
    vectors: VectorTable
    reading: Read
    writing: Callable[[], AbstractContextManager[IndexWriter]]
    scrub: Callable[[], None]
    failure: KnowledgeError | None = None
    """The embedder's. It is not called again, or each batch of restrictions would wait for it to time out."""

    def digest(self, chunk: KnowledgeChunk, as_json: bytes) -> bytes:
        return digest_of(with_checksum(as_json), self.language)

    def list_held(self, keep: Callable[[Iterable[HeldChunk]], None]) -> Steps[None]:
        yield self._reading_call(self._list, keep)

    def read(self, source_ids: Sequence[str]) -> Steps[list[KnowledgeChunk]]:
        return list((yield self._reading_call(self._read, source_ids)))

    def replace(self, parts: Parts, chunks: Iterable[KnowledgeChunk]) -> Steps[None]:
        yield self._writing_call(self._replace, parts, chunks)

    def remove(self, source_ids: Sequence[str]) -> Steps[None]:
        yield self._writing_call(self._remove, source_ids)

    @cached_property
    def _analyser(self) -> Analyser:
        """One for the whole sync, since it remembers the words that it has seen."""
        return Analyser(self.language)

    def _reading_call(self, function: Callable[..., object], *arguments: Any) -> Call:
        return Call("Reading", function, partial(self.database.offload, function), arguments)

    def _writing_call(self, function: Callable[..., None], *arguments: Any) -> Call:
        return Call("Writing", function, partial(self.database.offload_write, self.account_id, function), arguments)

    def _list(self, keep: Callable[[Iterable[HeldChunk]], None]) -> None:
        current, may_lack_vector = analysis_version(self.language), self.embedder is None
        with self.reading() as tables:
            account = tables.account()
            for first in range(0, account.next_serial if account else 0, _ROWS_AT_ONCE):
                rows = tables.listed(first, first + _ROWS_AT_ONCE)
                keep(
                    HeldChunk(
                        chunk_id, source_id, part, digest if analysis == current and (has or may_lack_vector) else b""
                    )
                    for chunk_id, source_id, part, analysis, has, digest in rows
                )

    def _read(self, source_ids: Sequence[str]) -> list[KnowledgeChunk]:
        with self.reading() as tables:
            return tables.chunks(list(tables.serials_of_sources(source_ids))) if tables.account() else []

    def _replace(self, parts: Parts, chunks: Iterable[KnowledgeChunk]) -> None:
        """If the embedder fails, sources that are held are written all the same. A later sync adds their vectors."""
        with spooled(self._batches(chunks)) as ready, self.writing() as writer:
            leftovers = set(writer.tables.serials_of_sources(list(parts)))
            if leftovers or not self.failure:
                _adopt_sources(writer, parts if leftovers else {})
                for batch in ready:
                    leftovers.difference_update(writer.put(batch, parts))
                writer.remove(sorted(leftovers))
        if writer.removed:
            self.scrub()
        if self.failure:
            raise self.failure

    def _batches(self, chunks: Iterable[KnowledgeChunk]) -> Iterator[Batch]:
        known = KnownVectors(self.vectors)
        for batch in analysed(chunks, self._analyser, self.language, for_embedding=self.embedder is not None):
            if self.embedder is not None and not self.failure:
                self.vectors.prepare()
                try:
                    batch = embedded(batch, self.embedder, known, self.reading, switching=False)
                except KnowledgeError as error:
                    self.failure = error
            yield batch

    def _remove(self, source_ids: Sequence[str]) -> None:
        with self.writing() as writer:
            writer.remove(list(writer.tables.serials_of_sources(source_ids)))
        self.scrub()


def _adopt_sources(writer: IndexWriter, parts: Parts) -> None:
    """Adopt the sources that have no part. Another sync may have taken one since the account was listed."""
    wanted = {source_id: part for source_id, part in parts.items() if part is not None}
    held = writer.tables.parts(list(wanted))
    if any(part not in (None, wanted[source_id]) for source_id, part in held.items()):
        raise KnowledgeOtherError("Another part took one of these sources meanwhile. Sync again.", code="part_conflict")
    writer.tables.adopt({source_id: wanted[source_id] for source_id, part in held.items() if part is None})
