"""A segment indexes the chunks in one range of serials. Once written, only its mask of live chunks changes.

Its roster is stored just before its first block. In little-endian order, it is: the numbers of chunks and of blocks
(u32 each), the first term of each block (u64 each), the chunks' serials (i64 each), lengths in terms (u32 each),
groups (u16 each) and whether they have a vector (u8 each), then the groups as a JSON list.
"""

import struct
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np
import orjson
from numpy.typing import NDArray

from tidegate.knowledge._access import Access
from tidegate.knowledge._store._postings import MAX_SEGMENT_CHUNKS

_MERGE_AT_LEAST = 4
_MERGE_UP_TO_POSTINGS = 3_000_000  # bounds the memory of a merge, and the pause of the write that causes it
_DEAD_SHARE = 0.25
_COUNTS = struct.Struct("<II")


class Group(NamedTuple):
    """What many chunks have in common."""

    access: Access
    language: str
    analysis: str


class Segment(NamedTuple):
    id: int
    """Random, so that what is cached under it is never taken for another segment's."""
    first_serial: int
    first_block: int
    last_block: int
    postings: int
    live: NDArray[np.bool_]


class Roster(NamedTuple):
    """The chunks of a segment, by offset, and the directory of its blocks."""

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
    def merge(cls, first_terms: NDArray[np.uint64], parts: Sequence[tuple["Roster", NDArray[np.bool_]]]) -> Self:
        """Join rosters end to end, each with the mask of its chunks that are kept."""
        return cls.of(
            first_terms,
            np.concatenate([roster.serials[kept] for roster, kept in parts]),
            np.concatenate([roster.lengths[kept] for roster, kept in parts]),
            np.concatenate([roster.embedded[kept] for roster, kept in parts]),
            (roster.groups[number] for roster, kept in parts for number in roster.group_numbers[kept].tolist()),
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


def next_merge(segments: Sequence[Segment]) -> slice | None:
    """The neighbours to rewrite as one segment, or None when all is tidy.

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
