"""Turns PostgreSQL's failures into ours. Its messages can quote a row or the URL, so none is passed on."""

from tidegate._errors import StoreBusyError, StoreDamagedError, StoreError, StoreFormatError, StoreUnavailableError


class ConnectionLostError(StoreUnavailableError):
    """The server hung up. A transaction that had not asked to commit has left nothing behind."""

    def __init__(self, message: str = "The connection to PostgreSQL was lost. Try again when it is back.") -> None:
        super().__init__(message)


# By SQLSTATE or its class; the first match wins.
_STATEMENT_FAILURES: list[tuple[tuple[str, ...], type[StoreError], str]] = [
    (("55P03", "40"), StoreBusyError, "Another writer held the store for too long. Try again or raise timeout=."),
    (("57014",), StoreUnavailableError, "PostgreSQL cancelled a slow statement. Try again or raise timeout=."),
    (("08", "57P", "25P03"), ConnectionLostError, "PostgreSQL closed the connection. Try again when it is back."),
    (("25006",), StoreUnavailableError, "The server is read-only. Write to, and migrate on, the primary."),
    (
        ("42501",),
        StoreUnavailableError,
        "The role lacks a right. It needs USAGE on the store's schema and access to its tables, "
        "and must own them to create or migrate the store.",
    ),
    (("53", "58"), StoreUnavailableError, "PostgreSQL is short of disk, memory or a file. See the server's log."),
    (("42P07",), StoreFormatError, "Another program's table is in the way. Give tidegate a schema of its own."),
    (("42P01", "42703", "3F000", "XX"), StoreDamagedError, "The store is damaged. Restore it from a backup."),
    (("54",), StoreError, "A value is larger than PostgreSQL allows. Shorten it."),
]

# libpq gives no SQLSTATE for a failed connection.
_CONNECTION_FAILURES = {
    "password": "the password is wrong or missing. Check the user and the password",
    "pg_hba.conf": "the server does not admit this client. Check pg_hba.conf and sslmode",
    "does not exist": "the database, the role or a certificate file does not exist. Check the URL",
    "too many": "the server has no free connection. Share one pool, or raise max_connections",
    "slots are reserved": "the server has no free connection. Share one pool, or raise max_connections",
    "database system is": "the server is starting or stopping. Try again",
    "resolve host": "the host name is unknown. Check the URL",
    "invalid ": "a setting has a value that PostgreSQL does not know. Check the URL's options",
    "SSL": "TLS could not be set up. Check sslmode and the certificates",
}


def explain_statement(sqlstate: str) -> StoreError:
    for prefixes, error, message in _STATEMENT_FAILURES:
        if sqlstate.startswith(prefixes):
            return error(f"{message} (SQLSTATE {sqlstate})")
    return StoreError(f"PostgreSQL refused a statement. See the server's log. (SQLSTATE {sqlstate})")


def explain_connection(message: str) -> StoreError:
    causes = (cause for clue, cause in _CONNECTION_FAILURES.items() if clue in message)
    cause = next(causes, "the server cannot be reached. Check that it is running, and the host and port")
    return StoreUnavailableError(f"Cannot connect to PostgreSQL: {cause}.")


def no_answer() -> StoreError:
    return StoreUnavailableError("PostgreSQL did not answer in time. Check the server, or raise timeout=.")


def no_free_connection() -> StoreError:
    return StoreBusyError(
        "No connection to PostgreSQL came free in time. Check the server, enlarge the pool or raise timeout=."
    )
