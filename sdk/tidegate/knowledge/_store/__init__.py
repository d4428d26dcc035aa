"""The built-in stores: one index, written in portable SQL, on SQLite or PostgreSQL.

An account's chunks are rows, each with a serial number that only grows. Its index is a list of immutable segments,
each covering a range of serials. A write adds a segment, marks replaced chunks dead, merges neighbours of similar
size and gives the account a new stamp. A search reads the stamp, takes the caller's view of the segments, and ranks
within that view alone, or within several if accounts are shared.
"""

from tidegate.knowledge._store.store import PostgresKnowledgeStore, SqliteKnowledgeStore

__all__ = ["PostgresKnowledgeStore", "SqliteKnowledgeStore"]
