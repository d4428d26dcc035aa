"""Makes an account, or a part of it, equal to the documents given."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol

from tidegate._steps import Steps
from tidegate.knowledge._types import KnowledgeChunk


class Held(NamedTuple):
    """A chunk that a target holds."""

    chunk_id: str
    source_id: str
    part: str | None
    digest: bytes
    """What `Target.digest` gave for it. Anything else, such as `b""`, has its source written again."""


class Target(Protocol):
    """One account of a store, as a sync needs it. The chunks that it is given are valid and carry the account."""

    def digest(self, chunk: KnowledgeChunk) -> bytes:
        """A fingerprint of all that would be stored for the chunk, except its part. It does no I/O."""

    def list_held(self, keep: Callable[[Iterable[Held]], None]) -> Steps[None]:
        """Pass every chunk of the account to `keep`, a page at a time and in any order. `keep` blocks."""

    def read(self, source_id: str) -> Steps[list[KnowledgeChunk]]:
        """The chunks that a source has now."""

    def replace(self, parts: Mapping[str, str | None], chunks: Iterable[KnowledgeChunk]) -> Steps[None]:
        """Make `chunks` the only chunks of the sources in `parts`, and put each source in its part.

        `chunks` come source by source and may not fit in memory. They can be iterated more than once, which blocks.
        If the embedder is down, it raises `KnowledgeUnavailableError`, but only once no chunk is served under access
        that it has lost. The sync then goes on to its other sources.
        """

    def remove(self, source_ids: Sequence[str]) -> Steps[None]:
        """Delete every chunk of these sources, of which there are at most 256."""
