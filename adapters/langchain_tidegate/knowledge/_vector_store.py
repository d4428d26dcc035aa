"""The knowledge contract over a vector store that the user already has."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from langchain_core.documents import Document
from langchain_core.vectorstores import VectorStore

from langchain_tidegate.knowledge._dialects import DialectName, find_dialect
from langchain_tidegate.knowledge._vector_access import VectorAccess
from tidegate import ConfigurationError, Principal
from tidegate._steps import Call, Steps, arun, run
from tidegate.knowledge import KnowledgeChunk, KnowledgeRequest, SearchResult, SourcePolicy
from tidegate.knowledge._access import Viewer
from tidegate.knowledge._flat import could_be_visible, unflatten
from tidegate.knowledge._metadata import read_defaults
from tidegate.knowledge._recheck import Sifted, recheck
from tidegate.knowledge._search import DEFAULT_CHUNKS, MAX_CANDIDATES, widen
from tidegate.knowledge._types import Profile

SearchArguments = Callable[[KnowledgeRequest, Principal], Mapping[str, Any]]


class VectorStoreProvider:
    """Serves a LangChain `VectorStore` under the access rule.

    The rule is pushed down as a filter where the store's dialect is known, and every result is checked again, since
    stores ignore filters silently. A search that falls short is widened, up to `max_candidates`.

    `dialect` names one for a store that is not recognised, or is a function of the request and the principal that
    gives keyword arguments for `similarity_search`. `defaults` fills the gaps in documents that tidegate did not
    write; without it, one that lacks `permissions` or `sensitivity` is withheld. Nothing can stand in for `account_id`.
    """

    def __init__(
        self,
        vector_store: VectorStore,
        *,
        dialect: DialectName | SearchArguments | None = None,
        max_candidates: int = MAX_CANDIDATES,
        defaults: Mapping[str, object] | None = None,
    ) -> None:
        if not isinstance(vector_store, VectorStore):
            raise ConfigurationError(f"A {type(vector_store).__name__} is not a LangChain VectorStore.")
        if type(max_candidates) is not int or max_candidates < 1:
            raise ConfigurationError("max_candidates must be a whole number of at least 1.")
        self._arguments = dialect if callable(dialect) else None
        self._access = VectorAccess(vector_store, find_dialect(vector_store, None if callable(dialect) else dialect))
        self._max_candidates = max_candidates
        self._defaults = read_defaults(defaults)

    def retrieve(self, request: KnowledgeRequest, *, principal: Principal) -> list[KnowledgeChunk]:
        """The nearest chunks that `principal` may see: four, unless the request says otherwise."""
        return self.search(request, principal=principal).chunks

    async def aretrieve(self, request: KnowledgeRequest, *, principal: Principal) -> list[KnowledgeChunk]:
        """As `retrieve`."""
        return (await self.asearch(request, principal=principal)).chunks

    def search(self, request: KnowledgeRequest, *, principal: Principal, profile: Profile = "balanced") -> SearchResult:
        """As `retrieve`, and says whether the bound was hit. `profile` makes no difference to a vector store."""
        return run(self._search(request, principal))

    async def asearch(
        self, request: KnowledgeRequest, *, principal: Principal, profile: Profile = "balanced"
    ) -> SearchResult:
        """As `search`."""
        return await arun(self._search(request, principal))

    def upsert(self, chunks: Iterable[KnowledgeChunk], *, account_id: str) -> None:
        """Add chunks, or overwrite those of the same account and chunk id. Not atomic, but safe to repeat."""
        run(self._access.upsert(chunks, account_id))

    async def aupsert(self, chunks: Iterable[KnowledgeChunk], *, account_id: str) -> None:
        """As `upsert`."""
        await arun(self._access.upsert(chunks, account_id))

    def replace_source(self, source_id: str, chunks: Iterable[KnowledgeChunk], *, account_id: str) -> None:
        """Write `chunks`, then delete the source's others. Not atomic, but safe to repeat."""
        run(self._access.replace_source(source_id, chunks, account_id))

    async def areplace_source(self, source_id: str, chunks: Iterable[KnowledgeChunk], *, account_id: str) -> None:
        """As `replace_source`."""
        await arun(self._access.replace_source(source_id, chunks, account_id))

    def delete_source(self, source_id: str, *, account_id: str) -> None:
        """Delete every version of one source of one account."""
        run(self._access.delete_source(source_id, account_id))

    async def adelete_source(self, source_id: str, *, account_id: str) -> None:
        """As `delete_source`."""
        await arun(self._access.delete_source(source_id, account_id))

    def erase_account(self, account_id: str) -> None:
        """Delete every document of an account."""
        run(self._access.erase_account(account_id))

    async def aerase_account(self, account_id: str) -> None:
        """As `erase_account`."""
        await arun(self._access.erase_account(account_id))

    def _search(self, request: KnowledgeRequest, principal: Principal) -> Steps[SearchResult]:
        viewer = Viewer.of(request, principal)
        if request.source_policy == SourcePolicy.NO_RETRIEVAL or not request.query.strip():
            return SearchResult()
        arguments = (
            self._arguments(request, principal) if self._arguments else self._access.filter(could_be_visible(viewer))
        )
        if not isinstance(arguments, Mapping):
            raise ConfigurationError("The dialect= function must return keyword arguments, such as {'filter': ...}.")

        def sift(documents: list[Document]) -> Sifted:
            return recheck(
                (unflatten(each.page_content, each.metadata, _id(each), self._defaults) for each in documents), [viewer]
            )

        def fetch(width: int) -> Steps[tuple[Sifted, SearchResult]]:
            documents = yield from self._access.search(request.query, width, arguments)
            return (yield Call("The re-check", sift, args=(documents,))), SearchResult()

        wanted = request.max_chunks or DEFAULT_CHUNKS
        name = type(self._access.store).__name__
        return (yield from widen(fetch, wanted, self._max_candidates, name, may_filter_late=bool(arguments)))


def access_of(provider: VectorStoreProvider) -> VectorAccess:
    return provider._access


def _id(document: Document) -> str | None:
    """Qdrant gives the id in the metadata."""
    found = document.id or document.metadata.get("_id")
    return None if found is None else str(found)
