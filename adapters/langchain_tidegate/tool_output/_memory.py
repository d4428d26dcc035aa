"""Holds originals in this process, for agents that have no store."""

import threading
from collections import OrderedDict

from tidegate.tool_output._readback_handles import Scope

_ENTRY_OVERHEAD_BYTES = 512


class MemoryOriginals:
    """Packed originals under a cap. The one read or written longest ago gives way first."""

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._size = 0
        self._entries: OrderedDict[tuple[Scope, str], bytes] = OrderedDict()
        self._lock = threading.Lock()

    def save(self, scope: Scope, originals: dict[str, bytes]) -> bool:
        """False, with nothing evicted, if they alone exceed the cap."""
        if sum(map(_weight, originals.values())) > self._max_bytes:
            return False
        with self._lock:
            for handle, packed in originals.items():
                self._remove((scope, handle))
                self._entries[scope, handle] = packed
                self._size += _weight(packed)
            while self._size > self._max_bytes:
                self._remove(next(iter(self._entries)))
        return True

    def load(self, scope: Scope, handle: str) -> bytes | None:
        with self._lock:
            if (scope, handle) in self._entries:
                self._entries.move_to_end((scope, handle))
            return self._entries.get((scope, handle))

    def erase(self, prefix: tuple[str, ...]) -> int:
        """Erase the scopes that begin with `prefix`, and count their originals."""
        with self._lock:
            keys = [key for key in self._entries if key[0][: len(prefix)] == prefix]
            for key in keys:
                self._remove(key)
        return len(keys)

    def _remove(self, key: tuple[Scope, str]) -> None:
        if key in self._entries:
            self._size -= _weight(self._entries.pop(key))


def _weight(packed: bytes) -> int:
    return len(packed) + _ENTRY_OVERHEAD_BYTES
