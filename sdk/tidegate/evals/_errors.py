"""The errors of evals, and the checks on arguments."""

import math
import threading
import traceback
from typing import TypeGuard

from tidegate import ConfigurationError, TidegateError
from tidegate.reports._format import MAX_NAME_BYTES


class ScenarioFileError(TidegateError, ValueError):
    """A scenario file cannot be read. The message names the cause and the line, and quotes nothing."""

    line: int | None = None
    """The line at fault, counted from 1, or None if the problem is with the whole file."""


class UnreadableError(Exception):
    """A cause and its line. It becomes a `ScenarioFileError` outside the `except`, so that no content is chained."""


class SamplesDroppedError(TidegateError):
    """More samples were waiting than `max_pending` allows, so some are in no report."""

    count: int = 0
    """How many were dropped since the last flush that raised this."""


def describe_error(error: BaseException) -> str:
    """An exception's type and where it was raised, for a log. Its message is left out, since it may hold content."""
    frames = list(traceback.walk_tb(error.__traceback__))
    place = f" at {frames[-1][0].f_code.co_filename}:{frames[-1][1]}" if frames else ""
    return type(error).__name__ + place


def is_name(value: object) -> TypeGuard[str]:
    """Whether a report can hold `value` as an id, a name or a revision."""
    if not isinstance(value, str) or not value.strip():
        return False
    try:
        return len(value.encode()) <= MAX_NAME_BYTES
    except UnicodeEncodeError:
        return False


def checked_name(value: object, what: str) -> str:
    """Return `value` if a report can hold it, else raise `ConfigurationError` about `what`."""
    if not is_name(value):
        raise ConfigurationError(f"{what} must be text of 1 to {MAX_NAME_BYTES} bytes that is not blank.")
    return value


def truncate_name(name: str, max_bytes: int = MAX_NAME_BYTES) -> str:
    """As much of a configured name as fits in `max_bytes` bytes."""
    return name.encode(errors="replace")[:max_bytes].decode(errors="ignore")


def checked_count(value: object, what: str) -> int:
    """Return `value` if it is a whole number from 1, else raise `ConfigurationError` about `what`."""
    if isinstance(value, bool) or not isinstance(value, int) or value < 1:
        raise ConfigurationError(f"{what} must be a whole number, 1 or more.")
    return value


def checked_limit(value: object, what: str, *, at_most: float = math.inf) -> float:
    """Return `value` if it is a finite number from 0 to `at_most`, else raise `ConfigurationError` about `what`."""
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= at_most or math.isinf(value):
        bounds = "0 or more" if math.isinf(at_most) else f"from 0 to {at_most:g}"
        raise ConfigurationError(f"{what} must be a finite number, {bounds}.")
    return value


def checked_timeout(value: float | None, what: str) -> float | None:
    """Return `value` if it is None or seconds above 0, else raise `ConfigurationError` about `what`."""
    if value is not None and checked_limit(value, what, at_most=threading.TIMEOUT_MAX) == 0:
        raise ConfigurationError(f"{what}=0 would leave no time at all. Pass None for no limit.")
    return value
