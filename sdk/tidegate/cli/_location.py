"""Where a command's store is: a SQLite file or a PostgreSQL schema, named directly or by an environment variable."""

import argparse
import os
import re
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from tidegate._errors import ConfigurationError

if TYPE_CHECKING:
    from tidegate._sql.database import Database, Format

T = TypeVar("T")

# What may hold a password is never taken for a path, which errors repeat.
_CONNECTION = re.compile(r"://|^\s*postgres[\w+]*:|^\s*\w+\s*=|:[^/\\]+@")
_OTHER_URL = re.compile(r"\s*(?!postgres)[\w+:]+://")
_PASSWORD = re.compile(r"://.*@|:[^/\\]+@|password\s*=", re.IGNORECASE | re.DOTALL)


def add_store_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "store",
        metavar="STORE",
        help="a SQLite file, a PostgreSQL URL, or env:NAME for the one in that environment variable, "
        "which keeps a password out of the process list and the shell's history",
    )
    parser.add_argument("--schema", metavar="NAME", help="the PostgreSQL schema (default: tidegate)")
    parser.add_argument(
        "--timeout", type=float, default=10, metavar="SECONDS", help="the longest wait for the database (default: 10)"
    )
    parser.add_argument(
        "--format",
        choices=["terminal", "json"],
        default="terminal",
        help="`json` gives every field, as one object in ASCII (default: terminal)",
    )


class Location(NamedTuple):
    """A store's file or URL, as the command line gave it."""

    address: str
    schema: str | None
    """None for a SQLite file."""
    timeout: float

    @classmethod
    def of(cls, options: argparse.Namespace) -> "Location":
        address = _from_environment(options.store[4:]) if options.store.startswith("env:") else options.store
        if address.strip() in ("", ":memory:"):
            raise ConfigurationError("STORE names no store: give a SQLite file, a PostgreSQL URL or env:NAME")
        if _OTHER_URL.match(address):
            raise ConfigurationError("STORE is another kind of URL: give a SQLite file's path, or postgresql://...")
        if _CONNECTION.search(address) and not os.path.isfile(address):  # noqa: PTH113, as Path's can raise
            return cls(address, "tidegate" if options.schema is None else options.schema, options.timeout)
        if options.schema is not None:
            raise ConfigurationError("--schema is for PostgreSQL, and STORE is a path: remove it, or give a URL")
        return cls(address, None, options.timeout)

    def existing(self, sqlite: "Format", postgres: "Format") -> "Database":
        """The database, if it holds these tables at their current version. Nothing is created or migrated."""
        from tidegate._sql.postgres import PostgresDatabase
        from tidegate._sql.sqlite import SqliteDatabase

        if self.schema is None:
            return SqliteDatabase(self.address, sqlite, timeout=self.timeout, migrate=False)
        return PostgresDatabase(self.address, postgres, schema=self.schema, timeout=self.timeout, migrate=False)

    def open(self, sqlite: Callable[..., T], postgres: Callable[..., T]) -> T:
        """A store of one of these classes. Call `existing` first, since a store creates what it does not find."""
        if self.schema is None:
            return sqlite(self.address, timeout=self.timeout)
        return postgres(self.address, schema=self.schema, timeout=self.timeout)


def without_passwords(message: str, arguments: Iterable[str]) -> str:
    """`message` without the arguments that may hold a password. An error can repeat a misplaced URL."""
    for argument in sorted(arguments, key=len, reverse=True):
        value = re.sub(r"^--[\w-]+=", "", argument)
        if _PASSWORD.search(value) and not os.path.exists(value):  # noqa: PTH110, as Path's can raise
            message = message.replace(repr(value)[1:-1], "***").replace(value, "***")
    return message


def _from_environment(name: str) -> str:
    if not name.isidentifier():
        raise ConfigurationError("env: takes the name of a variable, with no $, as in env:DATABASE_URL")
    if not os.environ.get(name, "").strip():
        raise ConfigurationError(f"the environment variable {name} is not set: export the store's URL or path in it")
    return os.environ[name]
