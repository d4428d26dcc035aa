"""What a reply says about itself, under its `_nexus` key."""

from typing import Annotated, Any, Literal

from pydantic import Field, SerializerFunctionWrapHandler, model_serializer

from tidegate._model import Model

Profile = Literal["fast", "balanced", "deep"]


class NexusMetadata(Model):
    """How a page of records was found, and whether it is complete. Keys are written in the order of these fields."""

    stage: str = "structured"
    """How the records were found: `structured`, `lexical`, `hybrid`, `external`, or a name of your own."""
    semantic_unavailable: bool = False
    """Semantic search was wanted and could not run."""
    semantic_unavailable_reason: str | None = None
    """A fixed code, never an exception's text. Written only when `semantic_unavailable` is set."""
    result_count: Annotated[int, Field(ge=0)] = 0
    """The number of records in this page."""
    truncated: bool = False
    """Something was shortened or dropped to fit."""
    next_cursor: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]*={0,2}$")] | None = None
    """Where the next page starts, as opaque URL-safe base64. Written only when `has_more` is set."""
    has_more: bool = False
    """More records exist."""
    temporal_decay_applied: bool = False
    """Recency affected the order."""
    temporal_decay_mode: Literal["exponential", "step"] | None = None
    """How recency was weighed. Written only when `temporal_decay_applied` is set."""
    consistency_score: Annotated[float, Field(ge=0, le=1)] = 0.0
    """1 when the records are known to reflect every committed write, 0 when that is unverified."""
    profile: Profile = "fast"
    """How much effort the search was given."""

    @model_serializer(mode="wrap")
    def _without_idle_details(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        fields: dict[str, Any] = serialize(self)
        for detail, flag in (
            ("semantic_unavailable_reason", self.semantic_unavailable),
            ("next_cursor", self.has_more),
            ("temporal_decay_mode", self.temporal_decay_applied),
        ):
            if not (flag and fields.get(detail)):
                fields.pop(detail, None)
        return fields
