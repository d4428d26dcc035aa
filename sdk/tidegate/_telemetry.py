"""The one outlet for what tidegate says of its own work. Logs, observers, report counts and OpenTelemetry hang on it.

Nothing that passes through holds content: only counts, codes, ids and the names of types.
"""

import logging
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, NamedTuple, Protocol, get_args

Part = Literal["tool_output", "knowledge", "steering", "evals", "otel"]
LogLevel = Literal["DEBUG", "INFO", "WARNING", "ERROR"]

_LOGGERS = {part: logging.getLogger(f"tidegate.{part}") for part in get_args(Part)}
_LEVELS = logging.getLevelNamesMapping()


class SpanRef(NamedTuple):
    """The span of a request, for what is said about that request later and on another thread."""

    trace_id: int
    span_id: int
    flags: int


class Event(NamedTuple):
    """Something that a part of tidegate did, such as a cut or a search."""

    part: Part
    name: str
    values: Mapping[str, Any]
    account: str | None = None
    """Whose request it was. It is never logged."""
    span: SpanRef | None = None
    """The request's span, if the event is not emitted inside it."""
    details: Mapping[str, Any] = {}
    """What only the exporter needs, where `values` must be a report's counts."""


Listener = Callable[[Event], object]


class Exporter(Protocol):
    """Hears every event of the process. Its methods must not raise."""

    wants_accounts: bool

    def export(self, event: Event) -> None: ...

    def current_span(self) -> SpanRef | None: ...


_exporter: Exporter | None = None


def set_exporter(exporter: Exporter | None) -> None:
    global _exporter
    _exporter = exporter


def is_exporting() -> bool:
    return _exporter is not None


def current_span() -> SpanRef | None:
    """The span that is open in this context, or None if there is none or OpenTelemetry is not turned on."""
    return None if (exporter := _exporter) is None else exporter.current_span()


def wants_accounts() -> bool:
    """Whether `Event.account` is exported, for a part that would have to look the caller up."""
    return (exporter := _exporter) is not None and exporter.wants_accounts


def emit(event: Event, listeners: Iterable[Listener] = (), *, level: LogLevel | None = None) -> None:
    """Export `event`, log it if it has a `level`, and give it to each listener, whose error is logged and ignored."""
    if level is not None and _LOGGERS[event.part].isEnabledFor(_LEVELS[level]):
        values = " ".join(f"{key}={value}" for key, value in event.values.items())
        _LOGGERS[event.part].log(_LEVELS[level], "%s: %s", event.name, values)
    if (exporter := _exporter) is not None:
        exporter.export(event)
    for listener in listeners:
        try:
            listener(event)
        except Exception as error:
            warn(event.part, "The %s observer raised %s, which was ignored.", event.part, type(error).__name__)


def is_heard(part: Part, level: LogLevel) -> bool:
    """Whether an event without listeners would reach anyone, so that a hot path can skip making it."""
    return _exporter is not None or _LOGGERS[part].isEnabledFor(_LEVELS[level])


def warn(part: Part, message: str, *arguments: object, level: LogLevel = "WARNING") -> None:
    """Log a problem that is not raised, on the logger `tidegate.<part>`."""
    _LOGGERS[part].log(_LEVELS[level], message, *arguments, stacklevel=2)


def sum_known(counts: Iterable[int | None]) -> int | None:
    """The sum of the counts that were reported. A total that nobody reported is unknown, not zero."""
    known = [count for count in counts if count is not None]
    return sum(known) if known else None
