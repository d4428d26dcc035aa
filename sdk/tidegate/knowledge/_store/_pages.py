"""A page of results, and the cursor that leads to the next."""

import base64
import hashlib
import re

from tidegate._model import Model
from tidegate.knowledge._errors import KnowledgeMalformedError
from tidegate.knowledge._types import KnowledgeChunk
from tidegate.projection import NexusMetadata

_CURSOR = re.compile(r"[A-Za-z0-9_-]{24}")


class Page(Model):
    """What one call to `search` found."""

    chunks: list[KnowledgeChunk]
    """Best first."""
    scores: list[float]
    """One for each chunk. They can be compared within a search, not between searches."""
    nexus: NexusMetadata
    """How the chunks were found, and the cursor for more."""


def cursor_at(offset: int, search: bytes) -> str:
    """An offset and a digest. It grants nothing, so a forged one only moves the page within what its caller sees."""
    position = offset.to_bytes(4, "big")
    digest = hashlib.blake2b(position + search, digest_size=14, person=b"tidegate page 1").digest()
    return base64.urlsafe_b64encode(position + digest).decode()


def offset_of(cursor: object, search: bytes) -> int:
    """The inverse of `cursor_at`, for the same `search` only."""
    if isinstance(cursor, str) and _CURSOR.fullmatch(cursor):
        offset = int.from_bytes(base64.urlsafe_b64decode(cursor)[:4], "big")
        if cursor == cursor_at(offset, search):
            return offset
    raise KnowledgeMalformedError(
        "The cursor is damaged, or belongs to another query, caller or profile. Search again without one."
    )
