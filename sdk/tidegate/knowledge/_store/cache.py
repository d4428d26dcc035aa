"""Keeps what a store computes from its rows, within a bound on memory."""

import threading
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from contextlib import contextmanager
from operator import itemgetter
from typing import Any, TypeVar

from cachetools import LRUCache
from numpy.typing import NDArray

from tidegate._errors import ConfigurationError
from tidegate._telemetry import warn

_ENTRY_BYTES = 700  # an entry's key and bookkeeping, and the headers of a few arrays
_LARGE_BYTES = 8_192  # smaller values cost little to load again
_RELOADS = 2  # times the cache's size, before it counts as too small

Owner = tuple[str, int]
"""An account, and its stamp or the id of one of its segments."""

_Array = TypeVar("_Array", bound=NDArray[Any])
_Key = TypeVar("_Key", bound=Hashable)


class Cache:
    """Keeps the most recently used values within about `max_bytes`. Safe across threads.

    A value depends only on the data that its owner and its key name. Stamps and segment ids are random and never
    reused, so an entry can become useless but not wrong, whoever writes to the database. A value must not refer to
    another that it was not charged for, or that one would outlive its eviction.
    """

    def __init__(self, max_bytes: int) -> None:
        if not isinstance(max_bytes, int) or max_bytes < 0:
            raise ConfigurationError("cache_bytes must be a whole number of bytes, or 0 for no cache.")
        self._entries = _Entries(max_bytes)
        self._lock = threading.Lock()
        self._loaded = _Loaded()
        self._may_warn = max_bytes > 0

    def get(self, owner: Owner, key: Hashable) -> Any:
        """The value, or None."""
        with self._lock:
            return self._entries[owner, key][0]

    def get_many(self, owner: Owner, keys: Iterable[_Key]) -> dict[_Key, Any]:
        """The value of each key, or None."""
        with self._lock:
            return {key: self._entries[owner, key][0] for key in keys}

    def put(self, owner: Owner, key: Hashable, value: object, size: int) -> None:
        """Keep a value of `size` bytes, unless it is larger than the whole cache."""
        size += _ENTRY_BYTES
        self._loaded.bytes += size
        with self._lock:
            if size >= _LARGE_BYTES and hash((owner, key)) in self._entries.evicted:
                self._entries.reloaded += size
            if size <= self._entries.maxsize:
                self._entries[owner, key] = value, size
                self._entries.keys_of.setdefault(owner[0], {}).setdefault(owner[1], set()).add(key)

    def array(self, owner: Owner, key: Hashable, compute: Callable[[], _Array]) -> _Array:
        """The cached array, or else the result of `compute`, which is then cached."""
        array: _Array | None = self.get(owner, key)
        if array is None:
            array = compute()
            self.put(owner, key, array, array.nbytes)
        return array

    def forget(self, account_id: str, *, unless: Collection[int] = ()) -> None:
        """Free what is held for an account, deleted text included, except under the stamp and segments in `unless`."""
        with self._lock:
            for number, keys in list(self._entries.keys_of.get(account_id, {}).items()):
                if number not in unless:
                    for key in list(keys):
                        self._entries.remove((account_id, number), key)

    @contextmanager
    def watch(self) -> Iterator[None]:
        """Around one search. Says once if it does not fit in the cache, or if searches keep evicting one another."""
        before = self._loaded.bytes
        yield
        loaded, entries = self._loaded.bytes - before, self._entries
        if loaded > entries.maxsize:
            self._warn_once("One search loaded %d bytes", loaded)
        elif entries.reloaded > _RELOADS * entries.maxsize:
            self._warn_once("Searches had to load %d evicted bytes again", entries.reloaded)

    def clear(self) -> None:
        with self._lock:
            self._entries = _Entries(self._entries.maxsize)

    def _warn_once(self, cause: str, size: int) -> None:
        with self._lock:
            may_warn, self._may_warn = self._may_warn, False
        if may_warn:
            message = f"{cause} and cache_bytes is %d, so searches will be slow. Raise it."
            warn("knowledge", message, size, self._entries.maxsize)


class _Loaded(threading.local):
    """How much this thread has offered to the cache."""

    bytes = 0


class _Entries(LRUCache[tuple[Owner, Hashable], tuple[Any, int]]):
    """Maps an owner and a key to a value and its size. Keys are listed by owner, so that `forget` needs no scan."""

    def __init__(self, max_bytes: float) -> None:
        super().__init__(max_bytes, getsizeof=itemgetter(1))
        self.keys_of: dict[str, dict[int, set[Hashable]]] = {}
        self.evicted: set[int] = set()
        """The hashes of the keys of large values that were evicted lately."""
        self.reloaded = 0
        """The bytes of those that have been loaded again."""

    def __missing__(self, key: object) -> tuple[Any, int]:
        return None, 0

    def popitem(self) -> Any:
        (owner, key), (_, size) = item = super().popitem()
        self._unlist(owner, key)
        if size >= _LARGE_BYTES:
            if len(self.evicted) > 2 * self.maxsize / _LARGE_BYTES:  # which keeps the set to 2% of the cache
                self.evicted, self.reloaded = set(), 0
            self.evicted.add(hash((owner, key)))
        return item

    def remove(self, owner: Owner, key: Hashable) -> None:
        del self[owner, key]
        self._unlist(owner, key)

    def _unlist(self, owner: Owner, key: Hashable) -> None:
        account_id, number = owner
        of_account = self.keys_of[account_id]
        of_account[number].remove(key)
        if not of_account[number]:
            del of_account[number]
        if not of_account:
            del self.keys_of[account_id]
