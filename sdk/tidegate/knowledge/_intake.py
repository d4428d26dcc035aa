"""Reads the documents of a sync into its spool. A refused document does not stop the reading, and a failure is kept."""

import hashlib
from collections.abc import AsyncIterable, AsyncIterator, Iterable
from dataclasses import dataclass, field

import orjson

from tidegate._steps import Call, Steps
from tidegate.knowledge._documents import (
    MAX_PROBLEMS,
    Document,
    DocumentReader,
    ParsedMetadata,
    chunk_of,
    describe_refusal,
    is_blank,
    suspect_keys_message,
)
from tidegate.knowledge._errors import KnowledgeMalformedError
from tidegate.knowledge._indexing import Progress
from tidegate.knowledge._metadata import MetadataError
from tidegate.knowledge._spool import Piece, Spool
from tidegate.knowledge._types import version_of

_DOCUMENTS_AT_ONCE = 256


@dataclass
class Intake:
    """Counts what was read and refused, while it writes the documents to the spool."""

    reader: DocumentReader
    spool: Spool
    progress: Progress
    chunks: int = 0
    refused: int = 0
    problems: list[str] = field(default_factory=list)
    """A line for each of the first few documents that were refused."""
    failure: Exception | None = None
    """An error after which any source may be incomplete, such as the loader's."""
    _number: int = 0

    def read(self, documents: Iterable[Document] | AsyncIterable[Document]) -> Steps[None]:
        try:
            if isinstance(documents, Iterable):
                yield Call("Reading", self._add_all, args=(documents,))  # one thread, which a loader may rely on
            else:
                yield from self._add_all_async(aiter(documents))
        except Exception as error:
            self.failure = error
        if self.chunks and not self.failure:
            self.reader.warn_of_missing_keys()

    def _add_all_async(self, documents: AsyncIterator[Document]) -> Steps[None]:
        batch: list[Document] = []

        async def fill() -> None:
            while len(batch) < _DOCUMENTS_AT_ONCE and (document := await anext(documents, None)) is not None:
                batch.append(document)

        is_full = True
        while is_full:
            try:
                yield Call("The iterator of documents", None, fill)
            except Exception as error:
                self.failure = error
            yield Call("Reading", self._add_all, args=(batch,))
            is_full = len(batch) == _DOCUMENTS_AT_ONCE
            batch.clear()

    def _add_all(self, documents: Iterable[Document]) -> None:
        pieces: list[Piece] = []
        try:
            for document in documents:
                self._number += 1
                if piece := self._piece(document):
                    pieces.append(piece)
                    self.chunks += 1
                if len(pieces) == _DOCUMENTS_AT_ONCE:
                    self.spool.add_pieces(pieces)
                    pieces.clear()
                    self.progress(0, self.chunks)
        finally:
            self.spool.add_pieces(pieces)
        self.progress(0, self.chunks)

    def _piece(self, document: Document) -> Piece | None:
        if is_blank(document):
            for source_id in filter(None, self.reader.source_and_path(document)):  # either may be what it is held under
                self.spool.add_blank(source_id, self.reader.claim(document))
            return None
        try:
            parsed = self.reader.read(document)
            if parsed.suspect_keys:
                raise MetadataError(suspect_keys_message(parsed.suspect_keys))
            chunk_id = parsed.fields.get("chunk_id") or document.id or _content_id(parsed, document.page_content)
            return Piece(self._number, chunk_of(parsed, chunk_id, document.page_content), parsed.path)
        except MetadataError as error:
            self._refuse(document, describe_refusal(self._number, document, error))
        return None

    def _refuse(self, document: Document, cause: str) -> None:
        self.refused += 1
        if len(self.problems) < MAX_PROBLEMS:
            self.problems.append(cause)
        source_id, path = self.reader.source_and_path(document)
        if source_id is not None:
            self.spool.add_refused(source_id, path, self.reader.claim(document))
        elif self.failure is None:
            self.failure = KnowledgeMalformedError(
                f"A refused document may be a piece of any source, so only restrictions were applied.\n{cause}"
            )


def _content_id(parsed: ParsedMetadata, text: str) -> str:
    """It leaves out the chunk's place, so that a new paragraph changes the id of no other."""
    chunk = parsed.template
    edition = orjson.dumps([chunk.source_id, version_of(chunk), chunk.effective_from])
    return hashlib.sha256(edition + text.encode(errors="surrogatepass")).hexdigest()[:24]
