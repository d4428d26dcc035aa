"""Reports on a LangChain agent: from its real traffic with a callback, or from scenarios with the runner."""

from langchain_tidegate.reports._callback import EvalReportCallback
from langchain_tidegate.reports._observed_agent import ObservedAgent

__all__ = ["EvalReportCallback", "ObservedAgent"]
