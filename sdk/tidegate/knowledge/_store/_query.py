"""A search's arguments, checked and settled before anything is embedded or read."""

from datetime import UTC, date, datetime
from typing import NamedTuple, Self

import orjson

from tidegate._errors import ConfigurationError
from tidegate._principal import Principal
from tidegate.knowledge._access import Viewer
from tidegate.knowledge._errors import KnowledgeMalformedError
from tidegate.knowledge._store._decay import Decay
from tidegate.knowledge._store._pages import cursor_at, offset_of
from tidegate.knowledge._types import MAX_QUERY_CHARS, KnowledgeRequest, Profile, SourcePolicy, check_profile

FUSION_DEPTH: dict[Profile, int] = {"fast": 0, "balanced": 100, "deep": 1_000}
_DEFAULT_CHUNKS = 10


class Query(NamedTuple):
    text: str
    viewer: Viewer
    user_id: str | None
    profile: Profile
    decay: Decay | None
    size: int
    offset: int = 0

    @classmethod
    def of(
        cls, request: KnowledgeRequest, principal: Principal, profile: Profile, decay: Decay | None, cursor: str | None
    ) -> Self:
        viewer = Viewer.of(request, principal)
        check_profile(profile)
        if len(request.query) > MAX_QUERY_CHARS:  # model_copy does not validate
            raise KnowledgeMalformedError(f"The query is over {MAX_QUERY_CHARS:,} characters. Use fewer words.")
        size = request.max_chunks or _DEFAULT_CHUNKS
        query = cls(request.query, viewer, principal.user_id, profile, checked_decay(decay), size)
        return query if cursor is None else query._replace(offset=offset_of(cursor, query._identity()))

    @property
    def searches(self) -> bool:
        return self.viewer.source_policy != SourcePolicy.NO_RETRIEVAL

    @property
    def wants_vectors(self) -> bool:
        return self.searches and self.profile != "fast" and bool(self.text.strip())

    @property
    def today(self) -> date:
        return self.viewer.as_of or datetime.now(UTC).date()

    def next_cursor(self) -> str:
        return cursor_at(self.offset + self.size, self._identity())

    def _identity(self) -> bytes:
        """All that decides the order. The page size does not, so it may change from page to page."""
        decay = self.decay and (self.decay.half_life_days, self.decay.threshold_days)
        settings = orjson.dumps([self.user_id, self.profile, decay])
        return self.viewer.encode() + settings + self.text.encode(errors="surrogatepass")


def checked_decay(decay: object) -> Decay | None:
    if decay is None or isinstance(decay, Decay):
        return decay
    raise ConfigurationError("decay must be a Decay, such as Decay(half_life_days=180).")
