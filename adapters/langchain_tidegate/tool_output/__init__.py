"""Keeps tool results within a budget and an allowlist. `limit_tool` needs only langchain-core."""

from typing import TYPE_CHECKING

from tidegate._imports import lazy_exports

if TYPE_CHECKING:
    from langchain_tidegate.tool_output._history import acompact_history, compact_history
    from langchain_tidegate.tool_output._limit_tool import limit_tool
    from langchain_tidegate.tool_output._middleware import ToolOutputMiddleware
else:
    __getattr__ = lazy_exports(
        __name__,
        _history=["acompact_history", "compact_history"],
        _limit_tool=["limit_tool"],
        _middleware=["ToolOutputMiddleware"],
    )

__all__ = ["ToolOutputMiddleware", "acompact_history", "compact_history", "limit_tool"]
