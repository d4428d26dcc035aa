"""Pages of any provider's results for a model to read: whole chunks, within a byte budget, with a cursor."""

import base64
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import orjson

from tidegate._errors import ConfigurationError
from tidegate._principal import Principal
from tidegate._steps import Steps
from tidegate.knowledge._access import Viewer
from tidegate.knowledge._citing import citation_id_of
from tidegate.knowledge._errors import KnowledgeMalformedError
from tidegate.knowledge._search import CheckedSearch, SearchResult
from tidegate.knowledge._types import KnowledgeChunk, KnowledgeRequest
from tidegate.projection import NexusMetadata, Policy, Response, apply, encoded_size, truncate_on_word_boundary

MAX_DEPTH = 200
MIN_REPLY_BYTES = 512
_DETAILS = ("uri", "effective_to", "effective_from", "version", "locator")


class BadCursorError(KnowledgeMalformedError):
    """The cursor is damaged, or belongs to another query or caller."""


@dataclass(frozen=True)
class Reply:
    """One page."""

    text: str
    chunks: Sequence[KnowledgeChunk]
    withheld: int


@dataclass(frozen=True)
class Pager:
    """Serves `k` chunks at a time in at most `max_bytes`. Cursors are bound to `name` too."""

    search: CheckedSearch
    name: str
    k: int
    max_bytes: int

    def __post_init__(self) -> None:
        if type(self.k) is not int or not 1 <= self.k <= MAX_DEPTH:
            raise ConfigurationError(f"k must be a whole number from 1 to {MAX_DEPTH}.")
        if type(self.max_bytes) is not int or self.max_bytes < MIN_REPLY_BYTES:
            raise ConfigurationError(f"max_bytes must be a whole number of at least {MIN_REPLY_BYTES}.")

    def page(self, request: KnowledgeRequest, principal: Principal, cursor: str | None) -> Steps[Reply]:
        """The page that `cursor` points to, or the first. Every page is a fresh search under the access rule."""
        caller = Viewer.of(request, principal).encode()
        search = orjson.dumps([self.name, request.query, request.locale, principal.user_id])
        binding = hashlib.blake2b(search + caller).digest()
        start = _offset(cursor, binding) if cursor else 0
        stop = min(start + self.k, MAX_DEPTH)
        # The extra chunk tells whether there are more.
        found = yield from self.search.find(request.model_copy(update={"max_chunks": stop + 1}), principal)
        chunks = found.chunks[start:stop]
        records = [_record(chunk) for chunk in chunks]

        def nexus(count: int, *, cut: bool) -> NexusMetadata:
            return _nexus(found, start + count, binding, result_count=count, truncated=cut or found.hit_bound)

        # A text takes at least a byte for each character, so nothing past this count can fit.
        lengths = accumulate(len(chunk.text) for chunk in chunks)
        count = min(len(records), 1 + sum(length <= self.max_bytes for length in lengths))
        while True:
            reply = Response(records=records[:count], nexus=nexus(count, cut=count < len(records))).to_json()
            if len(reply) <= self.max_bytes or count <= 1:
                break
            count -= 1
        if len(reply) > self.max_bytes and count:
            reply = self._shortened(records[0], nexus(1, cut=True))
        return Reply(reply.decode(), chunks[:count], found.withheld)

    def _shortened(self, record: dict[str, Any], nexus: NexusMetadata) -> bytes:
        """A chunk that is too large alone. Its description gives way until half of the room is left for its text."""
        room = self.max_bytes - len(Response(records=[], nexus=nexus).to_json())
        allowance = room - min(room // 2, encoded_size(record["content"]))
        heading = {**record, "content": ""}
        while encoded_size(heading) > allowance and encoded_size(heading["source"]) > max(allowance // 3, 2):
            heading["source"], _ = truncate_on_word_boundary(heading["source"], len(heading["source"].encode()) // 2)
        for key in sorted(_DETAILS, key=lambda key: encoded_size(heading.get(key)), reverse=True):
            if encoded_size(heading) > allowance:
                heading.pop(key, None)
        policy = Policy(max_response_bytes=self.max_bytes)
        return apply([{**heading, "content": record["content"]}], policy, nexus).to_json()


def _record(chunk: KnowledgeChunk) -> dict[str, Any]:
    details = {
        "locator": chunk.citation.locator,
        "version": chunk.citation.version or chunk.source_version,
        "effective_from": chunk.effective_from and chunk.effective_from.isoformat(),
        "effective_to": chunk.effective_to and chunk.effective_to.isoformat(),
        "uri": chunk.citation.uri,
    }
    return {
        "id": citation_id_of(chunk),
        "source": chunk.citation.label,
        **{key: value for key, value in details.items() if value},
        "trust": chunk.trust.value,
        "content": chunk.text,
    }


def _nexus(found: SearchResult, end: int, binding: bytes, **facts: Any) -> NexusMetadata:
    has_more = len(found.chunks) > end
    cursor = _cursor(end, binding) if has_more and end < MAX_DEPTH else None
    return found.nexus.model_copy(update={**facts, "has_more": has_more, "next_cursor": cursor})


def _cursor(offset: int, binding: bytes) -> str:
    """The digest catches mix-ups. It needs no key: a forged offset shows only what its caller may see anyway."""
    position = offset.to_bytes(2)
    return base64.urlsafe_b64encode(position + hashlib.blake2b(position + binding, digest_size=7).digest()).decode()


def _offset(cursor: str, binding: bytes) -> int:
    for offset in range(1, MAX_DEPTH):
        if cursor == _cursor(offset, binding):
            return offset
    raise BadCursorError("The cursor is damaged, or belongs to another query or caller.")
