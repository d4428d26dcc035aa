"""Reports what tidegate does through OpenTelemetry. It needs the `otel` extra, which only `instrument` imports."""

from tidegate.otel._setup import instrument, uninstrument

__all__ = ["instrument", "uninstrument"]
