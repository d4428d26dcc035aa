"""A provider fails with a `KnowledgeError` and a store with a `StoreError`, so a failed search is both."""

from tidegate._errors import StoreBusyError, StoreDamagedError, StoreError, StoreUnavailableError
from tidegate.knowledge._errors import KnowledgeError, KnowledgeTimeoutError, KnowledgeUnavailableError


class SearchBusyError(KnowledgeTimeoutError, StoreBusyError):
    """No connection or lock came free in time."""


class SearchUnavailableError(KnowledgeUnavailableError, StoreUnavailableError):
    """The database cannot be reached."""


class SearchDamagedError(KnowledgeUnavailableError, StoreDamagedError):
    """What is stored cannot be read."""


class SearchStoreError(KnowledgeUnavailableError, StoreError):
    """The database refused the search."""


def as_knowledge_error(error: StoreError) -> KnowledgeError:
    if isinstance(error, StoreBusyError):
        return SearchBusyError(str(error))
    if isinstance(error, StoreUnavailableError):
        return SearchUnavailableError(str(error), source_id="store")
    if isinstance(error, StoreDamagedError):
        return SearchDamagedError(str(error), source_id="store")
    return SearchStoreError(str(error), source_id="store")
