"""The one outlet for what tidegate says about its own work. Logs, observers and report counts all hang on it.

Nothing that passes through holds content: only counts, codes and the names of types.
"""

import logging
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, NamedTuple, get_args

Part = Literal["tool_output", "knowledge", "steering", "evals"]

_LOGGERS = {part: logging.getLogger(f"tidegate.{part}") for part in get_args(Part)}


class Event(NamedTuple):
    """Something that a part of tidegate did, such as a cut or a search."""

    part: Part
    name: str
    values: Mapping[str, Any]


Listener = Callable[[Event], object]


def emit(event: Event, listeners: Iterable[Listener] = (), *, level: int | None = None) -> None:
    """Give `event` to each listener, and log it if it has a `level`. A listener's error is logged and ignored."""
    logger = _LOGGERS[event.part]
    if level is not None and logger.isEnabledFor(level):
        logger.log(level, "%s: %s", event.name, " ".join(f"{key}={value}" for key, value in event.values.items()))
    for listener in listeners:
        try:
            listener(event)
        except Exception as error:
            warn(event.part, "The %s observer raised %s, which was ignored.", event.part, type(error).__name__)


def is_heard(part: Part, level: int) -> bool:
    """Whether an event without listeners would reach anyone, so that a hot path can skip making it."""
    return _LOGGERS[part].isEnabledFor(level)


def warn(part: Part, message: str, *arguments: object, level: int = logging.WARNING) -> None:
    """Log a problem that is not raised, on the logger `tidegate.<part>`."""
    _LOGGERS[part].log(level, message, *arguments, stacklevel=2)
