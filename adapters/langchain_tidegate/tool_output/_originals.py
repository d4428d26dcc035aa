"""Keeps the originals of cut results: in the agent's LangGraph store if it has one, else in memory."""

import logging
from weakref import WeakValueDictionary

from langgraph.store.base import BaseStore

from langchain_tidegate.tool_output import _stored
from langchain_tidegate.tool_output._memory import MemoryOriginals
from tidegate import StoreError
from tidegate._steps import Steps
from tidegate.tool_output._readback_handles import Scope, is_handle

logger = logging.getLogger("tidegate.tool_output")


class Originals:
    """Saving says whether it worked. Loading and erasing raise `StoreUnavailableError` when a store fails."""

    def __init__(self, max_memory_bytes: int, ttl_minutes: float | None) -> None:
        self.memory = MemoryOriginals(max_memory_bytes)
        self._ttl_minutes = ttl_minutes
        # By id, since a store need not be hashable.
        self._used: WeakValueDictionary[int, BaseStore] = WeakValueDictionary()

    def saving(self, store: BaseStore | None, scope: Scope, originals: dict[str, bytes]) -> Steps[bool]:
        if store is None:
            return self.memory.save(scope, originals) or _not_saved("It exceeds max_memory_bytes.")
        self._used[id(store)] = store
        try:
            yield from _stored.saving(store, scope, originals, self._ttl_minutes)
        except StoreError as error:
            return _not_saved(str(error))
        return True

    def loading(self, store: BaseStore | None, scope: Scope, handle: str) -> Steps[bytes | None]:
        if not is_handle(handle):
            return None
        if store is None:
            return self.memory.load(scope, handle)
        return (yield from _stored.loading(store, scope, handle))

    def erasing(self, store: BaseStore | None, prefix: tuple[str, ...]) -> Steps[int]:
        erased = self.memory.erase(prefix)
        # Only `valuerefs` takes its copy at once, while other threads may be saving.
        for each in [ref() for ref in self._used.valuerefs()] if store is None else [store]:
            if each is not None:
                erased += yield from _stored.erasing(each, prefix)
        return erased


def _not_saved(reason: str) -> bool:
    logger.warning("The original of a cut tool result was not saved, so the model cannot read it back. %s", reason)
    return False
