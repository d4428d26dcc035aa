"""The tool with which a model pages or searches the original of a cut result."""

import asyncio
from collections.abc import Callable
from typing import Any

from langchain.tools import ToolRuntime
from langchain_core.tools import BaseTool, StructuredTool
from pydantic import BaseModel, Field

from langchain_tidegate._runtime import PAGES_ITSELF
from langchain_tidegate.tool_output._originals import Originals, logger
from tidegate import StoreError
from tidegate._steps import arun, run
from tidegate.tool_output import Rule
from tidegate.tool_output._readback_handles import READ_TOOL, Scope, unpack
from tidegate.tool_output._readback_pages import read_page, search_page

Runtime = ToolRuntime[Any, Any]

_DESCRIPTION = (
    "Read or search the full text of a tool result that was cut. Use it only with a handle from a cut result's "
    "notice, when what you need is not in the part shown. Searching is usually quicker than paging."
)
_EXPIRED = "[No output has that handle here: it is mistyped or has expired. Call the original tool again.]"
_UNAVAILABLE = "[The stored output cannot be read just now. Try again, or call the original tool again.]"


class _Arguments(BaseModel):
    # The runtime is no field here, because LangChain serialises every field, and with it the whole conversation.
    handle: str = Field(description="The handle in the notice.")
    search: str | None = Field(None, description="Literal text to find; lower case matches any case. Omit to read.")
    offset: int = Field(0, description="The character to start at, as a reply gives it. Negative counts from the end.")


def read_tool(originals: Originals, scope: Callable[[Runtime], Scope], rule: Callable[[Runtime], Rule]) -> BaseTool:
    """`scope` says who is asking, and `rule` how large the reply may be."""

    def read(handle: str, runtime: Runtime, search: str | None = None, offset: int = 0) -> str:
        try:
            packed = run(originals.loading(runtime.store, scope(runtime), handle))
        except StoreError as error:
            return _unavailable(error)
        return _reply(packed, search, offset, rule(runtime))

    async def aread(handle: str, runtime: Runtime, search: str | None = None, offset: int = 0) -> str:
        try:
            packed = await arun(originals.loading(runtime.store, scope(runtime), handle))
        except StoreError as error:
            return _unavailable(error)
        return await asyncio.to_thread(_reply, packed, search, offset, rule(runtime))

    return StructuredTool.from_function(
        read, aread, READ_TOOL, _DESCRIPTION, args_schema=_Arguments, metadata={PAGES_ITSELF: True}
    )


def is_read_tool(tool: BaseTool | None) -> bool:
    return tool is not None and tool.name == READ_TOOL and bool(tool.metadata and tool.metadata.get(PAGES_ITSELF))


def _reply(packed: bytes | None, search: str | None, offset: int, rule: Rule) -> str:
    text = None if packed is None else unpack(packed)
    if text is None:
        return _EXPIRED
    return search_page(text, search, offset, rule) if search else read_page(text, offset, rule)


def _unavailable(error: StoreError) -> str:
    logger.warning("The original of a cut tool result could not be read. %s", error)
    return _UNAVAILABLE
