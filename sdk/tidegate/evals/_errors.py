"""What can go wrong around an evaluation."""

from tidegate import TidegateError


class ScenarioFileError(TidegateError, ValueError):
    """A scenario file cannot be read. The message names the cause and the line, and quotes nothing."""

    line: int | None = None
    """Where the fault is, counted from 1, or None if it is not on one line."""


class SamplesDroppedError(TidegateError):
    """More samples were waiting than `max_pending` allows, so some are in no report."""

    count: int = 0
    """How many were dropped since the last flush that raised this."""
