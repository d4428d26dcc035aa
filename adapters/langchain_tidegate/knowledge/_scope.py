"""Builds a request from trusted code and the run's runtime. The query is the only part that a model supplies."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Any

from langgraph.errors import GraphBubbleUp
from langgraph.runtime import get_runtime
from pydantic import ValidationError

from langchain_tidegate._runtime import PrincipalSource, checked_source, require_principal
from tidegate import ConfigurationError, Principal, PrincipalError
from tidegate.knowledge import (
    MAX_QUERY_CHARS,
    CaseRef,
    KnowledgeMalformedError,
    KnowledgeRequest,
    KnowledgeUnauthorizedError,
    SourcePolicy,
)

Day = date | str | None
AsOf = Day | Callable[[Any], Day]
Cases = Sequence[CaseRef] | Callable[[Any], Sequence[CaseRef]]
Sources = SourcePolicy | str | Callable[[Any], SourcePolicy | str]

SIGNALS = (GraphBubbleUp,)
"""LangGraph's interrupts are exceptions, and must not be taken for failures."""

_EXPECTED = {
    "as_of": "a date, 'today' or None",
    "case_refs": "a list of CaseRef",
    "source_policy": f"one of {', '.join(SourcePolicy)}",
}


class BadQueryError(KnowledgeMalformedError):
    """The query is not text, or is too long."""


@dataclass(frozen=True)
class Scope:
    """An adapter's settings for who is asking and about what. Each is a value or a function of the runtime."""

    adapter: str
    principal: PrincipalSource
    as_of: AsOf
    case_refs: Cases
    source_policy: Sources

    def __post_init__(self) -> None:
        checked_source(self.principal)
        fixed = {name: value for name in _EXPECTED if not callable(value := getattr(self, name))}
        _request(Principal(account_id="any"), "", fixed)

    def caller(self) -> Principal:
        return caller_of(self.principal, current_runtime(), self.adapter)

    def request(self, query: str, principal: Principal) -> KnowledgeRequest:
        if not isinstance(query, str) or len(query) > MAX_QUERY_CHARS:
            raise BadQueryError(f"The query must be text of at most {MAX_QUERY_CHARS:,} characters.")
        runtime = current_runtime()
        return _request(principal, query, {name: self._setting(name, runtime) for name in _EXPECTED})

    def _setting(self, name: str, runtime: Any) -> object:
        setting = getattr(self, name)
        try:
            return setting(runtime) if callable(setting) else setting
        except ValidationError:
            pass
        # LangGraph would pass a ValidationError to the model, as a fault in the model's own arguments.
        raise ConfigurationError(f"The {name}= function raised a ValidationError. It must return {_EXPECTED[name]}.")


def caller_of(source: PrincipalSource, runtime: Any, adapter: str) -> Principal:
    """The run's principal. Without one the request is `unauthorized`."""
    try:
        return require_principal(source, runtime, adapter)
    except PrincipalError as error:
        cause = str(error)
    except ValidationError:
        cause = f"The principal= function of {adapter} raised a ValidationError. It must return a valid Principal."
    raise KnowledgeUnauthorizedError(cause)


def current_runtime() -> Any:
    """LangGraph's runtime, or None outside a graph."""
    try:
        return get_runtime()
    except (RuntimeError, KeyError):
        return None


def _request(principal: Principal, query: str, settings: dict[str, Any]) -> KnowledgeRequest:
    day = settings.get("as_of")
    if day == "today":
        day = datetime.now(UTC)
    fields = {**settings, "as_of": day.date() if isinstance(day, datetime) else day}
    try:
        return KnowledgeRequest(account_id=principal.account_id, locale=principal.locale, query=query, **fields)
    except ValidationError as error:
        name = str(error.errors()[0]["loc"][0])
    raise ConfigurationError(
        f"{name}= takes {_EXPECTED.get(name, 'text')}, or a function of the runtime that gives it."
    )
