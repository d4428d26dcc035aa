"""Bounds the tool output of each request, and saves the results that shrink so that they can be read back.

Replaying a history takes time, so the outcome of a conversation's latest batch is cached. A process without the cache
works out the same request.
"""

import threading
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple

from cachetools import LRUCache

from tidegate._errors import StoreError
from tidegate._steps import Call, Steps
from tidegate._telemetry import Event
from tidegate.projection import fit_json
from tidegate.tool_output._budget import utf8_size
from tidegate.tool_output._excerpts import handle_in
from tidegate.tool_output._history import History, Result, Shrunk, Step, handle_of, size_of
from tidegate.tool_output._originals import Originals, Owner, RunStorage, pack
from tidegate.tool_output._pages import remark
from tidegate.tool_output._read_back import Query, read_original
from tidegate.tool_output._redaction import REDACTION_FAILED, RedactionError, Redactor
from tidegate.tool_output._rule import Rule

MAX_CACHE_BYTES = 32 * 2**20
"""For all the conversations of a process."""

_ENTRY_BYTES = 400
_LABEL_BYTES = 160
_WORD_CHARS = 8
"""A model may write a word such as "list" for no handle. What is longer is a handle that it mistyped."""

_NO_LIST = "Give a handle from a result's notice. A run without a thread has no list of outputs."
_LIST_TITLE = "The outputs kept for this conversation, the last saved first. Each line has a handle and its call."
_EMPTY_LIST = "No outputs are kept for this conversation yet."
_PART_ONLY = "[The whole output is no longer kept. This reply is from the part that was first shown.]\n"


class _CachedBatch(NamedTuple):
    """The state of a history after its first `steps` steps."""

    steps: int = 0
    room: int = 0
    """At least this many bytes can be added before the next batch."""
    shrunk: Mapping[int, Shrunk] = {}
    unsaved: frozenset[int] = frozenset()
    saved_in: Callable[[], object] = lambda: None
    """A weak reference to the store or memory that holds the originals."""
    redact: object = None


class Compacted(NamedTuple):
    shrunk: Mapping[int, Shrunk]
    """By the result's place among those of all the steps."""
    bytes_saved: int

    def event(self) -> Event:
        counts = {"history_bytes_saved": self.bytes_saved}
        return Event("tool_output", "compact", counts, details={"results_shrunk": len(self.shrunk)})


def _memory_size(batch: _CachedBatch) -> int:
    return _ENTRY_BYTES + sum(_ENTRY_BYTES + each.text.__sizeof__() for each in batch.shrunk.values())


_batches: LRUCache[tuple[Owner, int], _CachedBatch] = LRUCache(MAX_CACHE_BYTES, _memory_size)
_lock = threading.Lock()


def drop_cached_excerpts(prefix: tuple[str, ...]) -> None:
    """Drop the excerpts that this process holds for the owners that begin with `prefix`."""
    with _lock:
        for key in [key for key in _batches if key[0][: len(prefix)] == prefix]:
            del _batches[key]


class Compactor:
    """A bound on tool output. Without `originals` nothing is saved, and no handle is offered."""

    def __init__(self, max_bytes: int, originals: Originals | None, redact: Redactor | None) -> None:
        self._max_bytes = max_bytes
        self._originals = originals
        self._redact = redact

    def compact(self, steps: Sequence[Step], storage: RunStorage) -> Steps[Compacted]:
        """What to show in place of some results. Every handle in it has been saved."""
        results = [result for step in steps for result in step.results]
        if sum(map(size_of, results)) <= self._max_bytes:
            return Compacted({}, 0)
        # Where nothing is saved, any lasting object will do.
        saved_in = storage.store.identity if storage.store else self._originals or Compactor
        keys = self._keys(steps, storage, saved_in)
        redact = self._redact and self._redact.function
        with _lock:
            known = filter(None, map(_batches.get, reversed(keys)))
            batch = next(
                (each for each in known if each.saved_in() is saved_in and each.redact == redact), _CachedBatch()
            )
        if sum(size_of(result) for step in steps[batch.steps :] for result in step.results) > batch.room:
            history: History = yield Call.function("compact", self._replay, steps, storage.owner, batch)
            unsaved = yield from self._save(history, storage, batch)
            earlier = batch.steps
            batch = _CachedBatch(len(steps), history.room, history.shrunk, unsaved, weakref.ref(saved_in), redact)
            with _lock:
                _batches.pop(keys[earlier], None)
                if _memory_size(batch) <= MAX_CACHE_BYTES:
                    _batches[keys[-1]] = batch
        shrunk = {**batch.shrunk, **{index: batch.shrunk[index].without_handle() for index in batch.unsaved}}
        saved = sum(utf8_size(results[index].text) - utf8_size(each.text) for index, each in shrunk.items())
        return Compacted(shrunk, max(saved, 0))

    def _keys(self, steps: Sequence[Step], storage: RunStorage, saved_in: object) -> list[tuple[Owner, int]]:
        """A cache key for each count of leading steps, from 0. Strings cache their hashes, so texts are seldom read."""
        options = (self._max_bytes, id(saved_in), storage.listed_for, self._originals is None)

        def following(key: int, step: Step) -> int:
            results = [(*each[:2], repr(each.arguments), *each[3:]) for each in step.results]
            return hash((key, step.turns, step.reply, *results))

        return [(storage.owner, key) for key in accumulate(steps, following, initial=hash(options))]

    def _replay(self, steps: Sequence[Step], owner: Owner, known: _CachedBatch) -> History:
        history = History(self._max_bytes, owner, self._redact)
        history.restore(steps[: known.steps], known.shrunk)
        for step in steps[known.steps :]:
            history.add(step)
        return history

    # Keeping what shrank

    def _save(self, history: History, storage: RunStorage, known: _CachedBatch) -> Steps[frozenset[int]]:
        """Save the results that name a handle for the first time or were not saved before. Give those that fail."""
        done = {each.handle for index, each in known.shrunk.items() if index not in known.unsaved}
        pending = {
            each.handle: index for index, each in history.shrunk.items() if each.handle and each.handle not in done
        }
        if self._originals is not None:
            # What is listed was saved. A new worker would otherwise write all of a long thread again.
            listed = (yield from self._listed(storage)) if pending else {}
            for handle, index in sorted(pending.items(), key=lambda item: item[1]):
                if handle in listed or (yield from self._save_one(history.results[index], handle, storage)):
                    del pending[handle]
                elif storage.store is not None:
                    break  # Each further try could wait as long for a store that is down.
        failed = (index for index, each in history.shrunk.items() if each.handle in pending)
        return frozenset(index for index in failed if not (self._originals and handle_in(history.results[index].text)))

    def _save_one(self, result: Result, handle: str, storage: RunStorage) -> Steps[bool]:
        if handle_in(result.text) is None:  # A cut's original was saved when it was cut.
            packed: bytes = yield Call.function("pack", self._pack, result.text)
            originals = self._originals
            if not (originals and (yield from originals.save(storage.store, storage.owner, {handle: packed}))):
                return False
        yield from self.add_to_list(storage, [handle], result.tool, result.arguments)
        return True

    def _pack(self, text: str) -> bytes:
        """Redacts again, since a thread may have begun before `redact` was set."""
        try:
            return pack(self._redact(text) if self._redact else text)
        except RedactionError:
            return pack(REDACTION_FAILED)

    def add_to_list(
        self, storage: RunStorage, handles: Sequence[str], tool: str, arguments: Mapping[str, Any]
    ) -> Steps[None]:
        """Let the model find these originals of a call even after the call has left its history."""
        if self._originals and storage.listed_for is not None:
            label: str = yield Call.function("label", self._label, tool, arguments)
            for handle in handles:
                yield from self._originals.add_to_list(storage, handle, label)

    def _label(self, tool: str, arguments: Mapping[str, Any]) -> str:
        try:
            return f"{tool} {fit_json(self._redact.value(arguments) if self._redact else arguments, _LABEL_BYTES)}"
        except RedactionError:
            return tool

    def _listed(self, storage: RunStorage) -> Steps[dict[str, str]]:
        try:
            return (yield from self._originals.listed(storage)) if self._originals else {}
        except StoreError:
            return {}

    # Reading it back

    def read(
        self, storage: RunStorage, handle: str, query: Query, rule: Rule, history: Callable[[], Iterable[Result]]
    ) -> Steps[str]:
        """The reply of the read-back tool. Without a handle it reads the thread's list."""
        originals = self._originals or Originals(0)
        if len(handle) > _WORD_CHARS:
            loading = originals.load(storage.store, storage.owner, handle)
            find = partial(self._find, history, storage.owner, handle)
            return (yield from read_original(loading, query, rule, self._redact, otherwise=find))
        if storage.listed_for is None:
            return remark(_NO_LIST, rule)
        return (yield from read_original(_packed_list(originals.listed(storage)), query, rule))

    def _find(self, history: Callable[[], Iterable[Result]], owner: Owner, handle: str) -> tuple[bytes | None, str]:
        """A result that has expired, or was held by another process, is still in the history that names it."""
        text = next((result.text for result in history() if handle_of(result.text, owner) == handle), None)
        return (None, "") if text is None else (self._pack(text), _PART_ONLY if handle_in(text) else "")


def _packed_list(listing: Steps[dict[str, str]]) -> Steps[bytes | None]:
    labels = yield from listing
    lines = [f"{handle} {label}" for handle, label in reversed(labels.items())]
    return pack("\n".join([_LIST_TITLE, *lines]) if lines else _EMPTY_LIST)
