"""Keeps the originals of cut results, in memory or in a key-value store, for their own account and thread alone.

In a store, an original is compressed, split into parts and written in base64, since PostgreSQL's JSON takes neither
NUL nor lone surrogates. The namespace is ("tidegate", "tool_output", account digest, thread digest), and the keys are
"HANDLE-0", "HANDLE-1" and so on. A view follows its original as a second zlib stream, which earlier releases ignore.

An original can also be listed, so that a model whose history was summarised can find it. The namespace of a list ends
in one more digest, its keys are handles, and each value has a label that says which call the original answered.
"""

import hashlib
import re
import threading
import zlib
from base64 import b64decode, b64encode
from collections.abc import Iterable
from typing import Any, NamedTuple, Protocol

from cachetools import Cache, LRUCache

from tidegate._errors import StoreError
from tidegate._steps import Steps
from tidegate._telemetry import warn
from tidegate.tool_output._budget import utf8_pieces

READ_AS_FILE = ""
"""Stored in place of a view when the tool read a file, whose HTML a cut shows as source and not as text."""

HANDLE_CHARS = 24

_HANDLE = re.compile(f"[0-9a-f]{{{HANDLE_CHARS}}}")
_ENTRY_OVERHEAD_BYTES = 512

_ROOT = ("tidegate", "tool_output")
_VERSION = 1
# A store's driver may encode a value on the event loop, so each stays small.
_PART_BYTES = 1 << 19


class Owner(NamedTuple):
    """Digests of an account and a thread. They have one length and no punctuation, so any store can key by them."""

    account: str
    thread: str

    @classmethod
    def of(cls, account_id: str | None, thread_id: str | None) -> "Owner":
        """Runs that lack an account, a thread or both share the owner that lacks the same."""
        return cls(_digest(account_id), _digest(thread_id))


class Original(NamedTuple):
    text: str
    view: str | None = None
    """The text that the cut showed and numbered, if that is another, such as a page without its markup."""


class RunStorage(NamedTuple):
    """Where the originals of one run are kept."""

    store: "KeyValueStore | None"
    owner: Owner
    listed_for: str | None = None
    """Whose list they go in: "" for the thread's main agent, or a text for each subagent run. None for no list."""


class KeyValueStore(Protocol):
    """A framework's store of JSON values. Each method raises `StoreError` if the store fails."""

    @property
    def identity(self) -> object:
        """The framework's own object, which tells one store from another. It can be weakly referenced."""

    def put(self, namespace: tuple[str, ...], key: str, value: dict[str, Any]) -> Steps[None]: ...

    def get(self, namespace: tuple[str, ...], key: str) -> Steps[dict[str, Any] | None]: ...

    def items(self, namespace: tuple[str, ...]) -> Steps[dict[str, dict[str, Any]]]:
        """The values of a namespace, the oldest first."""

    def erase(self, prefix: tuple[str, ...]) -> Steps[list[str]]:
        """Delete the values of every namespace that begins with `prefix`, and give their keys."""


class _MemoryEntry(NamedTuple):
    packed: bytes
    labels: dict[str, str]
    """Its label in each list, by `RunStorage.listed_for`."""


class Originals:
    """Packed originals by owner and handle. Without a store they stay in memory, where the least recently used go."""

    def __init__(self, max_memory_bytes: int) -> None:
        self._memory: LRUCache[tuple[Owner, str], _MemoryEntry] = LRUCache(
            max_memory_bytes, lambda held: _memory_size(held.packed)
        )
        self._lock = threading.Lock()

    def save(self, store: KeyValueStore | None, owner: Owner, originals: dict[str, bytes]) -> Steps[bool]:
        """Whether all of them were saved. A failure is logged."""
        if store is None:
            if sum(map(_memory_size, originals.values())) > self._memory.maxsize:
                return _not_saved("It exceeds max_memory_bytes.")
            with self._lock:
                for handle, packed in originals.items():
                    held = self._memory.get((owner, handle))
                    self._memory[owner, handle] = _MemoryEntry(packed, held.labels if held else {})
            return True
        try:
            for handle, packed in originals.items():
                yield from _save_parts(store, owner, handle, packed)
        except StoreError as error:
            return _not_saved(str(error))
        return True

    def load(self, store: KeyValueStore | None, owner: Owner, handle: str) -> Steps[bytes | None]:
        """None if there is no such original, or any part is missing, damaged or of another version."""
        if not is_handle(handle):
            return None
        return self.in_memory(owner, handle) if store is None else (yield from _load_parts(store, owner, handle))

    def add_to_list(self, storage: RunStorage, handle: str, label: str) -> Steps[None]:
        """A failure is logged: the handle still works for a model that knows it."""
        if storage.listed_for is None:
            return
        if storage.store is None:
            with self._lock:
                if held := self._memory.get((storage.owner, handle)):
                    held.labels[storage.listed_for] = label
            return
        try:
            yield from storage.store.put(_list_namespace(storage), handle, {"version": _VERSION, "label": label})
        except StoreError as error:
            warn("tool_output", "The original of a tool result was not added to its thread's list. %s", error)

    def listed(self, storage: RunStorage) -> Steps[dict[str, str]]:
        """The labels by handle, the oldest first."""
        if storage.listed_for is None:
            return {}
        if storage.store is not None:
            items = yield from storage.store.items(_list_namespace(storage))
            return {handle: str(value.get("label", "")) for handle, value in items.items()}
        with self._lock:
            # `Cache`'s own look-up does not count as a use.
            own = [(key[1], Cache.__getitem__(self._memory, key)) for key in self._memory if key[0] == storage.owner]
            return {
                handle: held.labels[storage.listed_for] for handle, held in own if storage.listed_for in held.labels
            }

    def in_memory(self, owner: Owner, handle: str) -> bytes | None:
        with self._lock:
            held = self._memory.get((owner, handle))
        return held.packed if held else None

    def erase(self, stores: Iterable[KeyValueStore], prefix: tuple[str, ...]) -> Steps[int]:
        """Erase the originals of the owners that begin with `prefix`, from memory and `stores`, and count them."""
        with self._lock:
            keys = [key for key in self._memory if key[0][: len(prefix)] == prefix]
            for key in keys:
                del self._memory[key]
        erased = len(keys)
        for store in stores:
            parts = yield from store.erase((*_ROOT, *prefix))
            erased += sum(key.endswith("-0") for key in parts)
        return erased


def handle_for(owner: Owner, text: str) -> str:
    """96 bits of a digest of the owner and the whole text: the same in every process, and unguessable without both."""
    digest = hashlib.sha256(f"tidegate/tool-output/1 {owner.account} {owner.thread} ".encode())
    for piece in utf8_pieces(text):
        digest.update(piece)
    return digest.hexdigest()[:HANDLE_CHARS]


def is_handle(text: str) -> bool:
    return _HANDLE.fullmatch(text) is not None


def pack(text: str, view: str | None = None) -> bytes:
    """`text` and its view compressed, NUL and lone surrogates included."""
    compressor = zlib.compressobj(level=1)
    following = b"" if view is None else pack(view)
    return b"".join([*map(compressor.compress, utf8_pieces(text)), compressor.flush(), following])


def unpack(packed: bytes) -> Original | None:
    """What was packed, or None if the bytes are damaged."""
    stream = zlib.decompressobj()
    try:
        text = stream.decompress(packed).decode(errors="surrogatepass")
        view = zlib.decompress(stream.unused_data).decode(errors="surrogatepass") if stream.unused_data else None
    except (zlib.error, UnicodeDecodeError):
        return None
    return Original(text, view) if stream.eof else None


def _digest(name: str | None) -> str:
    spelled = b"" if name is None else b"=" + name.encode(errors="surrogatepass")
    return hashlib.sha256(spelled).hexdigest()[:32]


def _list_namespace(storage: RunStorage) -> tuple[str, ...]:
    return (*_ROOT, *storage.owner, _digest(storage.listed_for))


def _memory_size(packed: bytes) -> int:
    return len(packed) + _ENTRY_OVERHEAD_BYTES


def _save_parts(store: KeyValueStore, owner: Owner, handle: str, packed: bytes) -> Steps[None]:
    starts = range(0, len(packed), _PART_BYTES)
    # The first part goes last, so that an original is found only once all of it is there.
    for index, start in reversed(list(enumerate(starts))):
        data = b64encode(packed[start : start + _PART_BYTES]).decode()
        value = {"version": _VERSION, "parts": len(starts), "data": data}
        yield from store.put((*_ROOT, *owner), f"{handle}-{index}", value)


def _load_parts(store: KeyValueStore, owner: Owner, handle: str) -> Steps[bytes | None]:
    parts: list[bytes] = []
    count = 1
    while len(parts) < count:
        value = yield from store.get((*_ROOT, *owner), f"{handle}-{len(parts)}")
        if value is None or value.get("version") != _VERSION:
            return None
        try:
            count = int(value["parts"])
            parts.append(b64decode(value["data"]))
        except (KeyError, TypeError, ValueError):
            return None
    return b"".join(parts)


def _not_saved(reason: str) -> bool:
    warn("tool_output", "The original of a cut tool result was not saved, so the model cannot read it back. %s", reason)
    return False
