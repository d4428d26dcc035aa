"""Reads the caller and the conversation from LangGraph's runtime (a `Runtime`, a `ToolRuntime` or None)."""

from collections.abc import Callable, Mapping
from typing import Any

from tidegate import ConfigurationError, Principal, PrincipalError

PrincipalSource = Principal | Callable[[Any], Principal | None] | None
"""An adapter's `principal=`: a fixed caller, a function of the runtime, or None to read the runtime's context."""


def checked_source(source: PrincipalSource) -> PrincipalSource:
    """Refuse a bad `principal=` when the adapter is built, not in the middle of a run."""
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
        raise PrincipalError(
            f"{adapter} needs to know who is calling, and this run has no principal. Pass "
            f"context=Principal(account_id=...) on every invoke, resumes included, or give {adapter} a principal=."
        )
    return principal


def find_thread_id(runtime: Any) -> str | None:
    """The conversation's id as text (LangGraph also allows ints and UUIDs), or None."""
    thread_id = getattr(getattr(runtime, "execution_info", None), "thread_id", None)
    return None if thread_id is None else str(thread_id)


def _from_context(runtime: Any) -> object:
    context = getattr(runtime, "context", None)
    if isinstance(context, Principal):
        found: object = context
    else:
        found = context.get("principal") if isinstance(context, Mapping) else getattr(context, "principal", None)
    if found is not None and getattr(runtime, "server_info", None) is not None:
        raise PrincipalError(
            "On LangGraph's server a client can send the context, so a principal in it is refused. "
            "Pass principal=, a function that builds one from runtime.server_info.user."
        )
    return found
