"""What can go wrong around an evaluation, and what may be told of it."""

import traceback

from tidegate import TidegateError


class ScenarioFileError(TidegateError, ValueError):
    """A scenario file cannot be read. The message names the cause and the line, and quotes nothing."""

    line: int | None = None
    """Where the fault is, counted from 1, or None if it is not on one line."""


class SamplesDroppedError(TidegateError):
    """More samples were waiting than `max_pending` allows, so some are in no report."""

    count: int = 0
    """How many were dropped since the last flush that raised this."""


def describe(error: BaseException) -> str:
    """An exception's type and where it was raised, which is all of it that a log may hold."""
    frames = list(traceback.walk_tb(error.__traceback__))
    place = f" at {frames[-1][0].f_code.co_filename}:{frames[-1][1]}" if frames else ""
    return type(error).__name__ + place
