"""The errors that several contracts share. A message names the cause and the fix, never content."""


class TidegateError(Exception):
    """The base of tidegate's own errors. Building a model from bad values raises pydantic's `ValidationError`."""


class ConfigurationError(TidegateError, ValueError):
    """An argument is wrong, or something that the call needs is not set up."""


class PrincipalError(TidegateError):
    """The caller's identity is missing, or came from a place that a client controls."""


class StoreError(TidegateError):
    """A store could not do what was asked."""


class StoreUnavailableError(StoreError):
    """The database cannot be reached, opened or written to."""


class StoreBusyError(StoreUnavailableError):
    """Another writer held the database for longer than the store's timeout. Trying again is safe."""


class StoreDamagedError(StoreError):
    """What is stored cannot be read."""


class StoreFormatError(StoreError):
    """The database is not tidegate's, or a newer release wrote it. It was left untouched."""
