"""Tells a subagent, which runs inside a tool call, from a run that is the conversation itself."""

from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version

from langchain_core.runnables.config import var_child_runnable_config
from langgraph.runtime import get_runtime

MODEL_NODE = "model"
_TOOL_NODE = "tools"


def nodes_of(namespace: str) -> list[str]:
    """The names of the nodes in a checkpoint namespace, outermost first."""
    return [part.rpartition(":")[0] for part in namespace.split("|")]


def inside_tool_call() -> bool:
    """Whether the current run was started inside a tool call."""
    metadata = (var_child_runnable_config.get() or {}).get("metadata") or {}
    marked = "lc_tool_call_id" in metadata
    if not marked and _marks_tool_calls():
        return False
    # LangGraph writes this key itself, whatever metadata the run was given.
    namespace = metadata.get("langgraph_checkpoint_ns", "")
    if "|" not in namespace and _serves_clients():
        return False
    nodes = nodes_of(namespace)
    # A subagent that is given a thread id starts a new namespace, and only this key recalls the one it came from.
    origin = metadata.get("checkpoint_ns")
    if isinstance(origin, str) and origin and origin != namespace:
        nodes = [*nodes_of(origin), *nodes]
    # A mark on an agent that nothing encloses was copied from another run's metadata.
    return nodes != [MODEL_NODE] if marked else _TOOL_NODE in nodes


def _serves_clients() -> bool:
    """Whether this is LangGraph's server, where the client writes the metadata."""
    with suppress(KeyError, RuntimeError):
        return getattr(get_runtime(), "server_info", None) is not None
    return False


@cache
def _marks_tool_calls() -> bool:
    """Whether `ToolNode` marks what it starts. Where it does not, its default name is all there is to go by."""
    with suppress(PackageNotFoundError, ValueError):
        return tuple(map(int, version("langgraph-prebuilt").split(".")[:2])) >= (1, 2)
    return False
