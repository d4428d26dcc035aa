"""A LangChain retriever over any knowledge provider."""

from typing import Any, Self

from langchain_core.callbacks import AsyncCallbackManagerForRetrieverRun, CallbackManagerForRetrieverRun
from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from pydantic import ConfigDict, Field, SkipValidation, model_validator

from langchain_tidegate._runtime import PrincipalSource, report_counts
from langchain_tidegate.knowledge._scope import SIGNALS, AsOf, Cases, Scope, Sources
from tidegate import ConfigurationError, Principal
from tidegate._steps import Steps, arun, run
from tidegate._telemetry import Event
from tidegate.knowledge import Authorizer, KnowledgeChunk, KnowledgeRequest, KnowledgeUnauthorizedError, SourcePolicy
from tidegate.knowledge._access import Viewer
from tidegate.knowledge._citing import citation_id_of
from tidegate.knowledge._failures import logger
from tidegate.knowledge._search import DEFAULT_CHUNKS, CheckedSearch
from tidegate.knowledge._types import MAX_CHUNKS, Profile

_PROVENANCE = {"chunk_id", "source_id", "source_version", "effective_from", "effective_to", "trust", "citation"}


class KnowledgeRetriever(BaseRetriever):
    """Retrieves what the run's caller may read, as documents that carry their citation and provenance.

    `k` is the only argument that a call can set. It is a `KnowledgeProvider` too, never wider than its settings.
    `principal`, `as_of`, `case_refs` and `source_policy` each take a value or a function of LangGraph's runtime.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    provider: Any = Field(repr=False)
    """A store, a `VectorStoreProvider`, or your own object with `retrieve` or `aretrieve`."""
    principal: SkipValidation[PrincipalSource] = Field(default=None, repr=False)
    """The caller. By default it is read from the runtime's context."""
    k: int = Field(default=DEFAULT_CHUNKS, ge=1, le=MAX_CHUNKS)
    """The most documents to return."""
    as_of: SkipValidation[AsOf] = "today"
    """The day on which sources must be in effect: today in UTC, a date, or None for any."""
    case_refs: SkipValidation[Cases] = Field(default=(), repr=False)
    """The cases in hand."""
    source_policy: SkipValidation[Sources] = "any_source"
    """Which sources may answer."""
    authorizer: Authorizer | None = None
    """Asked about the ranked chunks that the access rule lets through."""
    profile: Profile = "balanced"
    """The effort that tidegate's stores give a search."""

    def retrieve(self, request: KnowledgeRequest, *, principal: Principal | None = None) -> list[KnowledgeChunk]:
        """Chunks for a request of your own. `k` and `as_of` apply where it gives none.

        If the retriever has its own `principal`, fixed or a function, any other is `unauthorized`.
        """
        return run(self._chunks(request, principal), SIGNALS)

    async def aretrieve(self, request: KnowledgeRequest, *, principal: Principal | None = None) -> list[KnowledgeChunk]:
        """As `retrieve`."""
        return await arun(self._chunks(request, principal), SIGNALS)

    def _get_relevant_documents(
        self, query: str, *, run_manager: CallbackManagerForRetrieverRun, **kwargs: Any
    ) -> list[Document]:
        return run(self._documents(query, run_manager, kwargs), SIGNALS)

    async def _aget_relevant_documents(
        self, query: str, *, run_manager: AsyncCallbackManagerForRetrieverRun, **kwargs: Any
    ) -> list[Document]:
        return await arun(self._documents(query, run_manager, kwargs), SIGNALS)

    @model_validator(mode="after")
    def _settings_are_usable(self) -> Self:
        self._scope()
        self._search()
        return self

    def _scope(self) -> Scope:
        return Scope("KnowledgeRetriever", self.principal, self.as_of, self.case_refs, self.source_policy)

    def _search(self) -> CheckedSearch:
        return CheckedSearch(self.provider, self.authorizer, self.profile)

    def _documents(self, query: str, run_manager: object, arguments: dict[str, Any]) -> Steps[list[Document]]:
        k = self.k if arguments.get("k") is None else arguments["k"]
        if type(k) is not int or not 1 <= k <= MAX_CHUNKS:
            raise ConfigurationError(f"k must be a whole number from 1 to {MAX_CHUNKS:,}.")
        if ignored := sorted(arguments.keys() - {"k", "verbose"}):
            logger.warning("KnowledgeRetriever ignored %s: a call can set only k.", ", ".join(ignored))
        scope = self._scope()
        principal = scope.caller()
        request = scope.request(query, principal).model_copy(update={"max_chunks": k})
        found = yield from self._search().find(request, principal)
        report_counts(
            Event("knowledge", "search", {"chunks_returned": len(found.chunks), "chunks_withheld": found.withheld}),
            run_manager,
        )
        return [_document(chunk) for chunk in found.chunks]

    def _chunks(self, request: KnowledgeRequest, principal: Principal | None) -> Steps[list[KnowledgeChunk]]:
        scope = self._scope()
        if principal is None:
            principal = scope.caller()
        elif self.principal is not None and principal != scope.caller():
            raise KnowledgeUnauthorizedError("This retriever has a principal of its own, and serves no other.")
        Viewer.of(request, principal)
        own = scope.request(request.query, principal)
        defaults: dict[str, Any] = {"as_of": request.as_of or own.as_of, "max_chunks": request.max_chunks or self.k}
        if request.source_policy == SourcePolicy.ANY_SOURCE:
            defaults["source_policy"] = own.source_policy
        request = request.model_copy(update=defaults)
        chosen = self.model_fields_set & {"as_of", "case_refs", "source_policy"}
        within = request.model_copy(update={name: getattr(own, name) for name in chosen})
        found = yield from self._search().find(request, principal, within)
        # Whoever asked counts the chunks that it goes on to use.
        report_counts(Event("knowledge", "search", {"chunks_withheld": found.withheld}))
        return found.chunks


def _document(chunk: KnowledgeChunk) -> Document:
    metadata = {
        "citation_id": citation_id_of(chunk),
        "source": chunk.citation.uri or chunk.citation.label,
        **chunk.model_dump(mode="json", include=_PROVENANCE),
    }
    return Document(chunk.text, id=chunk.chunk_id, metadata=metadata)
