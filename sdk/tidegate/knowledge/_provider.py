"""What a source of knowledge implements."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Sequence
from functools import lru_cache
from typing import Protocol, runtime_checkable

from tidegate._errors import ConfigurationError
from tidegate._principal import Principal
from tidegate._steps import async_only
from tidegate.knowledge._types import KnowledgeChunk, KnowledgeRequest


@runtime_checkable
class KnowledgeProvider(Protocol):
    """A source of chunks. Yours needs only one of the two methods; a subclass of this inherits the other."""

    def retrieve(self, request: KnowledgeRequest, *, principal: Principal) -> list[KnowledgeChunk]:
        """The chunks that `principal` may see, best first and stamped with their account, or a `KnowledgeError`."""
        raise async_only(type(self).__name__)

    async def aretrieve(self, request: KnowledgeRequest, *, principal: Principal) -> list[KnowledgeChunk]:
        """The same, for async callers."""
        return await asyncio.to_thread(self.retrieve, request, principal=principal)


class _SyncProvider(Protocol):
    def retrieve(self, request: KnowledgeRequest, *, principal: Principal) -> Sequence[KnowledgeChunk]: ...


class _AsyncProvider(Protocol):
    async def aretrieve(self, request: KnowledgeRequest, *, principal: Principal) -> Sequence[KnowledgeChunk]: ...


AnyProvider = _SyncProvider | _AsyncProvider

Authorizer = Callable[[Sequence[KnowledgeChunk], Principal], Sequence[bool] | Awaitable[Sequence[bool]]]
"""A sync or async function that answers, for each chunk in order, whether the principal may read it."""


def check_provider(provider: object) -> None:
    """Refuse what is not a provider when an adapter is built, not in the middle of a run."""
    if isinstance(provider, type) or not any(hasattr(provider, name) for name in ("retrieve", "aretrieve")):
        raise ConfigurationError(
            f"A knowledge provider is an object with a retrieve or aretrieve method, not a {type(provider).__name__}. "
            "Wrap a LangChain vector store in VectorStoreProvider."
        )


@lru_cache(maxsize=256)
def reports_on_its_search(kind: type) -> bool:
    """Whether providers of this class have the stores' `search`, whose pages say how the chunks were found.

    A subclass that overrides only `retrieve` does not count, since `search` would go round its override.
    """
    for ancestor in kind.__mro__:
        if callable(search := vars(ancestor).get("search")):
            return {"request", "principal", "profile"} <= inspect.signature(search).parameters.keys()
        if vars(ancestor).keys() & {"retrieve", "aretrieve"}:
            break
    return False
