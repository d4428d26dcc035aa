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
    """The base class of the errors that a store raises when an operation fails."""


class StoreUnavailableError(StoreError):
    """The database cannot be reached, opened or written to."""


class StoreBusyError(StoreUnavailableError):
    """Another writer kept the database locked for longer than the store's timeout. Trying again is safe."""


class StoreDamagedError(StoreError):
    """The stored data is corrupt and cannot be read."""


class StoreFormatError(StoreError):
    """The database is not tidegate's, or a newer release wrote it. It was left untouched."""
