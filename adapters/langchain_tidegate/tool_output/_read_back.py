"""Read-back in LangGraph's terms: its store as a place for originals, and the tool that pages or searches them."""

from collections.abc import Callable
from typing import Any, NamedTuple

from langchain.tools import ToolRuntime
from langchain_core.tools import BaseTool, StructuredTool
from langgraph.store.base import BaseStore, GetOp, Op, PutOp, SearchOp
from pydantic import BaseModel, Field

from langchain_tidegate._runtime import PAGES_ITSELF
from tidegate import StoreUnavailableError
from tidegate._steps import Call, Steps, arun, run
from tidegate.tool_output._engine import READ_TOOL, Query

Runtime = ToolRuntime[Any, Any]

_ERASE_BATCH = 32
_DESCRIPTION = (
    "Read or search the full text of a tool result that was cut. Use it only with a handle from a cut result's "
    "notice, when what you need is not in the part shown. Searching is usually quicker than paging."
)


class _Arguments(BaseModel):
    # The runtime is no field here, because LangChain serialises every field, and with it the whole conversation.
    handle: str = Field(description="The handle in the notice.")
    search: str | None = Field(None, description="Literal text to find; lower case matches any case. Omit to read.")
    offset: int = Field(0, description="The character to start at, as a reply gives it. Negative counts from the end.")


def read_tool(reply: Callable[[Runtime, str, Query], Steps[str]]) -> BaseTool:
    """The tool whose answers come from `reply(runtime, handle, search, offset)`."""

    def read(handle: str, runtime: Runtime, search: str | None = None, offset: int = 0) -> str:
        return run(reply(runtime, handle, Query(search, offset)))

    async def aread(handle: str, runtime: Runtime, search: str | None = None, offset: int = 0) -> str:
        return await arun(reply(runtime, handle, Query(search, offset)))

    return StructuredTool.from_function(
        read, aread, READ_TOOL, _DESCRIPTION, args_schema=_Arguments, metadata={PAGES_ITSELF: True}
    )


class GraphStore(NamedTuple):
    """A LangGraph store as the engine's `KeyValueStore`."""

    store: BaseStore
    ttl_minutes: float | None = None

    def put(self, namespace: tuple[str, ...], key: str, value: dict[str, Any]) -> Steps[None]:
        store = self.store
        ttl = (self.ttl_minutes or (store.ttl_config or {}).get("default_ttl")) if store.supports_ttl else None
        yield from self._batch(PutOp(namespace, key, value, index=False, ttl=ttl))

    def get(self, namespace: tuple[str, ...], key: str) -> Steps[dict[str, Any] | None]:
        refresh = (self.store.ttl_config or {}).get("refresh_on_read", True)
        [item] = yield from self._batch(GetOp(namespace, key, refresh_ttl=refresh))
        return None if item is None else item.value

    def erase(self, prefix: tuple[str, ...]) -> Steps[list[str]]:
        keys: list[str] = []
        while items := (yield from self._batch(SearchOp(prefix, limit=_ERASE_BATCH, refresh_ttl=False)))[0]:
            yield from self._batch(*(PutOp(item.namespace, item.key, None) for item in items))
            keys += (item.key for item in items)
        return keys

    def _batch(self, *operations: Op) -> Steps[list[Any]]:
        """A store's error is named and not chained, since it may quote what was written."""
        try:
            results: list[Any] = yield Call.method(self.store, "batch", list(operations))
            return results
        except Exception as error:
            failure = type(error).__name__
        raise StoreUnavailableError(
            f"{type(self.store).__name__} raised {failure}. Check that it is set up, open and reachable."
        )
