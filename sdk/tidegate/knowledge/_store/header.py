"""A segment's header: its chunks, who may see them, and the directory of its terms.

It is read without parsing, as arrays over the stored bytes. So its memory is its stored size, even where every chunk
has a tag of its own, and only the descriptions of access that a caller could meet are ever decoded.
"""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple, Self

import numpy as np
import orjson
from numpy.typing import NDArray

from tidegate.knowledge._access import Access, Viewer, is_visible

_KINDS = ("<u8", "<i8", "<u4", "<u4", "<u4", "<u4", "<u4", "<u2", "<u2", "<u2", "?", "u1")
_PAGE = 64  # descriptions are nearly alike, so a page of them shrinks tenfold and is still quick to open
_MARK = bytes(8)  # A header of format 1 starts with its number of chunks, which is never 0.


class Group(NamedTuple):
    """The access fields, language and analysis version that many chunks share."""

    access: Access
    language: str
    analysis: str


class Header(NamedTuple):
    """Stored just before a segment's first block, as: eight zero bytes, the length of each array (u32 each), the arrays
    in this order, then `analyses` as JSON.
    """

    first_terms: NDArray[np.uint64]
    """Of each block."""
    serials: NDArray[np.int64]
    """Of each chunk."""
    lengths: NDArray[np.uint32]
    """Of each chunk, in terms."""
    vocabulary: NDArray[np.uint32]
    """The top 32 bits of each term's hash, ascending. Empty in a header of format 1."""
    page_starts: NDArray[np.uint32]
    """Where each page starts in `access_pages`, and where the last ends."""
    need_keys: NDArray[np.uint32]
    """A need is a few tags or cases, of which a caller must have one. These are their checksums, need after need."""
    need_starts: NDArray[np.uint32]
    """Where each need starts in `need_keys`."""
    need_accesses: NDArray[np.uint16]
    """The description that has each need."""
    access_numbers: NDArray[np.uint16]
    """The description of each chunk."""
    analysis_numbers: NDArray[np.uint16]
    """Each chunk's place in `analyses`."""
    embedded: NDArray[np.bool_]
    """Whether each chunk has a vector."""
    access_pages: NDArray[np.uint8]
    """The distinct descriptions of access as lines of JSON, compressed with zlib in pages of 64."""
    analyses: list[tuple[str, str]]
    """The distinct pairs of a language and an analysis version."""

    @classmethod
    def of(
        cls,
        first_terms: NDArray[np.uint64],
        terms: NDArray[np.uint64],
        serials: NDArray[np.int64],
        lengths: NDArray[np.uint32],
        embedded: NDArray[np.bool_],
        group_of_each: Iterable[Group],
    ) -> Self:
        accesses: dict[Access, int] = {}
        analyses: dict[tuple[str, str], int] = {}
        numbers = [
            (accesses.setdefault(group.access, len(accesses)), analyses.setdefault(group[1:], len(analyses)))
            for group in group_of_each
        ]
        access_numbers, analysis_numbers = np.array(numbers, np.uint16).T
        encoded = [access.encode() for access in accesses]
        pages = [zlib.compress(b"\n".join(encoded[start : start + _PAGE])) for start in range(0, len(encoded), _PAGE)]
        needs = [(number, need) for number, access in enumerate(accesses) for need in _needs(access)]
        return cls(
            first_terms,
            serials,
            lengths,
            vocabulary_of(terms),
            np.cumsum([0, *map(len, pages)], dtype=np.uint32),
            _keys(name for _, need in needs for name in need),
            np.cumsum([0, *(len(need) for _, need in needs)], dtype=np.uint32)[:-1],
            np.array([number for number, _ in needs], np.uint16),
            access_numbers,
            analysis_numbers,
            embedded,
            np.frombuffer(b"".join(pages), np.uint8),
            list(analyses),
        )

    @classmethod
    def merge(
        cls,
        first_terms: NDArray[np.uint64],
        terms: NDArray[np.uint64],
        parts: Sequence[tuple["Header", NDArray[np.bool_]]],
    ) -> Self:
        """Join headers end to end, each with the mask of its chunks that are kept."""
        return cls.of(
            first_terms,
            terms,
            np.concatenate([header.serials[kept] for header, kept in parts]),
            np.concatenate([header.lengths[kept] for header, kept in parts]),
            np.concatenate([header.embedded[kept] for header, kept in parts]),
            (group for header, kept in parts for group in header._groups(kept)),
        )

    def encode(self) -> bytes:
        arrays = [np.asarray(array, kind) for array, kind in zip(self[:-1], _KINDS, strict=True)]
        counts = np.array([len(array) for array in arrays], "<u4")
        return b"".join([_MARK, *(array.tobytes() for array in (counts, *arrays)), orjson.dumps(self.analyses)])

    @classmethod
    def decode(cls, payload: bytes) -> Self:
        counts = np.frombuffer(payload, "<u4", len(_KINDS), len(_MARK))
        arrays, at = [], len(_MARK) + counts.nbytes
        for kind, count in zip(_KINDS, counts.tolist(), strict=True):
            arrays.append(np.frombuffer(payload, kind, count, at))
            at += arrays[-1].nbytes
        return cls._make([*arrays, [tuple(pair) for pair in orjson.loads(payload[at:])]])

    @classmethod
    def decode_format_1(cls, payload: bytes) -> Self:
        """Stored as: the numbers of chunks and of blocks (u32 each), the first term of each block (u64 each), the
        chunks' serials (i64 each), lengths (u32 each), groups (u16 each) and whether they have a vector (u8 each),
        then the groups as a JSON list.
        """
        chunks, blocks = np.frombuffer(payload, "<u4", 2).tolist()
        at = 8 + 8 * blocks
        groups = [Group(Access.decode(access), *rest) for access, *rest in orjson.loads(payload[at + 15 * chunks :])]
        numbers = np.frombuffer(payload, "<u2", chunks, at + 12 * chunks)
        by_group = cls.of(
            np.frombuffer(payload, "<u8", blocks, 8),
            np.empty(0, np.uint64),
            np.frombuffer(payload, "<i8", chunks, at),
            np.frombuffer(payload, "<u4", chunks, at + 8 * chunks),
            np.frombuffer(payload, np.bool_, chunks, at + 14 * chunks),
            groups,
        )
        return by_group._replace(
            access_numbers=by_group.access_numbers.take(numbers),
            analysis_numbers=by_group.analysis_numbers.take(numbers),
        )

    def encoded_accesses(self, numbers: NDArray[np.integer]) -> Iterator[bytes]:
        """The descriptions with these numbers, which should ascend."""
        for page, on_page in groupby(numbers.tolist(), lambda number: number // _PAGE):
            lines = zlib.decompress(self.access_pages[self.page_starts[page] : self.page_starts[page + 1]].data).split(
                b"\n"
            )
            yield from (lines[number % _PAGE] for number in on_page)

    def accesses(self, numbers: NDArray[np.integer]) -> Iterator[Access]:
        return map(Access.decode, self.encoded_accesses(numbers))

    def verdicts(self, viewer: Viewer) -> NDArray[np.bool_]:
        """Whether `viewer` may see each description. The needs are only a quick first test: the access rule decides."""
        verdicts = np.ones(int(self.access_numbers.max()) + 1, np.bool_)
        if len(self.need_starts):
            held = np.isin(self.need_keys, _keys([*viewer.permissions, *map(_case_name, viewer.cases)]))
            verdicts[self.need_accesses[~np.logical_or.reduceat(held, self.need_starts)]] = False
        possible = np.flatnonzero(verdicts)
        verdicts[possible] = [is_visible(access, viewer) for access in self.accesses(possible)]
        return verdicts

    def _groups(self, kept: NDArray[np.bool_]) -> Iterator[Group]:
        numbers, places = np.unique(self.access_numbers[kept], return_inverse=True)
        accesses = list(self.accesses(numbers))
        for place, analysis in zip(places.tolist(), self.analysis_numbers[kept].tolist(), strict=True):
            yield Group(accesses[place], *self.analyses[analysis])


def is_format_1(payload: bytes) -> bool:
    return not payload.startswith(_MARK)


def vocabulary_of(terms: NDArray[np.uint64]) -> NDArray[np.uint32]:
    return np.unique(_short(terms))


def may_hold(vocabulary: NDArray[np.uint32], hashes: NDArray[np.uint64]) -> NDArray[np.bool_]:
    """False for a term that no chunk has. True is seldom wrong, and may be due to a hidden or dead chunk."""
    short = _short(hashes)
    return np.equal(vocabulary.take(vocabulary.searchsorted(short), mode="clip"), short)


def _needs(access: Access) -> list[list[str]]:
    either = [sorted(access.any_permissions), sorted(map(_case_name, access.cases))]
    return [[tag] for tag in sorted(access.permissions)] + [need for need in either if need]


def _case_name(case: tuple[str, str]) -> str:
    return "\0".join(case)


def _keys(names: Iterable[str]) -> NDArray[np.uint32]:
    return np.fromiter((zlib.crc32(name.encode()) for name in names), np.uint32)


def _short(hashes: NDArray[np.uint64]) -> NDArray[np.uint32]:
    return (hashes >> np.uint64(32)).astype(np.uint32)
