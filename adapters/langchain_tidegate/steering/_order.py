"""Finds middleware that would copy overlays into the state, before it has the chance."""

from collections.abc import Callable, Iterator
from typing import Any

from tidegate import ConfigurationError

# These save the request's messages to the agent's files before they hand the request on.
_SAVERS = {
    "deepagents.middleware.filesystem": "FilesystemMiddleware",
    "deepagents.middleware.summarization": "_DeepAgentsSummarizationMiddleware",
}


def check_order(handler: Callable[..., Any]) -> None:
    """Refuse to run outside middleware that is known to save what it is given."""
    for middleware in _middleware_behind(_captured(handler, "inner")):
        if _saves_requests(type(middleware)):
            raise ConfigurationError(
                f"{middleware.name} saves parts of the request in the agent's state and files, where clients would "
                "find the overlays. List SteeringMiddleware after it."
            )


def _saves_requests(kind: type) -> bool:
    return any(_SAVERS.get(base.__module__) == base.__name__ for base in kind.__mro__)


def _middleware_behind(hook: object) -> Iterator[Any]:
    # LangChain shows a middleware nothing of its neighbours, so this reads the closures that chain their hooks.
    # If those change shape it finds nothing, and the guard on the request is what remains.
    seen = set()
    while hook is not None and id(hook) not in seen:
        seen.add(id(hook))
        method: Any = getattr(_captured(hook, "outer") or hook, "__wrapped__", None)
        if hasattr(method, "__self__"):
            yield method.__self__
        hook = _captured(hook, "inner")


def _captured(function: Any, name: str) -> object:
    try:
        return function.__closure__[function.__code__.co_freevars.index(name)].cell_contents
    except (AttributeError, TypeError, ValueError):  # not a closure, no such variable, or one without a value
        return None
