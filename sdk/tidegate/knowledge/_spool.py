"""Holds the documents of a sync, and a list of what its target holds, in a private temporary database.

SQLite sorts and joins them in a small cache, so memory does not grow with the corpus. The file has no name, and goes
with the process.
"""

import hashlib
import pickle
import sqlite3
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple, get_args

from tidegate._errors import StoreUnavailableError
from tidegate._principal import MAX_KEY_BYTES
from tidegate.knowledge._narrowing import Claim, claim_of
from tidegate.knowledge._types import KnowledgeChunk, json_of

Row = tuple[Any, ...]
State = Literal["added", "updated", "unchanged", "absent", "emptied", "divided", "refused", "foreign"]
"""`divided` is a title whose files are now sources of their own. `foreign` is held by another part."""

_ROWS_AT_ONCE = 256
_SUFFIX_BYTES = 32
_TABLES = """
    PRAGMA journal_mode = OFF;
    CREATE TABLE pieces (number INTEGER PRIMARY KEY, source_id TEXT, path TEXT, chunk_id TEXT, digest BLOB);
    CREATE TABLE bodies (number INTEGER PRIMARY KEY, body BLOB);
    CREATE TABLE blanks (source_id TEXT, claim BLOB);
    CREATE TABLE refused (source_id TEXT, path TEXT, claim BLOB);
    CREATE TABLE arrivals (text_hash INTEGER, claim BLOB, PRIMARY KEY (text_hash, claim)) WITHOUT ROWID;
    CREATE TABLE held (chunk_id TEXT, source_id TEXT, part TEXT, digest BLOB);
    CREATE TABLE divided (source_id TEXT, path TEXT, PRIMARY KEY (source_id, path));
    CREATE TABLE clashes (source_id TEXT PRIMARY KEY);
    CREATE TABLE sources (source_id TEXT PRIMARY KEY, state TEXT, part TEXT, chunks INTEGER, held INTEGER);
"""
# A file stays a source of its own when the other with its title goes, so that its id does not change back.
_DIVIDE = """
    WITH files AS (SELECT source_id, path FROM pieces WHERE path NOT NULL UNION SELECT source_id, path FROM refused)
    INSERT INTO divided SELECT source_id, path FROM files WHERE path != source_id AND (
        source_id IN (SELECT source_id FROM files GROUP BY source_id HAVING count(path) > 1)
        OR path IN (SELECT source_id FROM held)
    )
"""
_FIND_CLASHES = """
    INSERT INTO clashes
    SELECT source_id FROM pieces WHERE chunk_id IN (
        SELECT chunk_id FROM pieces GROUP BY chunk_id HAVING min(source_id) != max(source_id)
    )
    UNION
    SELECT pieces.source_id FROM held JOIN pieces USING (chunk_id)
    WHERE held.source_id != pieces.source_id AND (
        held.source_id IN (SELECT source_id FROM refused)
        OR (held.part != :part)
        OR (:part NOT NULL AND held.part IS NULL AND held.source_id NOT IN (
            SELECT source_id FROM pieces UNION SELECT source_id FROM divided
        ))
    )
"""
_COMPARE = """
    WITH sides AS (
        SELECT source_id, 1 AS given, 0 AS held, digest IN (SELECT digest FROM held) AS same, NULL AS part FROM pieces
        UNION ALL SELECT source_id, 0, 1, 0, part FROM held
        UNION ALL SELECT source_id, 0, 0, 0, NULL FROM refused
    ), totals AS (
        SELECT source_id, sum(given) AS given, sum(held) AS held, sum(same) AS same, max(part) AS part,
            count(part) AS placed,
            source_id IN (SELECT source_id FROM blanks UNION SELECT source_id FROM divided) AS named,
            source_id IN (SELECT source_id FROM refused UNION SELECT source_id FROM clashes) AS refused
        FROM sides GROUP BY source_id
    )
    INSERT INTO sources SELECT source_id, CASE
        WHEN part != :part THEN 'foreign'
        WHEN refused THEN 'refused'
        WHEN NOT given AND source_id IN (SELECT source_id FROM divided) THEN 'divided'
        WHEN NOT given AND named THEN 'emptied'
        WHEN NOT given THEN 'absent'
        WHEN NOT held THEN 'added'
        WHEN same = given AND held = given AND (placed = held OR coalesce(:part, part) IS NULL) THEN 'unchanged'
        ELSE 'updated'
    END, coalesce(:part, part), given, held
    FROM totals WHERE given OR refused OR :part IS NULL OR part = :part OR (named AND part IS NULL)
"""


class Piece(NamedTuple):
    number: int
    chunk: KnowledgeChunk
    path: str | None


class Total(NamedTuple):
    sources: int = 0
    chunks: int = 0
    """How many chunks were given."""
    held: int = 0
    """How many of the sources the target has."""


class Source(NamedTuple):
    source_id: str
    part: str | None
    """The part that it is to be in."""
    chunks: int
    """How many chunks were given."""
    held: int
    """How many chunks the target has."""


class Spool:
    """The temporary database of one sync. Every method blocks, and any thread may call one."""

    def __init__(self, digest: Callable[[KnowledgeChunk, bytes], bytes]) -> None:
        self._digest = digest
        self._lock = threading.RLock()  # a cancelled sync closes the spool while its thread may be using it
        self._fault: str | None = None
        self._connection = sqlite3.connect("", check_same_thread=False)
        self._connection.executescript(_TABLES)

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def add_pieces(self, pieces: Sequence[Piece]) -> None:
        bodies = {number: json_of(chunk) for number, chunk, _ in pieces}
        rows = [
            (number, chunk.source_id, path, chunk.chunk_id, self._digest(chunk, bodies[number]))
            for number, chunk, path in pieces
        ]
        self._run_many("REPLACE INTO pieces VALUES (?, ?, ?, ?, ?)", rows)
        self._run_many("REPLACE INTO bodies VALUES (?, ?)", bodies.items())

    def add_blank(self, source_id: str, claim: Claim) -> None:
        self._run("INSERT INTO blanks VALUES (?, ?)", (source_id, pickle.dumps(claim)))

    def add_refused(self, source_id: str, path: str | None, claim: Claim) -> None:
        self._run("INSERT INTO refused VALUES (?, ?, ?)", (source_id, path, pickle.dumps(claim)))

    def add_held(self, held: Iterable[Row]) -> None:
        self._run_many("INSERT INTO held VALUES (?, ?, ?, ?)", held)

    def compare(self, part: str | None) -> dict[State, Total]:
        """Give each source its `State`, once all has been added. Those outside `part` that were not given have none."""
        self._divide_titles()
        self._run("CREATE INDEX pieces_by_id ON pieces (chunk_id)")
        self._run(_FIND_CLASHES, {"part": part})
        self._number_repeats()
        self._run(_COMPARE, {"part": part})
        self._run("CREATE INDEX pieces_by_source ON pieces (source_id)")
        self._run("CREATE INDEX refused_by_source ON refused (source_id)")
        self._run("CREATE INDEX blanks_by_source ON blanks (source_id)")
        self._run("CREATE INDEX sources_by_state ON sources (state, source_id)")
        rows = self._run("SELECT state, count(*), sum(chunks), sum(held > 0) FROM sources GROUP BY state")
        return dict.fromkeys(get_args(State), Total()) | {state: Total(*sums) for state, *sums in rows}

    def clashes(self, count: int) -> list[str]:
        """Some sources that were refused for a chunk id that another source has."""
        return [source_id for (source_id,) in self._run("SELECT source_id FROM clashes LIMIT ?", (count,))]

    def sources(self, state: State, after: str, count: int) -> list[Source]:
        sql = "SELECT source_id, part, chunks, held FROM sources WHERE state = ? AND source_id > ? ORDER BY 1 LIMIT ?"
        return [Source(*row) for row in self._run(sql, (state, after, count))]

    def chunks(self, source_id: str) -> Iterator[KnowledgeChunk]:
        return (chunk for _, chunk, _ in self._pieces("source_id = ?", source_id))

    def claims(self, source_id: str) -> list[Claim]:
        """The claims of a source's documents. Blank documents count only if there is no other."""
        claims = [*map(claim_of, self.chunks(source_id)), *self._claims_in("refused", "source_id", source_id)]
        return claims or self._claims_in("blanks", "source_id", source_id)

    def index_arrivals(self) -> bool:
        """Index the claims of new sources by their text, for `claims_on`, and return whether there are any."""
        for _, source_id in self._pages(
            "SELECT rowid, source_id FROM sources WHERE NOT held AND rowid > ? ORDER BY 1 LIMIT ?"
        ):
            claims = self.claims(source_id)
            of_file = {name: value for claim in claims for name, value in claim.of_file.items()}
            rows = ((claim.text_hash, pickle.dumps(claim._replace(of_file=of_file))) for claim in claims)
            self._run_many("INSERT OR IGNORE INTO arrivals VALUES (?, ?)", rows)
        return bool(self._run("SELECT 1 FROM arrivals LIMIT 1"))

    def claims_on(self, text_hashes: Iterable[int]) -> list[Claim]:
        """The claims of the documents that have one of these texts, in sources that the target does not hold."""
        return [claim for each in text_hashes for claim in self._claims_in("arrivals", "text_hash", each)]

    def _claims_in(self, table: str, column: str, value: object) -> list[Claim]:
        return [
            pickle.loads(claim) for (claim,) in self._run(f"SELECT claim FROM {table} WHERE {column} = ?", (value,))
        ]

    def _divide_titles(self) -> None:
        """Where files share a title, make each one's path its source id, and part of its chunks' ids."""
        self._run(_DIVIDE)
        is_divided = "(source_id, path) IN (SELECT source_id, path FROM divided)"
        if self._run("SELECT 1 FROM divided LIMIT 1"):
            for number, chunk, path in self._pieces(is_divided):
                citation = chunk.citation.model_copy(update={"source_id": path})
                chunk_id = hashlib.sha256(f"{path}\0{chunk.chunk_id}".encode()).hexdigest()[:24]
                moved = chunk.model_copy(update={"chunk_id": chunk_id, "source_id": path, "citation": citation})
                self.add_pieces([Piece(number, moved, path)])
            # The title stays refused too, since it may hold the file's old chunks.
            self._run(f"INSERT INTO refused SELECT path, path, claim FROM refused WHERE {is_divided}")

    def _number_repeats(self) -> None:
        """Tell apart the pieces that have one id, by their content and not by the order in which they came."""
        self._run(
            "CREATE TABLE repeats AS SELECT number, digest, row_number() OVER (PARTITION BY digest) AS copy "
            "FROM pieces WHERE chunk_id IN (SELECT chunk_id FROM pieces GROUP BY chunk_id HAVING count(*) > 1)"
        )
        sql = (
            "SELECT repeats.rowid, number, path, repeats.digest, copy, body FROM repeats "
            "JOIN pieces USING (number) JOIN bodies USING (number) WHERE repeats.rowid > ? ORDER BY 1 LIMIT ?"
        )
        for _, number, path, digest, copy, body in self._pages(sql):
            chunk = KnowledgeChunk.model_validate_json(body)
            stem = chunk.chunk_id.encode()[: MAX_KEY_BYTES - _SUFFIX_BYTES].decode(errors="ignore")
            numbered = chunk.model_copy(update={"chunk_id": f"{stem}#{digest.hex()[:20]}-{copy}"})
            self.add_pieces([Piece(number, numbered, path)])

    def _pieces(self, condition: str, *parameters: str) -> Iterator[tuple[int, KnowledgeChunk, str | None]]:
        sql = f"SELECT number, body, path FROM pieces JOIN bodies USING (number) WHERE {condition}"
        for number, body, path in self._pages(f"{sql} AND number > ? ORDER BY number LIMIT ?", *parameters):
            yield number, KnowledgeChunk.model_validate_json(body), path

    def _pages(self, sql: str, *parameters: str) -> Iterator[Row]:
        """The rows of a statement whose last parameters are the last value seen in its first column, and a limit."""
        rows = self._run(sql, (*parameters, 0, _ROWS_AT_ONCE))
        while rows:
            yield from rows
            rows = self._run(sql, (*parameters, rows[-1][0], _ROWS_AT_ONCE)) if len(rows) == _ROWS_AT_ONCE else []

    def _run(self, sql: str, parameters: Any = ()) -> list[Row]:
        with self._using() as connection:
            return connection.execute(sql, parameters).fetchall()

    def _run_many(self, sql: str, rows: Iterable[Row]) -> None:
        with self._using() as connection:
            connection.executemany(sql, rows)

    @contextmanager
    def _using(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            if self._fault is None:
                try:
                    yield self._connection
                except sqlite3.DatabaseError as error:
                    self._fault = str(error)
        if self._fault is not None:  # for good, since without a journal a failed write leaves the tables in any state
            raise StoreUnavailableError(
                f"A sync keeps its documents in a temporary file, which failed ({self._fault}). "
                "Point TMPDIR at a folder with space."
            )
