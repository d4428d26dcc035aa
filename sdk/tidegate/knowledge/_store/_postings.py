"""Which chunks of a segment hold which terms, and the blocks in which that is stored.

A block holds the lists of a few neighbouring terms. In little-endian order, it is: the number of terms (u64), their
hashes in ascending order (u64 each), where each list ends (u32 each), the chunks' offsets in the segment (u16 each)
and the terms' frequencies (u8 each).
"""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

MAX_SEGMENT_CHUNKS = 0xFFFF
_OFFSET_BITS = np.uint64(MAX_SEGMENT_CHUNKS)
_BLOCK_BYTES = 4_000
_MAX_FREQUENCY = 255  # BM25 has long since levelled off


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
        order = joined.argsort(kind="stable")  # which finds the sorted runs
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
