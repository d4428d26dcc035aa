"""The current run: who is calling, in which conversation, and which callbacks want to know what the adapters did.

A `runtime` is LangGraph's `Runtime` or `ToolRuntime`, or None outside a graph.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from inspect import iscoroutinefunction
from typing import Any, Literal
from uuid import UUID

from langchain_core.runnables.config import var_child_runnable_config

from tidegate import ConfigurationError, Principal, PrincipalError
from tidegate._telemetry import Event, emit, wants_accounts

PrincipalSource = Principal | Callable[[Any], Principal | None] | None
"""An adapter's `principal=`: a fixed caller, a function of the runtime, or None to read the runtime's context."""

PAGES_ITSELF = "tidegate_pages_itself"
"""Set to True in the metadata of a tool that keeps its own replies within a budget."""

STATELESS_RUN = "__tidegate_stateless"
"""Set to True in the `configurable` of a run whose thread LangGraph's server will drop without telling anyone."""

_SERVER_FIX = "principal=langchain_tidegate.server.authenticated_principal, which reads runtime.server_info.user."

Count = Literal[
    "results_cut", "bytes_cut", "history_bytes_saved", "chunks_returned", "chunks_withheld", "overlays_injected"
]


def current_runtime() -> Any:
    """LangGraph's runtime, or None outside a graph."""
    from langgraph.runtime import get_runtime  # `limit_tool` imports this module, and works without LangGraph.

    try:
        return get_runtime()
    except (RuntimeError, KeyError):
        return None


def current_config() -> Mapping[str, Any]:
    """The config of the run whose code is executing, or an empty one. `ensure_config` would copy all of it."""
    return var_child_runnable_config.get() or {}


def current_run_id() -> UUID | None:
    """The id of the run whose code is executing, or None outside any."""
    return getattr(current_config().get("callbacks"), "parent_run_id", None)


def on_server(runtime: Any) -> bool:
    """Whether this is LangGraph's server, where a client can write the run's context and metadata."""
    return getattr(runtime, "server_info", None) is not None


def is_stateless(runtime: Any) -> bool:
    """Whether nothing should be stored for this run's thread, because nothing would erase it."""
    return on_server(runtime) and bool(current_config().get("configurable", {}).get(STATELESS_RUN))


def find_thread_id(runtime: Any) -> str | None:
    """The conversation's id as text (LangGraph also allows ints and UUIDs), or None."""
    thread_id = getattr(getattr(runtime, "execution_info", None), "thread_id", None)
    return None if thread_id is None else str(thread_id)


def checked_source(source: PrincipalSource) -> PrincipalSource:
    """Refuse a bad `principal=` when the adapter is built, not in the middle of a run."""
    given: object = source
    if isinstance(given, type) and issubclass(given, Principal):
        raise ConfigurationError(
            "principal= takes an instance, Principal(account_id=...), not the class. Leave it out to use the context."
        )
    if iscoroutinefunction(source):
        raise ConfigurationError(
            "principal= takes a plain function, not an async one. Look the caller up before the run."
        )
    if source is None or isinstance(source, Principal) or callable(source):
        return source
    raise ConfigurationError(
        f"principal= takes a Principal or a function of the runtime, not a {type(source).__name__}."
    )


def find_principal(source: PrincipalSource, runtime: Any) -> Principal | None:
    """The caller, or None when the run has none."""
    if isinstance(source, Principal):
        return source
    found = _from_context(runtime) if source is None else source(runtime)
    if found is None or isinstance(found, Principal):
        return found
    raise PrincipalError(f"The principal is a {type(found).__name__}. Build a tidegate.Principal in server code.")


def require_principal(source: PrincipalSource, runtime: Any, adapter: str) -> Principal:
    """The caller, for an adapter that must not run without one."""
    principal = find_principal(source, runtime)
    if principal is None:
        fix = _how_to_name_the_caller(source, runtime, adapter)
        raise PrincipalError(f"{adapter} needs to know who is calling, and this run has no principal. {fix}")
    return principal


def account_to_export(source: PrincipalSource = None, runtime: Any = None) -> str | None:
    """The caller's account if telemetry asks for it, by default in the current run. It never fails a run."""
    if wants_accounts():
        with suppress(Exception):
            principal = find_principal(source, runtime or current_runtime())
            return None if principal is None else principal.account_id
    return None


def _how_to_name_the_caller(source: PrincipalSource, runtime: Any, adapter: str) -> str:
    if source is not None:
        return "Its principal= function returned None."
    if runtime is None:
        return f"Outside a graph there is no context to read, so give {adapter} a principal=."
    if on_server(runtime):
        return f"On LangGraph's server, give {adapter} {_SERVER_FIX}"
    fix = f"Pass context=Principal(account_id=...) on every invoke, resumes included, or give {adapter} a principal=."
    context = getattr(runtime, "context", None)
    if context is None:
        return fix
    return (
        f"{fix} The context is a {type(context).__name__}: to keep it, put a Principal in it under the name principal."
    )


def _from_context(runtime: Any) -> object:
    context = getattr(runtime, "context", None)
    if isinstance(context, Principal):
        found: object = context
    else:
        found = context.get("principal") if isinstance(context, Mapping) else getattr(context, "principal", None)
    if found is not None and on_server(runtime):
        raise PrincipalError(
            f"On LangGraph's server a client can send the context, so a principal in it is refused. Pass {_SERVER_FIX}"
        )
    return found


class CountListener(ABC):
    """A callback handler that totals what the other adapters did. A stream event would also reach the client."""

    @abstractmethod
    def add_counts(self, run_id: UUID, counts: Mapping[Count, int]) -> None:
        """Add to the totals of the root run that `run_id` belongs to.

        tidegate's other adapters call this, so you need not.
        """


def report_counts(event: Event, callbacks: object = None) -> None:
    """Emit an event whose values are `Count`s, to the listeners in a callback manager (by default the run's own)."""
    manager = callbacks or current_config().get("callbacks")
    # A run's own manager knows its id, and has no parent when the run is the root.
    run_id = getattr(manager, "run_id", None) or getattr(manager, "parent_run_id", None)
    handlers = getattr(manager, "handlers", ()) if run_id else ()
    # A handler that is both bound to a runnable and passed to the call is listed twice.
    listeners = {id(each): partial(_add_counts, each, run_id) for each in handlers if isinstance(each, CountListener)}
    emit(event, listeners.values())


def _add_counts(listener: CountListener, run_id: Any, event: Any) -> None:
    listener.add_counts(run_id, event.values)
