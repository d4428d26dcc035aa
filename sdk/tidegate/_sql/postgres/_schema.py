"""Names, recognises and migrates the schema that holds our tables."""

from tidegate._errors import ConfigurationError, StoreFormatError
from tidegate._sql.database import Format, Session

_MAX_NAME_BYTES = 63  # PostgreSQL cuts longer names silently, which could join two schemas

_DESCRIBE = """
    SELECT current_setting('server_encoding'), count(n.oid) > 0, bool_and(has_schema_privilege(n.oid, 'USAGE')),
           count(c.oid) > 0, bool_or(c.relname = 'tidegate_formats')
    FROM pg_namespace n LEFT JOIN pg_class c ON c.relnamespace = n.oid AND c.relkind IN ('r', 'p', 'v', 'm', 'f')
    WHERE n.nspname = ?
"""


class Schema:
    def __init__(self, name: str, tables: Format) -> None:
        if not _is_usable(name):
            raise ConfigurationError(
                f"schema= must be a name of 1 to {_MAX_NAME_BYTES} printable bytes that does not start with pg_ or $."
            )
        self.name = name
        self.quoted = '"' + name.replace('"', '""') + '"'
        self._tables = tables

    def is_current(self, session: Session) -> bool:
        """Whether there is nothing to migrate. It only reads, so it works on a replica and without the right to DDL."""
        _, ours = self._inspect(session)
        return ours and self._tables.is_current(session)

    def migrate(self, session: Session) -> None:
        exists, ours = self._inspect(session)
        if ours and self._tables.is_current(session):
            return
        if not exists:  # IF NOT EXISTS would still need the right to create schemas
            session.execute(f"CREATE SCHEMA {self.quoted}")
        self._tables.migrate(session)

    def _inspect(self, session: Session) -> tuple[bool, bool]:
        """Whether the schema exists, and whether it holds our tables."""
        [(encoding, exists, allowed, occupied, ours)] = session.execute(_DESCRIBE, (self.name,))
        if encoding not in ("UTF8", "SQL_ASCII"):
            raise ConfigurationError(f"The database's encoding, {encoding}, cannot hold all text. Use a UTF8 database.")
        if exists and not allowed:
            raise ConfigurationError(f"The role may not use the schema {self.quoted}. Grant it USAGE on the schema.")
        if occupied and not ours:
            raise StoreFormatError(
                f"The schema {self.quoted} holds another program's tables. Give tidegate a schema of its own."
            )
        return exists, bool(ours)


def _is_usable(name: object) -> bool:
    return (
        isinstance(name, str)
        and name.isprintable()
        and 0 < len(name.encode()) <= _MAX_NAME_BYTES
        and not name.startswith(("pg_", "$"))
    )
