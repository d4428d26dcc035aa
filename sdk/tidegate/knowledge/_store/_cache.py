"""What a store remembers between searches."""

import threading
from collections import OrderedDict
from collections.abc import Hashable
from typing import Any

from tidegate._errors import ConfigurationError

_ENTRY_BYTES = 700  # the key, the bookkeeping and the headers of a few arrays


class Cache:
    """Keeps the most recently used values within about `max_bytes`. Safe across threads.

    Each value has an owner, an account's stamp or a segment's id, and is a pure function of what that owner names.
    Both are random and never reused, so an entry can become useless but not wrong, whoever writes to the database.
    """

    def __init__(self, max_bytes: int) -> None:
        if not isinstance(max_bytes, int) or max_bytes < 0:
            raise ConfigurationError("cache_bytes must be a whole number of bytes, or 0 for no cache.")
        self._max_bytes = max_bytes
        self._bytes = 0
        self._entries: OrderedDict[tuple[Hashable, Hashable], tuple[Any, int]] = OrderedDict()
        self._keys_by_owner: dict[Hashable, set[Hashable]] = {}
        self._lock = threading.Lock()

    def get(self, owner: Hashable, key: Hashable) -> Any:
        """The value, or None."""
        with self._lock:
            entry = self._entries.get((owner, key))
            if entry is None:
                return None
            self._entries.move_to_end((owner, key))
            return entry[0]

    def put(self, owner: Hashable, key: Hashable, value: object, size: int) -> None:
        size += _ENTRY_BYTES
        if size > self._max_bytes:
            return
        with self._lock:
            if (owner, key) in self._entries:
                self._remove(owner, key)
            self._entries[owner, key] = value, size
            self._keys_by_owner.setdefault(owner, set()).add(key)
            self._bytes += size
            while self._bytes > self._max_bytes:
                self._remove(*next(iter(self._entries)))

    def forget(self, owner: Hashable) -> None:
        with self._lock:
            for key in list(self._keys_by_owner.get(owner, ())):
                self._remove(owner, key)

    def clear(self) -> None:
        with self._lock:
            self._entries.clear()
            self._keys_by_owner.clear()
            self._bytes = 0

    def _remove(self, owner: Hashable, key: Hashable) -> None:
        self._bytes -= self._entries.pop((owner, key))[1]
        self._keys_by_owner[owner].remove(key)
        if not self._keys_by_owner[owner]:
            del self._keys_by_owner[owner]
