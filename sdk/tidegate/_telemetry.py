"""The one outlet for what tidegate says about its own work. Logs, observers and report counts all hang on it.

Nothing that passes through holds content: only counts, codes and the names of types.
"""

import logging
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, NamedTuple, get_args

Part = Literal["tool_output", "knowledge", "steering", "evals"]
LogLevel = Literal["DEBUG", "INFO", "WARNING", "ERROR"]

_LOGGERS = {part: logging.getLogger(f"tidegate.{part}") for part in get_args(Part)}
_LEVELS = logging.getLevelNamesMapping()


class SpanRef(NamedTuple):
    """The span of a request, for what is said about that request later and on another thread."""

    trace_id: int
    span_id: int
    flags: int


def current_span() -> SpanRef | None:
    """The span that is open in this context, or None if there is none or OpenTelemetry is not turned on."""
    return None


class Event(NamedTuple):
    """Something that a part of tidegate did, such as a cut or a search."""

    part: Part
    name: str
    values: Mapping[str, Any]
    account: str | None = None
    span: SpanRef | None = None
    """The request's span, if the event is not emitted inside it."""


Listener = Callable[[Event], object]


def emit(event: Event, listeners: Iterable[Listener] = (), *, level: LogLevel | None = None) -> None:
    """Give `event` to each listener, and log it if it has a `level`. A listener's error is logged and ignored."""
    if level is not None and is_heard(event.part, level):
        values = " ".join(f"{key}={value}" for key, value in event.values.items())
        _LOGGERS[event.part].log(_LEVELS[level], "%s: %s", event.name, values)
    for listener in listeners:
        try:
            listener(event)
        except Exception as error:
            warn(event.part, "The %s observer raised %s, which was ignored.", event.part, type(error).__name__)


def is_heard(part: Part, level: LogLevel) -> bool:
    """Whether an event without listeners would reach anyone, so that a hot path can skip making it."""
    return _LOGGERS[part].isEnabledFor(_LEVELS[level])


def warn(part: Part, message: str, *arguments: object, level: LogLevel = "WARNING") -> None:
    """Log a problem that is not raised, on the logger `tidegate.<part>`."""
    _LOGGERS[part].log(_LEVELS[level], message, *arguments, stacklevel=2)
