"""Changes one account's chunks and index together, within one transaction."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from tidegate._sql.database import Row
from tidegate.knowledge._store._checksums import damaged
from tidegate.knowledge._store._embedding import mismatch, same_embedder
from tidegate.knowledge._store._index import (
    delete_index,
    delete_segment,
    insert_segment,
    load_blocks,
    load_roster,
    load_segments,
    save_live,
)
from tidegate.knowledge._store._postings import Postings
from tidegate.knowledge._store._segments import Roster, Segment, next_merge
from tidegate.knowledge._store._staging import Batch, Entry
from tidegate.knowledge._store._tables import Stored, Tables
from tidegate.knowledge._store._vectors import VectorRow, Vectors, stored_vectors


class Writer:
    """Call `finish` before the transaction commits."""

    def __init__(self, tables: Tables, vectors: Vectors) -> None:
        self.tables = tables
        self._vectors = vectors
        account = tables.account()
        self.next_serial = account.next_serial if account else 0
        self._embedder = account.embedder if account else None
        self._segments: list[Segment] | None = None
        self._indexed_from = 0
        self._changed = False
        self.removed = 0

    def put(self, batch: Batch) -> list[int]:
        """Write what differs from the stored chunks. Gives the serials that the batch's ids had."""
        if batch.fingerprint is not None:
            self._adopt(batch.fingerprint)
        stored = self.tables.stored([entry.chunk_id for entry in batch.entries])
        changed = [entry for entry in batch.entries if not self._is_current(stored.get(entry.chunk_id), entry)]
        entries = self._with_stored_vectors(changed, stored)
        self.remove([stored[entry.chunk_id].serial for entry in entries if entry.chunk_id in stored])
        if entries:
            self._insert(entries)
            self._tidy()
        return [old.serial for old in stored.values()]

    def refresh(self, batch: Batch) -> None:
        """Put a batch that was made from stored chunks, except those that have since been changed or deleted."""
        stored = self.tables.stored([entry.chunk_id for entry in batch.entries])
        digests = {old.digest for old in stored.values()}
        self.put(batch._replace(entries=[entry for entry in batch.entries if entry.digest in digests]))

    def remove(self, serials: Sequence[int]) -> None:
        self.tables.delete_chunks(serials)
        segments = self._index()
        firsts = [segment.first_serial for segment in segments]
        by_segment = defaultdict(list)
        for serial in serials:
            if serial >= self._indexed_from:
                by_segment[bisect_right(firsts, serial) - 1].append(serial)
        if -1 in by_segment:
            raise damaged()
        for place, dead in by_segment.items():
            segment = segments[place]
            listed = load_roster(self.tables, segment).serials
            offsets = listed.searchsorted(dead)
            if (listed.take(offsets, mode="clip") != dead).any():
                raise damaged()
            segment.live[offsets] = False
            save_live(self.tables, segment)
        self.removed += len(serials)

    def drop_index(self, fingerprint: bytes | None) -> None:
        """Start afresh, after which every chunk must be put again. Another embedder's vectors are dropped too."""
        delete_index(self.tables)
        self._segments, self._indexed_from, self._changed = [], self.next_serial, True
        if fingerprint and self._embedder and not same_embedder(self._embedder, fingerprint, strictly=True):
            self.tables.forget_vectors()
            self._embedder = fingerprint

    def finish(self) -> None:
        if self._changed or self.removed:
            self._tidy()
            if self._index():
                self.tables.save_account(self.next_serial, self._embedder)
            else:
                self.tables.erase()

    def _index(self) -> list[Segment]:
        if self._segments is None:
            self._segments = load_segments(self.tables)
        return self._segments

    def _adopt(self, fingerprint: bytes) -> None:
        if self._embedder is None or not same_embedder(self._embedder, fingerprint):
            if self._embedder is not None and self.tables.has_vectors():
                raise mismatch()
            self._embedder = fingerprint
            self.tables.save_account(self.next_serial, fingerprint)

    def _is_current(self, old: Stored | None, entry: Entry) -> bool:
        if old is None or old.serial < self._indexed_from:
            return False
        same = old.digest == entry.digest and old.analysis == entry.group.analysis
        return same and (old.embedded or entry.vector is None)

    def _with_stored_vectors(self, entries: list[Entry], stored: dict[str, Stored]) -> list[Entry]:
        """A process without an embedder can change a chunk's permissions, and the chunk keeps its vector."""
        digests = {
            entry.chunk_id: entry.text_digest
            for entry in entries
            if entry.vector is None and entry.chunk_id in stored and stored[entry.chunk_id].embedded
        }
        found = stored_vectors(self._vectors, self.tables, digests)
        return [entry._replace(vector=found[entry.chunk_id]) if entry.chunk_id in found else entry for entry in entries]

    def _insert(self, entries: list[Entry]) -> None:
        numbered = list(enumerate(entries, start=self.next_serial))
        self.tables.insert_chunks(_row(serial, entry) for serial, entry in numbered)
        if rows := [VectorRow(serial, e.group.access, e.vector) for serial, e in numbered if e.vector is not None]:
            self._vectors.insert(self.tables, rows)
        postings = Postings.invert([entry.terms for entry in entries])
        first_terms, blocks = postings.to_blocks()
        roster = Roster.of(
            first_terms,
            np.arange(self.next_serial, self.next_serial + len(entries)),
            np.array([len(entry.terms) // 8 for entry in entries], np.uint32),
            np.array([entry.vector is not None for entry in entries]),
            (entry.group for entry in entries),
        )
        self._index().append(insert_segment(self.tables, roster, blocks, len(postings.keys)))
        self.next_serial += len(entries)
        self._changed = True

    def _tidy(self) -> None:
        segments = self._index()
        while run := next_merge(segments):
            merged = self._merge([segment for segment in segments[run] if segment.live.any()])
            for segment in segments[run]:
                delete_segment(self.tables, segment)
            segments[run] = merged

    def _merge(self, segments: list[Segment]) -> list[Segment]:
        """One segment with the live chunks of all, or none if there are none."""
        if not segments:
            return []
        rosters = [(load_roster(self.tables, segment), segment.live) for segment in segments]
        postings = Postings.merge(
            (Postings.from_blocks(load_blocks(self.tables, range(each.first_block, each.last_block + 1))), each.live)
            for each in segments
        )
        first_terms, blocks = postings.to_blocks()
        return [insert_segment(self.tables, Roster.merge(first_terms, rosters), blocks, len(postings.keys))]


def _row(serial: int, entry: Entry) -> Row:
    chunk_id, source_id, (_, language, analysis), digest, text_digest, body, _, vector = entry
    return serial, chunk_id, source_id, language, analysis, int(vector is not None), digest, text_digest, body
