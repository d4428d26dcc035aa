"""What a reply may show, and how large it may be."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from tidegate._model import Model
from tidegate.projection._metadata import NexusMetadata
from tidegate.projection._response import Response


def _checked_path(path: str) -> str:
    if not all(part.strip() for part in path.split(".")):
        raise ValueError("a path is one or more field names joined by dots, such as user.login")
    return path


_Path = Annotated[str, AfterValidator(_checked_path)]


class Policy(Model):
    """The fields that a reply may show and the bytes that it may take. `Policy()` keeps everything."""

    include_fields: tuple[_Path, ...] = ()
    """The allowlist; empty keeps all. A dotted path such as `user.login` reaches into objects and through lists."""
    max_response_bytes: Annotated[int, Field(ge=0)] = 0
    """Ceiling on the whole encoded response, `_nexus` included. 0 is unlimited."""
    strip_metadata: bool = False
    """Leave `_nexus` out."""
    overflow: Literal["trim", "drop"] = "trim"
    """`trim` shortens `content` from the last record backwards before it drops any; `drop` keeps fewer, whole ones."""
    records_path: _Path | None = None
    """Where the records lie in a tool's wrapped reply, such as `hits.hits`. The rest of the wrapper is left out."""
    pass_errors: bool = False
    """Let a tool's own error text reach the model despite the allowlist, which cannot check it."""

    if TYPE_CHECKING:  # Type checkers would otherwise refuse a list of fields.

        def __init__(
            self,
            *,
            include_fields: Sequence[str] = ...,
            max_response_bytes: int = ...,
            strip_metadata: bool = ...,
            overflow: Literal["trim", "drop"] = ...,
            records_path: str | None = ...,
            pass_errors: bool = ...,
        ) -> None: ...

    @model_validator(mode="after")
    def _holds_an_empty_response(self) -> Self:
        if 0 < self.max_response_bytes < (least := empty_response_size(self)):
            raise ValueError(
                f"max_response_bytes is too small for an empty response: use at least {least}, or 0 for no limit"
            )
        return self


def empty_response_size(policy: Policy) -> int:
    return len(Response(records=[], nexus=None if policy.strip_metadata else NexusMetadata()).to_json())
