"""Reports on a LangChain agent's runs."""

from langchain_tidegate.reports._callback import EvalReportCallback

__all__ = ["EvalReportCallback"]
