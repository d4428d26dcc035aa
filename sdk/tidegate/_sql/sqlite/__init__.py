"""A SQLite file shared by many threads and processes."""

from tidegate._sql.sqlite._database import SqliteDatabase

__all__ = ["SqliteDatabase"]
