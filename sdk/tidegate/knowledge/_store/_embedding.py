"""Calls the user's embedder, checks what it gives, and tells one embedder from another."""

import asyncio
import hashlib
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from tidegate._errors import ConfigurationError
from tidegate.knowledge._errors import KnowledgeOtherError, KnowledgeUnavailableError
from tidegate.knowledge._store._checksums import seal, unseal

Vector = NDArray[np.float32]

MAX_DIMENSIONS = 16_000  # pgvector's limit
_TEXTS_PER_CALL = 128
# Part of the stored format. Names would not do: one class serves many models, and one model has many wrappers.
_PROBE = "On 14 March the harbour master closed the gate, refunded 250 euros and wrote a short report about the tide."
_SAME_EMBEDDER = 0.99  # hosted models and GPUs do not repeat themselves exactly
_SAME_VECTORS = 0.9999


class Embedder(Protocol):
    """Any LangChain `Embeddings` fits. Async searches use `aembed_query` if there is one."""

    def embed_documents(self, texts: list[str], /) -> Sequence[Sequence[float]]: ...

    def embed_query(self, text: str, /) -> Sequence[float]: ...


class EmbedderMismatchError(KnowledgeOtherError, ConfigurationError):
    """The account's vectors came from another embedder."""


def mismatch() -> EmbedderMismatchError:
    return EmbedderMismatchError(
        "This account's vectors came from a different embedder. Open the store with that one, "
        "or call reindex(account_id) to embed the account again with this one.",
        code="embedder_mismatch",
    )


class Embedding:
    """An embedder whose vectors have length 1 or 0, and whose failures are content-free."""

    def __init__(self, embedder: Embedder) -> None:
        if not all(callable(getattr(embedder, name, None)) for name in ("embed_documents", "embed_query")):
            raise ConfigurationError("embedder needs embed_documents and embed_query, like LangChain's Embeddings.")
        self._embedder = embedder
        self._fingerprint: bytes | None = None

    def fingerprint(self) -> bytes:
        """A digest of the embedder's class, then its vector for a fixed sentence. Costs one call, the first time."""
        if self._fingerprint is None:
            probe = _unit_vectors(lambda: self._embedder.embed_documents([_PROBE]), 1)
            name = hashlib.blake2b(type(self._embedder).__name__.encode(), digest_size=8).digest()
            self._fingerprint = seal(name, probe.astype("<f4").tobytes())
        return self._fingerprint

    def documents(self, texts: Sequence[str]) -> list[Vector]:
        vectors: list[Vector] = []
        for start in range(0, len(texts), _TEXTS_PER_CALL):
            some = list(texts[start : start + _TEXTS_PER_CALL])
            vectors.extend(self._checked(_unit_vectors(partial(self._embedder.embed_documents, some), len(some))))
        return vectors

    def query(self, text: str) -> Vector:
        return self._checked(_unit_vectors(lambda: [self._embedder.embed_query(text)], 1)).ravel()

    async def aquery(self, text: str) -> Vector:
        embed = getattr(self._embedder, "aembed_query", None)
        if embed is None:
            return await asyncio.to_thread(self.query, text)
        try:
            raw = await embed(text)
        except Exception as error:
            failure = _failed(f"failed with {type(error).__name__}")
        else:
            if self._fingerprint is None:
                await asyncio.to_thread(self.fingerprint)
            return self._checked(_unit_vectors(lambda: [raw], 1)).ravel()
        raise failure

    def _checked(self, vectors: Vector) -> Vector:
        if vectors.shape[1] != len(_probe_of(self.fingerprint())):
            raise _failed("gave vectors of different lengths")
        return vectors


def same_embedder(first: bytes, second: bytes, *, strictly: bool = False) -> bool:
    """Whether two fingerprints came from one model. Class names decide only if the sentence meant nothing to it.

    `strictly` also tells a model from a light fine-tuning of it, whose vectors can be searched together with its own.
    """
    if first == second:
        return True
    ours, theirs = _probe_of(first), _probe_of(second)
    return len(ours) == len(theirs) and float(ours @ theirs) >= (_SAME_VECTORS if strictly else _SAME_EMBEDDER)


def _probe_of(fingerprint: bytes) -> Vector:
    return np.frombuffer(unseal(fingerprint), "<f4", offset=8)


def _unit_vectors(embed: Callable[[], Any], count: int) -> Vector:
    # Raised outside the handler, so that the embedder's own error, which may quote the text, is not attached.
    try:
        vectors = np.array(embed(), np.float64)
    except Exception as error:
        problem = f"failed with {type(error).__name__}"
    else:
        if vectors.ndim == 2 and len(vectors) == count and 0 < vectors.shape[1] <= MAX_DIMENSIONS:
            lengths = np.sqrt((vectors * vectors).sum(axis=1, keepdims=True))
            if np.isfinite(lengths).all():
                return np.asarray(vectors / np.where(lengths > 0, lengths, 1), np.float32)
        problem = f"did not give one vector of 1 to {MAX_DIMENSIONS:,} finite numbers for each text"
    raise _failed(problem)


def _failed(problem: str) -> KnowledgeUnavailableError:
    message = f"The embedder {problem}. Call it directly to see why."
    return KnowledgeUnavailableError(message, source_id="embedder")
