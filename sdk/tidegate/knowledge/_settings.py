"""What trusted code puts in each request of a tool or a retriever."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

from pydantic import ValidationError

from tidegate._errors import ConfigurationError
from tidegate._principal import Principal
from tidegate.knowledge._access import (
    Viewer,
)
from tidegate.knowledge._errors import (
    KnowledgeMalformedError,
    content_free,
)
from tidegate.knowledge._inspection import day_of
from tidegate.knowledge._types import (
    MAX_QUERY_CHARS,
    CaseRef,
    KnowledgeRequest,
    SourcePolicy,
)

AsOf = date | str | None | Callable[[Any], date | str | None]
Cases = Sequence[CaseRef] | Callable[[Any], Sequence[CaseRef]]
Sources = SourcePolicy | str | Callable[[Any], SourcePolicy | str]


_EXPECTED = {
    "as_of": "a date, 'today' or None",
    "case_refs": "a list of CaseRef",
    "source_policy": f"one of {', '.join(SourcePolicy)}",
}


class BadQueryError(KnowledgeMalformedError):
    """The query is not text, or is too long."""


@dataclass(frozen=True)
class RequestSettings:
    """What trusted code puts in each request. Each setting is a value or a function of the framework's runtime."""

    as_of: AsOf
    case_refs: Cases
    source_policy: Sources

    def __post_init__(self) -> None:
        fixed = {name: value for name in _EXPECTED if not callable(value := getattr(self, name))}
        _request(Principal(account_id="any"), "", fixed)

    def request(self, query: str, principal: Principal, runtime: Any) -> KnowledgeRequest:
        """The request for `query`, which is the only part that a model supplies."""
        if not isinstance(query, str) or len(query) > MAX_QUERY_CHARS:
            raise content_free(BadQueryError(f"The query must be text of at most {MAX_QUERY_CHARS:,} characters."))
        return _request(principal, query, {name: self._value(name, runtime) for name in _EXPECTED})

    def applied_to(
        self, request: KnowledgeRequest, principal: Principal, runtime: Any, k: int, limiting: Collection[str]
    ) -> tuple[KnowledgeRequest, KnowledgeRequest]:
        """`request` with its gaps filled from `k` and these settings, and a copy with those in `limiting` imposed."""
        Viewer.of(request, principal)
        own = self.request(request.query, principal, runtime)
        defaults: dict[str, Any] = {"as_of": request.as_of or own.as_of, "max_chunks": request.max_chunks or k}
        if request.source_policy == SourcePolicy.ANY_SOURCE:
            defaults["source_policy"] = own.source_policy
        request = request.model_copy(update=defaults)
        return request, request.model_copy(update={name: getattr(own, name) for name in _EXPECTED if name in limiting})

    def _value(self, name: str, runtime: Any) -> object:
        setting = getattr(self, name)
        try:
            return setting(runtime) if callable(setting) else setting
        except ValidationError:
            message = f"The {name}= function raised a ValidationError. It must return {_EXPECTED[name]}."
        # LangGraph would pass a ValidationError to the model, as a fault in the model's own arguments.
        raise content_free(ConfigurationError(message))


def _request(principal: Principal, query: str, settings: dict[str, Any]) -> KnowledgeRequest:
    fields = {**settings, "as_of": day_of(settings.get("as_of"))}
    try:
        return KnowledgeRequest(account_id=principal.account_id, locale=principal.locale, query=query, **fields)
    except ValidationError as error:
        name = str(error.errors()[0]["loc"][0])
    message = f"{name}= takes {_EXPECTED.get(name, 'text')}, or a function of the runtime that gives it."
    raise content_free(ConfigurationError(message))
