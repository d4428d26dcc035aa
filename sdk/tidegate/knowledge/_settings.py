"""What trusted code puts in each request of a tool or a retriever."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from inspect import iscoroutinefunction
from typing import Any

from pydantic import ValidationError

from tidegate._errors import ConfigurationError
from tidegate._model import FrozenDict
from tidegate._principal import Principal
from tidegate.knowledge._access import Viewer, checked_accounts, texts_of
from tidegate.knowledge._errors import KnowledgeMalformedError, content_free
from tidegate.knowledge._types import MAX_QUERY_CHARS, CaseRef, KnowledgeRequest, SourcePolicy, first_fault

AsOf = date | str | None | Callable[[Any], date | str | None]
Cases = Sequence[CaseRef] | Callable[[Any], Sequence[CaseRef]]
Sources = SourcePolicy | str | Callable[[Any], SourcePolicy | str]
Filter = Mapping[str, object] | None | Callable[[Any], Mapping[str, object]]
Accounts = Collection[str] | Callable[[Any], Collection[str]]

_EXPECTED = {
    "as_of": "a date, 'today' or None",
    "case_refs": "a list of CaseRef",
    "source_policy": f"one of {', '.join(SourcePolicy)}",
    "where": "a mapping of metadata keys to values or lists of values",
    "shared_accounts": "a list of account ids",
}
_IN_A_REQUEST = ("as_of", "case_refs", "source_policy", "where")


class BadQueryError(KnowledgeMalformedError):
    """The query is not text, or is too long."""


@dataclass(frozen=True)
class RequestSettings:
    """What trusted code puts in each request. Each setting is a value or a function of the framework's runtime."""

    as_of: AsOf
    case_refs: Cases
    source_policy: Sources
    where: Filter = None
    shared_accounts: Accounts = ()

    def __post_init__(self) -> None:
        for name in _EXPECTED:
            if iscoroutinefunction(getattr(self, name)):
                raise ConfigurationError(f"{name}= takes a plain function, not an async one.")
        fixed = {name: value for name in _IN_A_REQUEST if not callable(value := getattr(self, name))}
        _request(Principal(account_id="any"), "", fixed)
        if not callable(self.shared_accounts):
            checked_accounts(self.shared_accounts)

    def request(self, query: str, principal: Principal, runtime: Any) -> KnowledgeRequest:
        """The request for `query`, which may come from a model."""
        if not isinstance(query, str) or len(query) > MAX_QUERY_CHARS:
            raise content_free(BadQueryError(f"The query must be text of at most {MAX_QUERY_CHARS:,} characters."))
        values = {name: self._value(name, runtime) for name in _IN_A_REQUEST}
        if values["where"] is None and self.where is not None:
            # A lookup that found nothing, or a forgotten return, must not lift the filter.
            raise content_free(ConfigurationError("The where= function returned None. For no filter, return {}."))
        return _request(principal, query, values)

    def shared_with(self, principal: Principal, runtime: Any) -> list[str]:
        """The accounts to search besides the caller's own."""
        return sorted(checked_accounts(self._value("shared_accounts", runtime)) - {principal.account_id})

    def applied_to(
        self, request: KnowledgeRequest, principal: Principal, runtime: Any, k: int, limiting: Collection[str]
    ) -> tuple[KnowledgeRequest, KnowledgeRequest]:
        """`request` with its gaps filled from `k` and these settings, and a copy with those in `limiting` imposed.

        A chunk must be visible to both. The filter of these settings always holds.
        """
        Viewer.of(request, principal)
        own = self.request(request.query, principal, runtime)
        defaults: dict[str, Any] = {"as_of": request.as_of or own.as_of, "max_chunks": request.max_chunks or k}
        if request.source_policy == SourcePolicy.ANY_SOURCE:
            defaults["source_policy"] = own.source_policy
        request = request.model_copy(update=defaults)
        imposed = {name: getattr(own, name) for name in _IN_A_REQUEST if name in limiting and name != "where"}
        narrow = request.model_copy(update={"where": narrowed(own.where, request.where)})
        return narrow, request.model_copy(update=imposed)

    def _value(self, name: str, runtime: Any) -> object:
        setting = getattr(self, name)
        try:
            return setting(runtime) if callable(setting) else setting
        except ValidationError:
            message = f"The {name}= function raised a ValidationError. It must return {_EXPECTED[name]}."
        # LangGraph would pass a ValidationError to the model, as a fault in the model's own arguments.
        raise content_free(ConfigurationError(message))


def narrowed(trusted: Mapping[str, object], asked: Mapping[str, object]) -> FrozenDict:
    """The filter to send to a provider: never wider than `trusted`, and with as much of `asked` as one filter can say.

    Results must still be checked against `asked`. Intersecting the values of a key would be wrong, since a chunk's
    list can meet the two filters with different items.
    """
    kept = {key: value for key, value in trusted.items() if key not in asked or texts_of(asked[key]) - texts_of(value)}
    return FrozenDict(sorted({**asked, **kept}.items()))


def day_of(as_of: object) -> object:
    """Convert an `as_of=` option to what a request takes: "today" and datetimes become dates."""
    day = datetime.now(UTC) if as_of == "today" else as_of
    return day.date() if isinstance(day, datetime) else day


def _request(principal: Principal, query: str, settings: dict[str, Any]) -> KnowledgeRequest:
    fields = {**settings, "as_of": day_of(settings.get("as_of"))}
    try:
        return KnowledgeRequest(account_id=principal.account_id, locale=principal.locale, query=query, **fields)
    except ValidationError as error:
        name, reason = first_fault(error)
    message = f"{name}= takes {_EXPECTED.get(name, 'text')}, or a function of the runtime that gives it."
    if name == "where":
        message += f" This one is refused: {reason}."
    raise content_free(ConfigurationError(message))
