"""What one caller may see of an account. Ranking reads nothing else, so hidden chunks cannot influence it."""

import hashlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tidegate.knowledge._access import Viewer, is_visible
from tidegate.knowledge._store._checksums import damaged
from tidegate.knowledge._store._index import load_roster, load_segments
from tidegate.knowledge._store._segments import Group, Roster, Segment
from tidegate.knowledge._store._tables import Tables

_TAG_BYTES = 150


class Part(NamedTuple):
    """A segment that has visible chunks."""

    segment: Segment
    roster: Roster
    positions: NDArray[np.int32]
    """For each of its chunks, the position in the view, or -1."""


class View(NamedTuple):
    """The visible chunks, numbered from 0 in order of serial."""

    stamp: int
    key: bytes
    """The same for all callers who see the same chunks, so that they share what is cached."""
    parts: list[Part]
    serials: NDArray[np.int64]
    lengths: NDArray[np.uint32]
    analyses: list[tuple[str, str]]
    """Each visible language, with each analysis version that indexed some of it."""
    has_vectors: bool

    @property
    def languages(self) -> list[str]:
        return list(dict.fromkeys(language for language, _ in self.analyses))

    def groups(self) -> Iterator[Group]:
        """The groups that have visible chunks, some more than once."""
        return _visible_groups(self.parts)

    def per_chunk(self, value_of: Callable[[Group], object], kind: type[np.generic]) -> NDArray[Any]:
        """For each position, a value that depends only on the chunk's group."""
        return np.concatenate(
            [
                np.array([value_of(group) for group in roster.groups], kind)[roster.group_numbers[positions >= 0]]
                for _, roster, positions in self.parts
            ]
        )


def view_of(tables: Tables, stamp: int, viewer: Viewer) -> View | None:
    """The caller's view of the account at `stamp`, or None if it is empty."""
    cache = tables.cache
    key = cache.get(stamp, viewer)
    view: View | None = cache.get(stamp, key) if key else None
    if view is not None:
        return view
    masks = [(segment, _visible(tables, segment, viewer)) for segment in _segments(tables, stamp)]
    if not any(mask.any() for _, mask in masks):
        return None
    key = hashlib.blake2b(b"".join(np.packbits(mask).tobytes() for _, mask in masks), digest_size=16).digest()
    cache.put(stamp, viewer, key, _size_of(viewer))
    view = cache.get(stamp, key)
    if view is None:
        view = _build(tables, stamp, key, [(segment, mask) for segment, mask in masks if mask.any()])
        cache.put(stamp, key, view, 12 * len(view.serials) + sum(part.positions.nbytes for part in view.parts))
    return view


def retire(tables: Tables, still_used: frozenset[int] = frozenset()) -> None:
    """Free what was cached for the account's earlier state, deleted text included."""
    for owner in (tables.cache.get(tables.account_id, "owners") or frozenset()) - still_used:
        tables.cache.forget(owner)
    tables.cache.forget(tables.account_id)


def _segments(tables: Tables, stamp: int) -> list[Segment]:
    segments: list[Segment] | None = tables.cache.get(stamp, "segments")
    if segments is None:
        segments = load_segments(tables)
        if not segments:  # an account's row goes with its last chunk
            raise damaged()
        owners = frozenset({stamp, *(segment.id for segment in segments)})
        retire(tables, owners)
        tables.cache.put(tables.account_id, "owners", owners, 100 * len(owners))
        tables.cache.put(stamp, "segments", segments, sum(300 + segment.live.nbytes for segment in segments))
    return segments


def _visible(tables: Tables, segment: Segment, viewer: Viewer) -> NDArray[np.bool_]:
    roster = load_roster(tables, segment)
    verdicts: NDArray[np.bool_] | None = tables.cache.get(segment.id, viewer)
    if verdicts is None:
        verdicts = np.array([is_visible(group.access, viewer) for group in roster.groups])
        tables.cache.put(segment.id, viewer, verdicts, verdicts.nbytes + _size_of(viewer))
    return verdicts.take(roster.group_numbers) & segment.live


def _build(tables: Tables, stamp: int, key: bytes, masks: list[tuple[Segment, NDArray[np.bool_]]]) -> View:
    parts, serials, lengths, count, has_vectors = [], [], [], 0, False
    for segment, mask in masks:
        roster, offsets = load_roster(tables, segment), np.flatnonzero(mask)
        positions = np.full(len(mask), -1, np.int32)
        positions[offsets] = np.arange(count, count + len(offsets))
        count += len(offsets)
        parts.append(Part(segment, roster, positions))
        serials.append(roster.serials[offsets])
        lengths.append(roster.lengths[offsets])
        has_vectors |= bool((roster.embedded & mask).any())
    analyses = sorted({(group.language, group.analysis) for group in _visible_groups(parts)})
    return View(stamp, key, parts, np.concatenate(serials), np.concatenate(lengths), analyses, has_vectors)


def _visible_groups(parts: list[Part]) -> Iterator[Group]:
    for _, roster, positions in parts:
        numbers = np.flatnonzero(np.bincount(roster.group_numbers.compress(positions >= 0)))
        yield from map(roster.groups.__getitem__, numbers.tolist())


def _size_of(viewer: Viewer) -> int:
    return _TAG_BYTES * (len(viewer.permissions) + len(viewer.cases))
