"""tidegate's adapters for LangChain agents. Each is imported on first use, so you pay only for those you use."""

from importlib import import_module
from typing import TYPE_CHECKING

from tidegate._imports import lazy_exports

if TYPE_CHECKING:
    from langchain_tidegate._claude import drop_stale_thinking
    from langchain_tidegate.knowledge import (
        EvidenceGuardMiddleware,
        KnowledgeRetriever,
        VectorStoreProvider,
        knowledge_tool,
    )
    from langchain_tidegate.reports import EvalReportCallback
    from langchain_tidegate.steering import SteeringMiddleware
    from langchain_tidegate.tool_output import ToolOutputMiddleware
    from tidegate import Principal
    from tidegate.projection import Policy
    from tidegate.tool_output import Rule
else:  # A type checker that saw __getattr__ would accept any misspelt import.
    _adapter_export = lazy_exports(
        __name__,
        _claude=["drop_stale_thinking"],
        knowledge=["EvidenceGuardMiddleware", "KnowledgeRetriever", "VectorStoreProvider", "knowledge_tool"],
        reports=["EvalReportCallback"],
        steering=["SteeringMiddleware"],
        tool_output=["ToolOutputMiddleware"],
    )
    _SDK_EXPORTS = {"Policy": "tidegate.projection", "Principal": "tidegate", "Rule": "tidegate.tool_output"}

    def __getattr__(name: str) -> object:
        return getattr(import_module(_SDK_EXPORTS[name]), name) if name in _SDK_EXPORTS else _adapter_export(name)


__all__ = [
    "EvalReportCallback",
    "EvidenceGuardMiddleware",
    "KnowledgeRetriever",
    "Policy",
    "Principal",
    "Rule",
    "SteeringMiddleware",
    "ToolOutputMiddleware",
    "VectorStoreProvider",
    "drop_stale_thinking",
    "knowledge_tool",
]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
