"""What one caller may see of the index. Ranking reads nothing else, so hidden chunks cannot influence it."""

import hashlib
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from itertools import accumulate
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from tidegate.knowledge._access import Viewer, as_visitor
from tidegate.knowledge._store.analysis import filter_hashes
from tidegate.knowledge._store.cache import Owner
from tidegate.knowledge._store.header import Header
from tidegate.knowledge._store.segments import Segment, load_header, load_segments, look_up
from tidegate.knowledge._store.tables import Account, Tables, damaged

_NAME_BYTES = 150  # of a tag, a case or a filter's value in the cache
_SEES_NOTHING = b""  # cached in place of a view's key

_T = TypeVar("_T")


class VisibleSegment(NamedTuple):
    """A segment that has visible chunks."""

    segment: Segment
    positions: NDArray[np.int32]
    """For each of its chunks, the position in the view, or -1."""


class View(NamedTuple):
    """The chunks of one account that a caller may see and that pass the filter, numbered from 0 in order of serial."""

    owner: Owner
    key: bytes
    """The same for all callers who see the same chunks, so that they share what is cached."""
    parts: list[VisibleSegment]
    serials: NDArray[np.int64]
    lengths: NDArray[np.uint32]
    analyses: list[tuple[str, str]]
    """Each visible language, with each analysis version that indexed some of it."""
    has_vectors: bool
    is_filtered: bool
    """If not, chunks with equal descriptions of access are all in the view or all outside it."""

    @property
    def account_id(self) -> str:
        return self.owner[0]

    def headers(self, tables: Tables) -> Iterator[tuple[Header, NDArray[np.bool_]]]:
        """The header of each part, and the mask of its visible chunks."""
        return ((load_header(tables, segment), positions >= 0) for segment, positions in self.parts)


class Corpus(NamedTuple):
    """The views of the caller's account and of the shared ones, end to end. They are ranked as one."""

    views: list[View]
    starts: list[int]
    """The position of each view's first chunk."""
    size: int
    owner: Owner
    key: Hashable
    """With `owner`, what to cache a value under that depends on the whole corpus."""

    @classmethod
    def of(cls, views: list[View]) -> Self:
        *starts, size = accumulate((len(view.serials) for view in views), initial=0)
        first, *others = views
        return cls(views, starts, size, first.owner, (first.key, *((view.owner, view.key) for view in others)))

    @property
    def languages(self) -> list[str]:
        return sorted({language for view in self.views for language, _ in view.analyses})

    def per_chunk(self, tables: Tables, values: Callable[[Header, NDArray[np.bool_]], NDArray[Any]]) -> NDArray[Any]:
        """A value for each position. `values` gives those of the chunks in a mask."""
        return np.concatenate([values(*each) for view in self.views for each in view.headers(tables)])

    def gather(self, positions: NDArray[np.intp], load: Callable[[View, list[int]], list[_T]]) -> list[_T]:
        """A value for each of `positions`. `load` gives those of some serials in one view."""
        if len(self.views) == 1:
            return load(self.views[0], self.views[0].serials[positions].tolist())
        found: dict[int, _T] = {}
        for view, start in zip(self.views, self.starts, strict=True):
            within = positions[(positions >= start) & (positions < start + len(view.serials))]
            found.update(zip(within.tolist(), load(view, view.serials[within - start].tolist()), strict=True))
        return [found[position] for position in positions.tolist()]


def corpus_of(tables: Tables, accounts: Mapping[str, Account], viewer: Viewer) -> Corpus | None:
    """All that `viewer` may see, or None if that is nothing. `accounts` has those of its accounts that exist."""
    views = []
    for account_id in viewer.accounts:
        if account_id not in accounts:
            tables.cache.forget(account_id)  # another process may have erased it
            continue
        # Every caller has the same rights in a shared account, so they share its view.
        within = viewer if account_id == viewer.account_id else as_visitor(viewer, account_id)
        if view := _view_of(tables, (account_id, accounts[account_id].stamp), within):
            views.append(view)
    return Corpus.of(views) if views else None


def _view_of(tables: Tables, owner: Owner, viewer: Viewer) -> View | None:
    cache = tables.cache
    key = cache.get(owner, viewer)
    if key == _SEES_NOTHING:
        return None
    view: View | None = cache.get(owner, key) if key else None
    if view is not None:
        return view
    segments = _cached_segments(tables, owner)
    masks = [_visible_mask(tables, segment, viewer) for segment in segments]
    for name, texts in viewer.where:
        _narrow(tables, segments, masks, filter_hashes(name, texts))
    if not any(mask.any() for mask in masks):
        cache.put(owner, viewer, _SEES_NOTHING, _viewer_bytes(viewer))
        return None
    key = hashlib.blake2b(b"".join(np.packbits(mask).tobytes() for mask in masks), digest_size=16).digest()
    cache.put(owner, viewer, key, _viewer_bytes(viewer))
    view = cache.get(owner, key)
    if view is None:
        visible = [(segment, mask) for segment, mask in zip(segments, masks, strict=True) if mask.any()]
        view = _build_view(tables, owner, key, visible, is_filtered=bool(viewer.where))
        cache.put(owner, key, view, 12 * len(view.serials) + sum(500 + 5 * len(mask) for _, mask in visible))
    return view


def _cached_segments(tables: Tables, owner: Owner) -> list[Segment]:
    segments: list[Segment] | None = tables.cache.get(owner, "segments")
    if segments is None:
        account_id, stamp = owner
        segments = load_segments(tables.of(account_id))
        if not segments:  # an account's row is deleted with its last chunk
            raise damaged()
        tables.cache.forget(account_id, unless={stamp, *(segment.id for segment in segments)})
        tables.cache.put(owner, "segments", segments, sum(300 + segment.live.nbytes for segment in segments))
    return segments


def _visible_mask(tables: Tables, segment: Segment, viewer: Viewer) -> NDArray[np.bool_]:
    header, viewer = load_header(tables, segment), viewer._replace(where=())
    verdicts: NDArray[np.bool_] | None = tables.cache.get(segment.owner, viewer)
    if verdicts is None:
        verdicts = header.verdicts(viewer)
        tables.cache.put(segment.owner, viewer, verdicts, verdicts.nbytes + _viewer_bytes(viewer))
    return verdicts.take(header.access_numbers) & segment.live


def _narrow(tables: Tables, segments: Sequence[Segment], masks: list[NDArray[np.bool_]], hashes: bytes) -> None:
    """Keep in each mask only the chunks that hold one of these terms."""
    holding = [np.zeros_like(mask) for mask in masks]
    for _, place, offsets, _ in look_up(tables, segments, np.frombuffer(hashes, "<u8")):
        holding[place][offsets] = True
    for mask, held in zip(masks, holding, strict=True):
        mask &= held


def _build_view(
    tables: Tables, owner: Owner, key: bytes, masks: list[tuple[Segment, NDArray[np.bool_]]], *, is_filtered: bool
) -> View:
    parts, serials, lengths, count, has_vectors = [], [], [], 0, False
    analyses: set[tuple[str, str]] = set()
    for segment, mask in masks:
        header, offsets = load_header(tables, segment), np.flatnonzero(mask)
        positions = np.full(len(mask), -1, np.int32)
        positions[offsets] = np.arange(count, count + len(offsets))
        count += len(offsets)
        parts.append(VisibleSegment(segment, positions))
        serials.append(header.serials[offsets])
        lengths.append(header.lengths[offsets])
        used = np.flatnonzero(np.bincount(header.analysis_numbers[offsets]))
        analyses.update(header.analyses[number] for number in used.tolist())
        has_vectors |= bool((header.embedded & mask).any())
    joined = np.concatenate(serials), np.concatenate(lengths)
    return View(owner, key, parts, *joined, sorted(analyses), has_vectors, is_filtered)


def _viewer_bytes(viewer: Viewer) -> int:
    names = len(viewer.permissions) + len(viewer.cases) + sum(len(texts) for _, texts in viewer.where)
    return 700 + _NAME_BYTES * names
