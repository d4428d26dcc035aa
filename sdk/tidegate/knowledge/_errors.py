"""How a search fails, and how to describe a failure without quoting content.

Each kind of error has a JSON form, so that a provider behind a network can pass it on.
"""

import traceback
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from tidegate._errors import (
    ConfigurationError,
    PrincipalError,
    StoreBusyError,
    StoreDamagedError,
    StoreError,
    StoreUnavailableError,
    TidegateError,
)
from tidegate._imports import keep_stored_path

_Error = TypeVar("_Error", bound=TidegateError)
_CONTENT_FREE = "_content_free_message"


class KnowledgeError(TidegateError):
    """A search or a sync failed. Raise a subclass, and keep queries and documents out of its message.

    Each kind has a JSON form, so that a provider behind a network can pass it on.

    Args:
        message: What went wrong. Each kind has a default.

    Example:
        >>> KnowledgeUnavailableError(source_id="wiki").to_dict()
        {'kind': 'unavailable', 'source_id': 'wiki'}
        >>> KnowledgeError.from_dict({"kind": "timeout"})
        KnowledgeTimeoutError('The knowledge source did not answer in time.')
    """

    kind: ClassVar[str] = "other"
    """`unavailable`, `unauthorized`, `timeout`, `malformed` or `other`."""
    _default_message: ClassVar[str] = "The search failed."

    def __init__(self, message: str | None = None) -> None:
        super().__init__(message or self._default_message)

    def to_dict(self) -> dict[str, str]:
        """Return the JSON form: `kind`, with `source_id` for `unavailable` and `code` for `other`, but no message."""
        return {"kind": self.kind, "code": "unspecified"} if self.kind == "other" else {"kind": self.kind}

    @staticmethod
    def from_dict(data: Mapping[str, Any]) -> "KnowledgeError":
        """Read what `to_dict` gave.

        A kind from a later release becomes `other`, with that kind as its code. Data that cannot be read becomes
        `malformed`.
        """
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
    """A source cannot be reached.

    Args:
        message: What went wrong, without any query or document.
        source_id: What failed. tidegate gives `store`, `embedder`, `authorizer`, `reranker` or a provider's class name.
    """

    kind = "unavailable"

    def __init__(self, message: str | None = None, *, source_id: str = "unspecified") -> None:
        super().__init__(message or f"The knowledge source {source_id!r} is unavailable.")
        self.source_id = source_id

    def to_dict(self) -> dict[str, str]:
        return {"kind": self.kind, "source_id": self.source_id}


class KnowledgeUnauthorizedError(KnowledgeError, PrincipalError):
    """There is no caller, or the caller may not make this request. It is also a `PrincipalError`."""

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
    """Any other failure, named by a fixed `code`. These are tidegate's own:

    | `code` | Cause |
    |---|---|
    | `embedder_mismatch` | The account's vectors came from another embedder than the store's. |
    | `mass_removal` | A sync would remove more than half of the sources. |
    | `part_conflict` | A sync of another part took one of the sources meanwhile. Sync again. |
    | `newer_format` | A newer release wrote to this account of a vector store, so it cannot be synced. |
    | `incomplete_deletion` | A vector store ignores filters or deletions, so chunks may remain. |

    Args:
        message: What went wrong, without any query or document.
        code: A name for the failure that programs can test.
    """

    def __init__(self, message: str | None = None, *, code: str = "unspecified") -> None:
        super().__init__(message or f"The search failed with code {code!r}.")
        self.code = code

    def to_dict(self) -> dict[str, str]:
        return {"kind": self.kind, "code": self.code}


def content_free(error: _Error) -> _Error:
    """Flag an error whose message tidegate wrote, so that `describe` may quote it.

    The class cannot tell: providers raise the same classes, with messages that may hold a query or a document. The flag
    is a copy of the message, so that text which is added later is not quoted.
    """
    setattr(error, _CONTENT_FREE, str(error))
    return error


def describe(error: BaseException) -> str:
    """The message of a `content_free` error; of any other, only its type and where it was raised."""
    if message := vars(error).get(_CONTENT_FREE):
        return str(message)
    frames = list(traceback.walk_tb(error.__traceback__))
    if not frames:
        return type(error).__name__
    frame, line = frames[-1]
    return f"{type(error).__name__} at {Path(frame.f_code.co_filename).name}:{line}."


# A provider fails with a `KnowledgeError` and a store with a `StoreError`, so a store's failed search is both.


class SearchBusyError(KnowledgeTimeoutError, StoreBusyError):
    """No connection or lock came free in time."""


class SearchUnavailableError(KnowledgeUnavailableError, StoreUnavailableError):
    """The database cannot be reached."""


class SearchDamagedError(KnowledgeUnavailableError, StoreDamagedError):
    """What is stored cannot be read."""


class SearchStoreError(KnowledgeUnavailableError, StoreError):
    """The database refused the search."""


def as_search_error(error: StoreError) -> KnowledgeError:
    if isinstance(error, StoreBusyError):
        return content_free(SearchBusyError(str(error)))
    if isinstance(error, StoreUnavailableError):
        return content_free(SearchUnavailableError(str(error), source_id="store"))
    kind = SearchDamagedError if isinstance(error, StoreDamagedError) else SearchStoreError
    return content_free(kind(str(error), source_id="store"))


class EmbedderMismatchError(KnowledgeOtherError, ConfigurationError):
    """The account's vectors came from another embedder."""


def embedder_mismatch() -> EmbedderMismatchError:
    message = (
        "This account's vectors came from a different embedder. Open the store with that one, "
        "or call reindex(account_id) to embed the account again with this one."
    )
    return content_free(EmbedderMismatchError(message, code="embedder_mismatch"))


keep_stored_path("tidegate.knowledge._store._embedding", EmbedderMismatchError)
keep_stored_path(
    "tidegate.knowledge._store._failures", SearchBusyError, SearchUnavailableError, SearchDamagedError, SearchStoreError
)
