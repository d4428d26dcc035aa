"""The errors that several contracts share. A message names the cause and the fix, never content."""


class TidegateError(Exception):
    """The base class of tidegate's errors. Building a model from bad values raises pydantic's `ValidationError`.

    Example:
        >>> from tidegate.evals import load_scenarios
        >>> try:
        ...     load_scenarios("missing.jsonl")
        ... except TidegateError as error:
        ...     print(error)
        missing.jsonl: the file cannot be read (No such file or directory). Check the path.
    """


class ConfigurationError(TidegateError, ValueError):
    """An argument is wrong, or something that the call needs is not set up."""


class PrincipalError(TidegateError):
    """The caller's identity is missing, or came from a place that a client controls."""


class StoreError(TidegateError):
    """The base class of the errors that a store raises when an operation fails.

    A write that fails while committing was applied whole or not at all, and repeating it is safe. One that returned
    survives a crash of the server, even with `synchronous_commit = off`. It survives a failover only if replication is
    synchronous.
    """


class StoreUnavailableError(StoreError):
    """The database is down, frozen, full or read-only, it refuses the role, or the store is closed.

    After the server restarts, the first call on the same store object succeeds. With a pool of your own, a call also
    waits for the pool to reconnect, which it tries less and less often during a long outage. Behind PgBouncer, calls
    fail until that reconnects, which its `server_login_retry` governs.
    """


class StoreBusyError(StoreUnavailableError):
    """No lock or connection came free within the store's `timeout`. Nothing was written, so trying again is safe.

    Writes take turns: on SQLite all those to one file, and on PostgreSQL those to one account's knowledge or to one
    scope's overlays. Reads wait for none of them. Time in a queue counts from when the queue last moved, so a long
    import can take its time and a burst of thousands of writes finishes, while a call on a stuck lock fails within
    `timeout`. Sustained overload shows as latency and not as this error.

    On PostgreSQL, writers take at most three quarters of a pool, which is 8 of our 10 connections. Stores that share a
    pool share that bound, and a pool of fewer than four keeps none for reads. A write to a free account waits only when
    the writers' connections are all in use, or when 64 or more other accounts have async writes under way. Sync calls
    wait on your own threads.

    The server ends a transaction that is idle for ten times `timeout`, or 60 seconds if that is longer, so a worker
    that vanishes cannot keep an account locked.
    """


class StoreDamagedError(StoreError):
    """What is stored cannot be read. Restore a backup."""


class StoreFormatError(StoreError):
    """The database is another program's, or a newer release wrote it. It was left untouched."""
