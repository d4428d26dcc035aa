"""Chunks as LangChain documents, and a document compressor as a reranker of chunks."""

from collections.abc import Mapping, Sequence

from langchain_core.callbacks import Callbacks
from langchain_core.documents import BaseDocumentCompressor, Document
from langchain_core.runnables import ensure_config

from tidegate import ConfigurationError
from tidegate._steps import Call, Steps
from tidegate.knowledge import KnowledgeChunk, KnowledgeUnavailableError
from tidegate.knowledge._engine import Passage, Reranker, attempt, content_free, document_id_of, document_metadata_of


def as_documents(chunks: Sequence[KnowledgeChunk], accounts: Sequence[str]) -> list[Document]:
    """`accounts` are those that were searched, with the caller's own first."""
    return [
        Document(chunk.text, id=document_id_of(chunk, accounts), metadata=document_metadata_of(chunk, accounts[0]))
        for chunk in chunks
    ]


def as_reranker(compressor: BaseDocumentCompressor | None, callbacks: Callbacks = None) -> Reranker | None:
    """Without `callbacks`, the compressor gets those of the run that calls it."""
    if compressor is None:
        return None
    if not isinstance(compressor, BaseDocumentCompressor):
        raise ConfigurationError(
            f"reranker= takes a LangChain BaseDocumentCompressor, not a {type(compressor).__name__}. "
            "Wrap a document transformer in a DocumentCompressorPipeline."
        )

    def rerank(chunks: Sequence[KnowledgeChunk], query: str, accounts: Sequence[str]) -> Steps[list[Passage]]:
        documents = yield Call("Making documents", as_documents, args=(chunks, accounts))
        citation_ids = {document.id: document.metadata["citation_id"] for document in documents}
        handlers = callbacks or ensure_config().get("callbacks")
        call = Call.method(compressor, "compress_documents", documents, query, callbacks=handlers)
        reply = yield from attempt(call, "reranker")
        if not isinstance(reply, list | tuple) or not all(map(_is_document, reply)):
            message = f"{call.name} returned something other than a list of documents."
            raise content_free(KnowledgeUnavailableError(message, source_id="reranker"))
        return [_passage(document, citation_ids) for document in reply]

    return rerank


def _is_document(item: object) -> bool:
    """A document's fields can be set to anything after it is made."""
    return isinstance(item, Document) and isinstance(item.page_content, str) and isinstance(item.metadata, Mapping)


def _passage(document: Document, citation_ids: Mapping[str, str]) -> Passage:
    """Compressors copy documents, and keep the metadata, the id or neither."""
    named = document.metadata.get("citation_id")
    return Passage(named if isinstance(named, str) else citation_ids.get(str(document.id)), document.page_content)
