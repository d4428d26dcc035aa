"""The inverted index: its segments, how they are stored and merged, and one caller's view of them.

A segment indexes the chunks in one range of serials, and is stored as a header followed by blocks of postings. Once
it is written, only its mask of live chunks changes. All stored numbers are little-endian.
"""

import hashlib
import secrets
import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
import orjson
from numpy.typing import NDArray

from tidegate.knowledge._access import Access, Viewer, is_visible
from tidegate.knowledge._store.tables import Tables, damaged, verified, with_checksum

MAX_SEGMENT_CHUNKS = 0xFFFF
_OFFSET_BITS = np.uint64(MAX_SEGMENT_CHUNKS)
_BLOCK_BYTES = 4_000
_MAX_FREQUENCY = 255  # BM25 has long since levelled off
_MERGE_AT_LEAST = 4
_MERGE_UP_TO_POSTINGS = 3_000_000  # bounds the memory of a merge, and the pause of the write that causes it
_DEAD_SHARE = 0.25
_COUNTS = struct.Struct("<II")
_GROUP_BYTES = 1_000  # in the cache, roughly
_TAG_BYTES = 150


def term_hash(term: str) -> bytes:
    """What the index holds in place of a term: 48 bits, the top of a little-endian 64-bit number."""
    return b"\0\0" + hashlib.blake2b(term.encode(), digest_size=6).digest()


class Postings(NamedTuple):
    """One key for each term in each chunk, ascending: the term's hash with the chunk's offset in its low 16 bits."""

    keys: NDArray[np.uint64]
    frequencies: NDArray[np.uint8]

    @classmethod
    def invert(cls, hashed_terms: Sequence[bytes]) -> Self:
        """Index chunks that are given as their joined term hashes."""
        offsets = np.arange(len(hashed_terms), dtype=np.uint64)
        keys = np.repeat(offsets, [len(hashes) // 8 for hashes in hashed_terms])
        keys |= np.frombuffer(b"".join(hashed_terms), "<u8")
        keys.sort()
        starts = _run_starts(keys)
        return cls(keys[starts], np.diff(starts, append=len(keys)).clip(max=_MAX_FREQUENCY).astype(np.uint8))

    @classmethod
    def from_blocks(cls, payloads: Iterable[bytes]) -> Self:
        blocks = [Block.decode(payload) for payload in payloads]
        if not blocks:
            return cls.invert([])
        keys = [np.repeat(block.terms, np.diff(block.ends, prepend=0)) | block.offsets for block in blocks]
        return cls(np.concatenate(keys), np.concatenate([block.frequencies for block in blocks]))

    @classmethod
    def merge(cls, parts: Iterable[tuple["Postings", NDArray[np.bool_]]]) -> Self:
        """Join segments end to end, each with the mask of its chunks that are kept."""
        keys, frequencies, start = [], [], 0
        for postings, kept in parts:
            offsets = postings.keys.astype(np.uint16)
            renumbered = (np.cumsum(kept) + start - 1).astype(np.uint16)
            wanted = kept[offsets]
            keys.append(postings.keys[wanted] & ~_OFFSET_BITS | renumbered[offsets[wanted]])
            frequencies.append(postings.frequencies[wanted])
            start += int(kept.sum())
        joined = np.concatenate(keys)
        order = joined.argsort(kind="stable")  # this sort is fast on sorted runs
        return cls(joined[order], np.concatenate(frequencies)[order])

    def to_blocks(self) -> tuple[NDArray[np.uint64], list[bytes]]:
        """The first term of each block, and the blocks."""
        starts = _run_starts(self.keys & ~_OFFSET_BITS)
        terms = (self.keys[starts] & ~_OFFSET_BITS).astype("<u8")
        ends = np.append(starts[1:], len(self.keys))[: len(starts)]
        offsets = self.keys.astype("<u2")
        firsts = _run_starts((3 * ends + 12 * np.arange(len(terms))) // _BLOCK_BYTES)
        blocks = []
        for first, after in pairwise([*firsts.tolist(), len(terms)]):
            lists = slice(starts[first], ends[after - 1])
            arrays = (terms[first:after], (ends[first:after] - lists.start).astype("<u4"), offsets[lists])
            count = (after - first).to_bytes(8, "little")
            blocks.append(b"".join([count, *(array.tobytes() for array in arrays), self.frequencies[lists].tobytes()]))
        return terms[firsts], blocks


class Block(NamedTuple):
    """The postings of a few neighbouring terms.

    Stored as: the number of terms (u64), their hashes in ascending order (u64 each), where each term's list ends
    (u32 each), the chunks' offsets in the segment (u16 each) and the terms' frequencies (u8 each).
    """

    terms: NDArray[np.uint64]
    ends: NDArray[np.uint32]
    offsets: NDArray[np.uint16]
    frequencies: NDArray[np.uint8]

    @classmethod
    def decode(cls, payload: bytes) -> Self:
        count = int.from_bytes(payload[:8], "little")
        lists_at = 8 + 12 * count
        size = (len(payload) - lists_at) // 3
        return cls(
            np.frombuffer(payload, "<u8", count, 8),
            np.frombuffer(payload, "<u4", count, 8 + 8 * count),
            np.frombuffer(payload, "<u2", size, lists_at),
            np.frombuffer(payload, np.uint8, size, lists_at + 2 * size),
        )

    def find(self, term: np.uint64) -> tuple[NDArray[np.uint16], NDArray[np.uint8]] | None:
        """The offsets of the chunks that hold `term`, and how often each does."""
        place = self.terms.searchsorted(term)
        if place == len(self.terms) or self.terms[place] != term:
            return None
        found = slice(self.ends[place - 1] if place else 0, self.ends[place])
        return self.offsets[found], self.frequencies[found]


def _run_starts(values: NDArray[np.integer]) -> NDArray[np.intp]:
    starts = np.ones(len(values), np.bool_)
    starts[1:] = values[1:] != values[:-1]
    return np.flatnonzero(starts)


class Group(NamedTuple):
    """The access fields, language and analysis version that many chunks share."""

    access: Access
    language: str
    analysis: str


class Header(NamedTuple):
    """The chunks of a segment, by offset, and the directory of its blocks.

    Stored just before the first block, as: the numbers of chunks and of blocks (u32 each), the first term of each block
    (u64 each), the chunks' serials (i64 each), lengths in terms (u32 each), groups (u16 each) and whether they have a
    vector (u8 each), then the groups as a JSON list.
    """

    first_terms: NDArray[np.uint64]
    serials: NDArray[np.int64]
    lengths: NDArray[np.uint32]
    group_numbers: NDArray[np.uint16]
    embedded: NDArray[np.bool_]
    groups: list[Group]

    def encode(self) -> bytes:
        columns = zip(self[:5], ("<u8", "<i8", "<u4", "<u2", "?"), strict=True)
        groups = [(group.access.encode().decode(), group.language, group.analysis) for group in self.groups]
        return b"".join(
            [
                _COUNTS.pack(len(self.serials), len(self.first_terms)),
                *(np.asarray(column, kind).tobytes() for column, kind in columns),
                orjson.dumps(groups),
            ]
        )

    @classmethod
    def decode(cls, payload: bytes) -> Self:
        chunks, blocks = _COUNTS.unpack_from(payload)
        at = _COUNTS.size + 8 * blocks
        groups = orjson.loads(payload[at + 15 * chunks :])
        return cls(
            np.frombuffer(payload, "<u8", blocks, _COUNTS.size),
            np.frombuffer(payload, "<i8", chunks, at),
            np.frombuffer(payload, "<u4", chunks, at + 8 * chunks),
            np.frombuffer(payload, "<u2", chunks, at + 12 * chunks),
            np.frombuffer(payload, np.bool_, chunks, at + 14 * chunks),
            [Group(Access.decode(access), language, analysis) for access, language, analysis in groups],
        )

    @classmethod
    def merge(cls, first_terms: NDArray[np.uint64], parts: Sequence[tuple["Header", NDArray[np.bool_]]]) -> Self:
        """Join headers end to end, each with the mask of its chunks that are kept."""
        return cls.of(
            first_terms,
            np.concatenate([header.serials[kept] for header, kept in parts]),
            np.concatenate([header.lengths[kept] for header, kept in parts]),
            np.concatenate([header.embedded[kept] for header, kept in parts]),
            (header.groups[number] for header, kept in parts for number in header.group_numbers[kept].tolist()),
        )

    @classmethod
    def of(
        cls,
        first_terms: NDArray[np.uint64],
        serials: NDArray[np.int64],
        lengths: NDArray[np.uint32],
        embedded: NDArray[np.bool_],
        group_of_each: Iterable[Group],
    ) -> Self:
        groups: dict[Group, int] = {}
        numbers = np.array([groups.setdefault(group, len(groups)) for group in group_of_each], np.uint16)
        return cls(first_terms, serials, lengths, numbers, embedded, list(groups))


class Segment(NamedTuple):
    id: int
    """Random, so that what is cached under it is never taken for another segment's."""
    first_serial: int
    first_block: int
    last_block: int
    postings: int
    live: NDArray[np.bool_]


def next_merge(segments: Sequence[Segment]) -> slice | None:
    """The neighbours to rewrite as one segment, or None if none need it.

    Several merge when none is more than half of the result, so a chunk is rewritten O(log n) times. One is rewritten
    alone when over a quarter of it is dead, which bounds the space that deletions hold.
    """
    alive = [int(np.count_nonzero(segment.live)) for segment in segments]
    shares = [count / len(segment.live) for count, segment in zip(alive, segments, strict=True)]
    for end in range(len(segments), 0, -1):
        found, chunks, postings, largest = None, 0, 0.0, 0
        for start in reversed(range(end)):
            chunks += alive[start]
            postings += shares[start] * segments[start].postings
            largest = max(largest, alive[start])
            if chunks > MAX_SEGMENT_CHUNKS or postings > _MERGE_UP_TO_POSTINGS:
                break
            if end - start >= _MERGE_AT_LEAST and 2 * largest <= chunks:
                found = slice(start, end)
        if found:
            return found
    return next((slice(at, at + 1) for at, share in enumerate(shares) if share < 1 - _DEAD_SHARE), None)


def load_segments(tables: Tables) -> list[Segment]:
    """The account's segments, oldest first."""
    rows = tables.run(
        "SELECT segment_id, first_serial, first_block, last_block, postings, chunks, live FROM knowledge_segments "
        "WHERE account_id = ? ORDER BY first_serial"
    )
    if not all(isinstance(value, int) for row in rows for value in row[:-1]):
        raise damaged()
    return [Segment._make([*fields, _unpacked(live, chunks)]) for *fields, chunks, live in rows]


def load_header(tables: Tables, segment: Segment) -> Header:
    header: Header | None = tables.cache.get(segment.id, "header")
    if header is None:
        (payload,) = load_blocks(tables, [segment.first_block - 1])
        header = Header.decode(payload)
        tables.cache.put(segment.id, "header", header, 2 * len(payload) + _GROUP_BYTES * len(header.groups))
    expected = len(segment.live), segment.first_serial, segment.last_block + 1 - segment.first_block
    if (len(header.serials), header.serials[0], len(header.first_terms)) != expected:
        raise damaged()
    return header


def load_blocks(tables: Tables, numbers: Sequence[int]) -> list[bytes]:
    sql = "SELECT number, payload FROM knowledge_blocks WHERE account_id = ? AND number IN"
    found: dict[int, bytes] = dict(tables.run_in(sql, numbers))
    return [verified(found.get(number)) for number in numbers]


def insert_segment(tables: Tables, header: Header, blocks: Sequence[bytes], postings: int) -> Segment:
    [(start,)] = tables.run("SELECT coalesce(max(last_block), 0) + 1 FROM knowledge_segments WHERE account_id = ?")
    live = np.ones(len(header.serials), np.bool_)
    segment = Segment(secrets.randbits(63), int(header.serials[0]), start + 1, start + len(blocks), postings, live)
    tables.run(
        "INSERT INTO knowledge_segments VALUES (?, ?, ?, ?, ?, ?, ?, ?)", *segment[:-1], len(live), _packed(live)
    )
    tables.session.execute_many(
        "INSERT INTO knowledge_blocks VALUES (?, ?, ?)",
        (
            (tables.account_id, number, with_checksum(block))
            for number, block in enumerate([header.encode(), *blocks], start)
        ),
    )
    return segment


def save_live(tables: Tables, segment: Segment) -> None:
    tables.session.execute(
        "UPDATE knowledge_segments SET live = ? WHERE account_id = ? AND segment_id = ?",
        (_packed(segment.live), tables.account_id, segment.id),
    )


def delete_segment(tables: Tables, segment: Segment) -> None:
    numbers = segment.first_block - 1, segment.last_block
    tables.run("DELETE FROM knowledge_blocks WHERE account_id = ? AND number BETWEEN ? AND ?", *numbers)
    tables.run("DELETE FROM knowledge_segments WHERE account_id = ? AND segment_id = ?", segment.id)
    tables.cache.forget(segment.id)


def delete_index(tables: Tables) -> None:
    tables.run("DELETE FROM knowledge_blocks WHERE account_id = ?")
    tables.run("DELETE FROM knowledge_segments WHERE account_id = ?")


def _packed(mask: NDArray[np.bool_]) -> bytes:
    return with_checksum(np.packbits(mask).tobytes())


def _unpacked(blob: bytes, size: int) -> NDArray[np.bool_]:
    bits = np.frombuffer(verified(blob), np.uint8)
    if len(bits) != (size + 7) // 8:
        raise damaged()
    return np.unpackbits(bits, count=size).view(np.bool_)


class VisibleSegment(NamedTuple):
    """A segment that has visible chunks."""

    segment: Segment
    header: Header
    positions: NDArray[np.int32]
    """For each of its chunks, the position in the view, or -1."""


class View(NamedTuple):
    """The chunks that one caller may see, numbered from 0 in order of serial.

    Ranking reads nothing else, so hidden chunks cannot influence it.
    """

    stamp: int
    key: bytes
    """The same for all callers who see the same chunks, so that they share what is cached."""
    parts: list[VisibleSegment]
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
                np.array([value_of(group) for group in header.groups], kind)[header.group_numbers[positions >= 0]]
                for _, header, positions in self.parts
            ]
        )


def view_of(tables: Tables, stamp: int, viewer: Viewer) -> View | None:
    """The caller's view of the account at `stamp`, or None if it is empty."""
    cache = tables.cache
    key = cache.get(stamp, viewer)
    view: View | None = cache.get(stamp, key) if key else None
    if view is not None:
        return view
    masks = [(segment, _visible_mask(tables, segment, viewer)) for segment in _cached_segments(tables, stamp)]
    if not any(mask.any() for _, mask in masks):
        return None
    key = hashlib.blake2b(b"".join(np.packbits(mask).tobytes() for _, mask in masks), digest_size=16).digest()
    cache.put(stamp, viewer, key, _viewer_bytes(viewer))
    view = cache.get(stamp, key)
    if view is None:
        view = _build_view(tables, stamp, key, [(segment, mask) for segment, mask in masks if mask.any()])
        cache.put(stamp, key, view, 12 * len(view.serials) + sum(part.positions.nbytes for part in view.parts))
    return view


def evict_stale(tables: Tables, still_used: frozenset[int] = frozenset()) -> None:
    """Free what was cached for the account's earlier state, deleted text included."""
    for owner in (tables.cache.get(tables.account_id, "owners") or frozenset()) - still_used:
        tables.cache.forget(owner)
    tables.cache.forget(tables.account_id)


def _cached_segments(tables: Tables, stamp: int) -> list[Segment]:
    segments: list[Segment] | None = tables.cache.get(stamp, "segments")
    if segments is None:
        segments = load_segments(tables)
        if not segments:  # an account's row is deleted with its last chunk
            raise damaged()
        owners = frozenset({stamp, *(segment.id for segment in segments)})
        evict_stale(tables, owners)
        tables.cache.put(tables.account_id, "owners", owners, 100 * len(owners))
        tables.cache.put(stamp, "segments", segments, sum(300 + segment.live.nbytes for segment in segments))
    return segments


def _visible_mask(tables: Tables, segment: Segment, viewer: Viewer) -> NDArray[np.bool_]:
    header = load_header(tables, segment)
    verdicts: NDArray[np.bool_] | None = tables.cache.get(segment.id, viewer)
    if verdicts is None:
        verdicts = np.array([is_visible(group.access, viewer) for group in header.groups])
        tables.cache.put(segment.id, viewer, verdicts, verdicts.nbytes + _viewer_bytes(viewer))
    return verdicts.take(header.group_numbers) & segment.live


def _build_view(tables: Tables, stamp: int, key: bytes, masks: list[tuple[Segment, NDArray[np.bool_]]]) -> View:
    parts, serials, lengths, count, has_vectors = [], [], [], 0, False
    for segment, mask in masks:
        header, offsets = load_header(tables, segment), np.flatnonzero(mask)
        positions = np.full(len(mask), -1, np.int32)
        positions[offsets] = np.arange(count, count + len(offsets))
        count += len(offsets)
        parts.append(VisibleSegment(segment, header, positions))
        serials.append(header.serials[offsets])
        lengths.append(header.lengths[offsets])
        has_vectors |= bool((header.embedded & mask).any())
    analyses = sorted({(group.language, group.analysis) for group in _visible_groups(parts)})
    return View(stamp, key, parts, np.concatenate(serials), np.concatenate(lengths), analyses, has_vectors)


def _visible_groups(parts: list[VisibleSegment]) -> Iterator[Group]:
    for _, header, positions in parts:
        numbers = np.flatnonzero(np.bincount(header.group_numbers.compress(positions >= 0)))
        yield from map(header.groups.__getitem__, numbers.tolist())


def _viewer_bytes(viewer: Viewer) -> int:
    return _TAG_BYTES * (len(viewer.permissions) + len(viewer.cases))
