"""Checks the chunks that are given to a store or a vector store."""

from collections.abc import Iterable, Iterator, Mapping

from pydantic import BaseModel, ValidationError

from tidegate._errors import ConfigurationError
from tidegate.knowledge._errors import KnowledgeUnauthorizedError
from tidegate.knowledge._metadata import refusal
from tidegate.knowledge._recheck import validated_again
from tidegate.knowledge._types import KnowledgeChunk


def writable(chunks: Iterable[object], account_id: str, source_id: str | None = None) -> Iterator[KnowledgeChunk]:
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
