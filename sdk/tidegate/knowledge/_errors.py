"""How a search fails. Each kind has a JSON form, so that a provider behind a network can pass it on."""

from collections.abc import Mapping
from typing import Any, ClassVar

from tidegate._errors import PrincipalError, TidegateError


class KnowledgeError(TidegateError):
    """A search failed. Raise a subclass, and keep queries and documents out of its message."""

    kind: ClassVar[str] = "other"
    _default_message: ClassVar[str] = "The search failed."

    def __init__(self, message: str | None = None) -> None:
        super().__init__(message or self._default_message)

    def to_dict(self) -> dict[str, str]:
        """The JSON form: `kind` and the kind's own field, without the message."""
        return {"kind": self.kind, "code": "unspecified"} if self.kind == "other" else {"kind": self.kind}

    @staticmethod
    def from_dict(data: Mapping[str, Any]) -> "KnowledgeError":
        """The inverse of `to_dict`. A kind from a later release becomes `other`, with that kind as its code."""
        match data:
            case {"kind": "unavailable", "source_id": str(source_id)}:
                return KnowledgeUnavailableError(source_id=source_id)
            case {"kind": "unauthorized"}:
                return KnowledgeUnauthorizedError()
            case {"kind": "timeout"}:
                return KnowledgeTimeoutError()
            case {"kind": "other", "code": str(code)}:
                return KnowledgeOtherError(code=code)
            case {"kind": str(kind)} if kind not in ("unavailable", "malformed", "other"):
                return KnowledgeOtherError(code=kind)
            case _:
                return KnowledgeMalformedError()


class KnowledgeUnavailableError(KnowledgeError):
    """The source named by `source_id` cannot be reached."""

    kind = "unavailable"

    def __init__(self, message: str | None = None, *, source_id: str = "unspecified") -> None:
        super().__init__(message or f"The knowledge source {source_id!r} is unavailable.")
        self.source_id = source_id

    def to_dict(self) -> dict[str, str]:
        return {"kind": self.kind, "source_id": self.source_id}


class KnowledgeUnauthorizedError(KnowledgeError, PrincipalError):
    """There is no caller, or the caller may not make this request."""

    kind = "unauthorized"
    _default_message = "The caller may not make this request."


class KnowledgeTimeoutError(KnowledgeError):
    """The source did not answer in time."""

    kind = "timeout"
    _default_message = "The knowledge source did not answer in time."


class KnowledgeMalformedError(KnowledgeError):
    """A request, a cursor, a document or a provider's reply cannot be read."""

    kind = "malformed"
    _default_message = "The request or the reply cannot be read."


class KnowledgeOtherError(KnowledgeError):
    """Any other failure, named by a fixed `code`."""

    def __init__(self, message: str | None = None, *, code: str = "unspecified") -> None:
        super().__init__(message or f"The search failed with code {code!r}.")
        self.code = code

    def to_dict(self) -> dict[str, str]:
        return {"kind": self.kind, "code": self.code}
