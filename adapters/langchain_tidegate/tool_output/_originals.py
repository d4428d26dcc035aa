"""Keeps the originals of cut results: in the agent's LangGraph store if it has one, else in memory."""

import logging
from weakref import WeakSet

from langgraph.store.base import BaseStore

from langchain_tidegate.tool_output import _stored
from langchain_tidegate.tool_output._memory import MemoryOriginals
from tidegate import StoreError
from tidegate.tool_output._readback_handles import Scope

logger = logging.getLogger("tidegate.tool_output")


class Originals:
    """Saving says whether it worked. Loading and erasing raise `StoreUnavailableError` when a store fails."""

    def __init__(self, max_memory_bytes: int, ttl_minutes: float | None) -> None:
        self.memory = MemoryOriginals(max_memory_bytes)
        self._ttl_minutes = ttl_minutes
        self._used: WeakSet[BaseStore] = WeakSet()

    def save(self, store: BaseStore | None, scope: Scope, originals: dict[str, bytes]) -> bool:
        if store is None:
            return self.memory.save(scope, originals) or _not_saved("It exceeds max_memory_bytes.")
        self._used.add(store)
        try:
            _stored.run(store, _stored.saving(store, scope, originals, self._ttl_minutes))
        except StoreError as error:
            return _not_saved(str(error))
        return True

    async def asave(self, store: BaseStore | None, scope: Scope, originals: dict[str, bytes]) -> bool:
        if store is None:
            return self.save(None, scope, originals)
        self._used.add(store)
        try:
            await _stored.arun(store, _stored.saving(store, scope, originals, self._ttl_minutes))
        except StoreError as error:
            return _not_saved(str(error))
        return True

    def load(self, store: BaseStore | None, scope: Scope, handle: str) -> bytes | None:
        if store is None:
            return self.memory.load(scope, handle)
        return _stored.run(store, _stored.loading(store, scope, handle))

    async def aload(self, store: BaseStore | None, scope: Scope, handle: str) -> bytes | None:
        if store is None:
            return self.memory.load(scope, handle)
        return await _stored.arun(store, _stored.loading(store, scope, handle))

    def erase(self, store: BaseStore | None, prefix: tuple[str, ...]) -> int:
        erased = self.memory.erase(prefix)
        return erased + sum(_stored.run(each, _stored.erasing(prefix)) for each in self._stores(store))

    async def aerase(self, store: BaseStore | None, prefix: tuple[str, ...]) -> int:
        erased = self.memory.erase(prefix)
        return erased + sum([await _stored.arun(each, _stored.erasing(prefix)) for each in self._stores(store)])

    def _stores(self, store: BaseStore | None) -> list[BaseStore]:
        return list(self._used) if store is None else [store]


def _not_saved(reason: str) -> bool:
    logger.warning("The original of a cut tool result was not saved, so the model cannot read it back. %s", reason)
    return False
