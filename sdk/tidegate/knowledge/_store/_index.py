"""Loads and saves an account's segments and their blocks."""

import secrets
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tidegate.knowledge._store._checksums import damaged, seal, unseal
from tidegate.knowledge._store._segments import Roster, Segment
from tidegate.knowledge._store._tables import Tables

_GROUP_BYTES = 1_000


def load_segments(tables: Tables) -> list[Segment]:
    """Oldest first."""
    rows = tables.run(
        "SELECT segment_id, first_serial, first_block, last_block, postings, chunks, live FROM knowledge_segments "
        "WHERE account_id = ? ORDER BY first_serial"
    )
    if not all(isinstance(value, int) for row in rows for value in row[:-1]):
        raise damaged()
    return [Segment._make([*fields, _unpacked(live, chunks)]) for *fields, chunks, live in rows]


def load_roster(tables: Tables, segment: Segment) -> Roster:
    roster: Roster | None = tables.cache.get(segment.id, "roster")
    if roster is None:
        (payload,) = load_blocks(tables, [segment.first_block - 1])
        roster = Roster.decode(payload)
        tables.cache.put(segment.id, "roster", roster, 2 * len(payload) + _GROUP_BYTES * len(roster.groups))
    expected = len(segment.live), segment.first_serial, segment.last_block + 1 - segment.first_block
    if (len(roster.serials), roster.serials[0], len(roster.first_terms)) != expected:
        raise damaged()
    return roster


def load_blocks(tables: Tables, numbers: Sequence[int]) -> list[bytes]:
    sql = "SELECT number, payload FROM knowledge_blocks WHERE account_id = ? AND number IN"
    found: dict[int, bytes] = dict(tables.run_in(sql, numbers))
    return [unseal(found.get(number)) for number in numbers]


def insert_segment(tables: Tables, roster: Roster, blocks: Sequence[bytes], postings: int) -> Segment:
    [(start,)] = tables.run("SELECT coalesce(max(last_block), 0) + 1 FROM knowledge_segments WHERE account_id = ?")
    live = np.ones(len(roster.serials), np.bool_)
    segment = Segment(secrets.randbits(63), int(roster.serials[0]), start + 1, start + len(blocks), postings, live)
    tables.run(
        "INSERT INTO knowledge_segments VALUES (?, ?, ?, ?, ?, ?, ?, ?)", *segment[:-1], len(live), _packed(live)
    )
    tables.session.execute_many(
        "INSERT INTO knowledge_blocks VALUES (?, ?, ?)",
        ((tables.account_id, number, seal(block)) for number, block in enumerate([roster.encode(), *blocks], start)),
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
    return seal(np.packbits(mask).tobytes())


def _unpacked(blob: bytes, size: int) -> NDArray[np.bool_]:
    bits = np.frombuffer(unseal(blob), np.uint8)
    if len(bits) != (size + 7) // 8:
        raise damaged()
    return np.unpackbits(bits, count=size).view(np.bool_)
