"""What the adapters tell one another, without importing one another and without stream events."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Literal
from uuid import UUID

from langchain_core.runnables.config import var_child_runnable_config

PAGES_ITSELF = "tidegate_pages_itself"
"""Set to True in the metadata of a tool that keeps its own replies within a budget."""

Count = Literal["results_cut", "bytes_cut", "chunks_returned", "chunks_withheld", "overlays_injected"]


class CountListener(ABC):
    """A callback handler that wants to know what the other adapters did."""

    @abstractmethod
    def add_counts(self, run_id: UUID, counts: Mapping[Count, int]) -> None:
        """Add to the totals of the root run that `run_id` belongs to."""


def report_counts(counts: Mapping[Count, int], callbacks: object = None) -> None:
    """Hand `counts` to the listeners among `callbacks`, a callback manager that defaults to the current run's."""
    manager = callbacks or (var_child_runnable_config.get() or {}).get("callbacks")
    # A run's own manager knows its id, and has no parent when the run is the root.
    run_id = getattr(manager, "run_id", None) or getattr(manager, "parent_run_id", None)
    if run_id is None:
        return
    # A handler that is both bound to a runnable and passed to the call is listed twice.
    listeners = {id(each): each for each in getattr(manager, "handlers", ()) if isinstance(each, CountListener)}
    for listener in listeners.values():
        listener.add_counts(run_id, counts)
