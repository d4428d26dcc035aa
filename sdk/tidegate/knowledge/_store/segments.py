"""The inverted index: its segments, and how they are stored, merged and looked up.

A segment indexes the chunks in one range of serials, and is stored as a header followed by blocks of postings. Once
it is written, only its mask of live chunks changes. All stored numbers are little-endian.
"""

import secrets
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from tidegate.knowledge._store.cache import Owner
from tidegate.knowledge._store.header import Header, is_format_1, may_hold, vocabulary_of
from tidegate.knowledge._store.tables import Tables, damaged, verified, with_checksum

MAX_SEGMENT_CHUNKS = 0xFFFF
_OFFSET_BITS = np.uint64(MAX_SEGMENT_CHUNKS)
_BLOCK_BYTES = 4_000
_MAX_FREQUENCY = 255  # BM25 has long since levelled off
_MERGE_AT_LEAST = 4
_MERGE_UP_TO_POSTINGS = 3_000_000  # bounds the memory of a merge, and the pause of the write that causes it
_DEAD_SHARE = 0.25
_FEW_TERMS = 200  # more than a long question has
_HEADER_BYTES = 2_500  # in the cache, besides its payload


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

    def to_blocks(self) -> tuple[NDArray[np.uint64], NDArray[np.uint64], list[bytes]]:
        """The first term of each block, all the terms, and the blocks."""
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
        return terms[firsts], terms, blocks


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


class Segment(NamedTuple):
    account_id: str
    id: int
    """Random, so that what is cached under it is never taken for another segment's."""
    first_serial: int
    first_block: int
    last_block: int
    postings: int
    live: NDArray[np.bool_]

    @property
    def owner(self) -> Owner:
        return self.account_id, self.id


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
    return [Segment._make([tables.account_id, *fields, _unpacked(live, chunks)]) for *fields, chunks, live in rows]


def load_header(tables: Tables, segment: Segment) -> Header:
    header: Header | None = tables.cache.get(segment.owner, "header")
    if header is None:
        (payload,) = load_blocks(tables.of(segment.account_id), [segment.first_block - 1])
        if is_format_1(payload):
            payload = Header.decode_format_1(payload).encode()
        header = Header.decode(payload)
        tables.cache.put(segment.owner, "header", header, len(payload) + _HEADER_BYTES)
    expected = len(segment.live), segment.first_serial, segment.last_block + 1 - segment.first_block
    if (len(header.serials), header.serials[0], len(header.first_terms)) != expected:
        raise damaged()
    return header


def look_up(
    tables: Tables, segments: Sequence[Segment], hashes: NDArray[np.uint64]
) -> Iterator[tuple[int, int, NDArray[np.uint16], NDArray[np.uint8]]]:
    """The postings of some terms in segments of one account, hidden and dead chunks included.

    Each is a place in `hashes`, a place in `segments`, the offsets of the chunks that hold the term there, and how
    often each does. Blocks that are not cached are read together, which is one round trip.
    """
    wanted = []
    for place, segment in enumerate(segments):
        header = load_header(tables, segment)
        held = _possible(tables, segment, header, hashes)
        afters = header.first_terms.searchsorted(hashes[held], side="right").tolist()
        wanted += [
            (index, place, segment.first_block + after - 1)
            for index, after in zip(held.tolist(), afters, strict=True)
            if after
        ]
    owners = {number: segments[place].owner for _, place, number in wanted}
    blocks = {number: tables.cache.get(owner, number) for number, owner in owners.items()}
    if missing := [number for number, block in blocks.items() if block is None]:
        for number, payload in zip(missing, load_blocks(tables.of(segments[0].account_id), missing), strict=True):
            blocks[number] = Block.decode(payload)
            tables.cache.put(owners[number], number, blocks[number], len(payload))
    for index, place, number in wanted:
        if found := blocks[number].find(hashes[index]):
            yield index, place, found[0], found[1]


def _possible(tables: Tables, segment: Segment, header: Header, hashes: NDArray[np.uint64]) -> NDArray[np.intp]:
    """The places of the hashes that a segment may hold.

    Format 1 stored no vocabulary. Making one reads every block, which pays only for the spellings of a typing error.
    """
    if len(header.vocabulary):
        return np.flatnonzero(may_hold(header.vocabulary, hashes))
    if len(hashes) <= _FEW_TERMS or not len(header.first_terms):
        return np.arange(len(hashes))

    def read() -> NDArray[np.uint32]:
        return vocabulary_of(np.concatenate([Block.decode(block).terms for block in all_blocks(tables, segment)]))

    return np.flatnonzero(may_hold(tables.cache.array(segment.owner, "vocabulary", read), hashes))


def all_blocks(tables: Tables, segment: Segment) -> list[bytes]:
    return load_blocks(tables.of(segment.account_id), range(segment.first_block, segment.last_block + 1))


def load_blocks(tables: Tables, numbers: Sequence[int]) -> list[bytes]:
    sql = "SELECT number, payload FROM knowledge_blocks WHERE account_id = ? AND number IN"
    found: dict[int, bytes] = dict(tables.run_in(sql, numbers))
    return [verified(found.get(number)) for number in numbers]


def insert_segment(tables: Tables, header: Header, blocks: Sequence[bytes], postings: int) -> Segment:
    [(start,)] = tables.run("SELECT coalesce(max(last_block), 0) + 1 FROM knowledge_segments WHERE account_id = ?")
    live = np.ones(len(header.serials), np.bool_)
    segment = Segment(
        tables.account_id, secrets.randbits(63), int(header.serials[0]), start + 1, start + len(blocks), postings, live
    )
    tables.run(
        "INSERT INTO knowledge_segments VALUES (?, ?, ?, ?, ?, ?, ?, ?)", *segment[1:-1], len(live), _packed(live)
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
