"""tidegate's adapters for LangChain agents. Each is imported on first use, so you pay only for those you use."""

from typing import TYPE_CHECKING

from tidegate._imports import lazy_exports

if TYPE_CHECKING:
    from langchain_tidegate.knowledge import (
        EvidenceGuardMiddleware,
        KnowledgeRetriever,
        VectorStoreProvider,
        knowledge_tool,
    )
    from langchain_tidegate.reports import EvalReportCallback
    from langchain_tidegate.steering import SteeringMiddleware
    from langchain_tidegate.tool_output import ToolOutputMiddleware
else:  # A type checker that saw __getattr__ would accept any misspelt import.
    __getattr__ = lazy_exports(
        __name__,
        knowledge=["EvidenceGuardMiddleware", "KnowledgeRetriever", "VectorStoreProvider", "knowledge_tool"],
        reports=["EvalReportCallback"],
        steering=["SteeringMiddleware"],
        tool_output=["ToolOutputMiddleware"],
    )

__all__ = [
    "EvalReportCallback",
    "EvidenceGuardMiddleware",
    "KnowledgeRetriever",
    "SteeringMiddleware",
    "ToolOutputMiddleware",
    "VectorStoreProvider",
    "knowledge_tool",
]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
