"""Read-back in LangGraph's terms: its store as a place for originals, and the tool that reads them."""

import copy
from collections.abc import Callable
from functools import cache
from operator import attrgetter
from typing import Any, NamedTuple, cast

from langchain.tools import ToolRuntime
from langchain_core.tools import BaseTool, StructuredTool
from langgraph.store.base import BaseStore, GetOp, Op, PutOp, SearchOp
from pydantic import BaseModel, Field, ValidationError, model_validator
from pydantic_core import PydanticCustomError

from langchain_tidegate._runtime import PAGES_ITSELF
from tidegate import StoreUnavailableError
from tidegate._principal import checked_key
from tidegate._steps import Call, Steps, arun, run
from tidegate.tool_output._engine import READ_TOOL, Owner, Query

Runtime = ToolRuntime[Any, Any]

_ERASE_BATCH = 32
_MOST_LISTED = 10_000
_DESCRIPTION = (
    "Read, search or query the full text of a tool result that was cut, when what you need is not in the part shown. "
    "Use it only with a handle from a cut result's notice. Leave out, or leave empty, the arguments you do not need."
)
_LISTING = " Give no handle to list this conversation's stored outputs, such as those from before a summary."


class _Arguments(BaseModel):
    # The runtime is no field here, because LangChain serialises every field, and with it the whole conversation.
    # No field is nullable, because providers limit or refuse unions.
    handle: str = Field(description="The handle in the notice.")
    search: str = Field("", description="Literal text to find; lower case matches any case.")
    offset: int = Field(0, description="The character to start at, as a reply gives it. Negative counts from the end.")
    regex: str = Field("", description="A regular expression to find, in place of search.")
    start_line: int = Field(0, description="The line to start at, from 1. Negative counts from the end.")
    max_lines: int = Field(0, description="The most lines to show.")
    jmespath: str = Field(
        "",
        description="A JMESPath query over JSON, or over a table as an array of records: "
        "items[?phase!='Running'].name, sum([?qty>`5`].total). parse(stdout) opens either inside a string. "
        "The other arguments apply to its result.",
    )

    @model_validator(mode="before")
    @classmethod
    def _normalise(cls, given: dict[str, Any]) -> dict[str, Any]:
        """Null is an argument left out, and `regex=true` says that `search` is a pattern."""
        given = {name: value for name, value in given.items() if value is not None and name != "runtime"}
        if unknown := [name for name in given if name not in cls.model_fields]:
            # LangGraph shows the model only those errors that name an argument.
            error = PydanticCustomError("unknown", "Unknown. The arguments are {names}.", {"names": _NAMES})
            place = unknown[0].encode(errors="replace").decode()
            raise ValidationError.from_exception_data(READ_TOOL, [{"type": error, "loc": (place,), "input": None}])
        flag = given.get("regex")
        if isinstance(flag, bool) or (given.get("search") and flag in ("true", "false", "True", "False")):
            given["regex"] = given.pop("search", "") if flag in (True, "true", "True") else ""
        return given


class _ListingArguments(_Arguments):
    handle: str = Field("", description="The handle in the notice. Empty lists the handles.")


_NAMES = ", ".join(_Arguments.model_fields)


def read_tool(reply: Callable[[Runtime, str, Query], Steps[str]], *, lists: bool) -> BaseTool:
    """The tool whose answers come from `reply(runtime, handle, query)`. If it `lists`, the handle is optional."""

    def read(runtime: Runtime, handle: str = "", **query: Any) -> str:
        return run(reply(runtime, handle, Query(**query)))

    async def aread(runtime: Runtime, handle: str = "", **query: Any) -> str:
        return await arun(reply(runtime, handle, Query(**query)))

    description, schema = (_DESCRIPTION + _LISTING, _ListingArguments) if lists else (_DESCRIPTION, _Arguments)
    return StructuredTool.from_function(
        read, aread, READ_TOOL, description, args_schema=schema, metadata={PAGES_ITSELF: True}
    )


def owner_of(account_id: str | None, thread_id: object) -> Owner:
    """The owner that a user's arguments name. LangGraph allows a thread id that is not text."""
    account = None if account_id is None else checked_key(account_id, "account_id")
    return Owner.of(account, None if thread_id is None else str(thread_id))


class GraphStore(NamedTuple):
    """A LangGraph store as the engine's `KeyValueStore`."""

    store: BaseStore
    ttl_minutes: float | None = None

    @property
    def identity(self) -> BaseStore:
        return self.store

    def put(self, namespace: tuple[str, ...], key: str, value: dict[str, Any]) -> Steps[None]:
        store = self.store
        ttl = (self.ttl_minutes or (store.ttl_config or {}).get("default_ttl")) if store.supports_ttl else None
        yield from self._batch(PutOp(namespace, key, value, index=False, ttl=ttl))

    def get(self, namespace: tuple[str, ...], key: str) -> Steps[dict[str, Any] | None]:
        refresh = (self.store.ttl_config or {}).get("refresh_on_read", True)
        [item] = yield from self._batch(GetOp(namespace, key, refresh_ttl=refresh))
        return None if item is None else item.value

    def items(self, namespace: tuple[str, ...]) -> Steps[dict[str, dict[str, Any]]]:
        [found] = yield from self._batch(SearchOp(namespace, limit=_MOST_LISTED, refresh_ttl=False))
        return {item.key: item.value for item in sorted(found, key=attrgetter("created_at"))}

    def erase(self, prefix: tuple[str, ...]) -> Steps[list[str]]:
        keys: list[str] = []
        everything = GraphStore(_showing_expired(self.store))
        while items := (yield from everything._batch(SearchOp(prefix, limit=_ERASE_BATCH, refresh_ttl=False)))[0]:
            yield from self._batch(*(PutOp(item.namespace, item.key, None) for item in items))
            keys += (item.key for item in items)
        return keys

    def _batch(self, *operations: Op) -> Steps[list[Any]]:
        """A store's error is named and not chained, since it may quote what was written."""
        try:
            results: list[Any] = yield Call.method(self.store, "batch", list(operations))
            return results
        except Exception as error:
            failure = type(error)
        remedy = "Check that it is set up, open and reachable."
        if issubclass(failure, NotImplementedError):
            remedy = "An async run needs a store with async methods, such as AsyncSqliteStore."
        raise StoreUnavailableError(f"{type(self.store).__name__} raised {failure.__name__}. {remedy}")


def _showing_expired(store: BaseStore) -> BaseStore:
    """`store`, or if it hides expired items a twin on the same connections that does not.

    Changing the store's own setting would show them to other readers, and a sweep would delete items that are not ours.
    """
    if not store.ttl_config or not store.ttl_config.get("omit_expired"):
        return store
    twin: Any = copy.copy(store)
    twin.__class__ = _without_finalizer(type(store))
    twin.ttl_config = {**store.ttl_config, "omit_expired": False}
    return cast("BaseStore", twin)


@cache
def _without_finalizer(kind: type[BaseStore]) -> type[BaseStore]:
    """A store's finalizer stops its sweeper and its background task, which a twin only borrows."""
    return type(kind.__name__, (kind,), {"__slots__": (), "__del__": lambda self: None})
