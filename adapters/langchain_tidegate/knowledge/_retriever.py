"""Searches a knowledge provider as the run's caller, from a tool or a retriever."""

from collections.abc import Sequence
from dataclasses import dataclass
from keyword import iskeyword
from typing import Annotated, Any, Self

from langchain_core.callbacks import AsyncCallbackManagerForRetrieverRun, CallbackManagerForRetrieverRun, Callbacks
from langchain_core.documents import BaseDocumentCompressor, Document
from langchain_core.retrievers import BaseRetriever
from langchain_core.tools import BaseTool, StructuredTool, ToolException
from langgraph.errors import GraphBubbleUp
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    SkipValidation,
    ValidationError,
    WithJsonSchema,
    create_model,
    model_validator,
)

from langchain_tidegate._runtime import (
    PAGES_ITSELF,
    PrincipalSource,
    checked_source,
    current_runtime,
    report_counts,
    require_principal,
)
from langchain_tidegate.knowledge._documents import as_documents, as_reranker
from langchain_tidegate.knowledge._metering import Search, metered
from tidegate import ConfigurationError, Principal, PrincipalError
from tidegate._model import with_new_fields
from tidegate._steps import Steps, arun, run
from tidegate._telemetry import Event, warn
from tidegate.knowledge import Authorizer, KnowledgeChunk, KnowledgeRequest, KnowledgeUnauthorizedError, SearchResult
from tidegate.knowledge._engine import (
    DEFAULT_CHUNKS,
    MAX_CHUNKS,
    TOOL_USAGE,
    Accounts,
    AnyProvider,
    AsOf,
    Cases,
    CheckedSearch,
    Filter,
    FilterArgument,
    FilterBy,
    Pager,
    Profile,
    Refusal,
    RequestSettings,
    Sources,
    artifact_entry_of,
    content_free,
    filter_arguments,
)

INTERRUPTS = (GraphBubbleUp,)
"""LangGraph's interrupts are exceptions, and must not be taken for failures."""

_TAKEN_NAMES = {"args", "callbacks", "config", "kwargs", "run_manager", "runtime", "self", "tool_call_id"}
"""Arguments that LangChain fills in itself, or leaves out of a tool's schema."""

_ToolResult = tuple[str, dict[str, Any]]


def caller_of(source: PrincipalSource, runtime: Any, adapter: str) -> Principal:
    """The run's principal. Without one the request is `unauthorized`."""
    try:
        return require_principal(source, runtime, adapter)
    except PrincipalError as error:
        cause = str(error)
    except ValidationError:
        cause = f"The principal= function of {adapter} raised a ValidationError. It must return a valid Principal."
    raise content_free(KnowledgeUnauthorizedError(cause))


def _report_search(search: Search, returned: int, withheld: int, callbacks: object = None) -> None:
    search.returned, search.withheld = returned, withheld
    report_counts(Event("knowledge", "chunks", {"chunks_returned": returned, "chunks_withheld": withheld}), callbacks)


class _Arguments(BaseModel):
    model_config = ConfigDict(hide_input_in_errors=True)

    query: str = Field(description="What to look for, in plain words.")
    cursor: str | None = Field(
        default=None, description="For more results, repeat the query and pass _nexus.next_cursor from its last reply."
    )


def _is_taken(name: str) -> bool:
    """Whether `name` cannot be a field of the arguments and a keyword of the tool's function."""
    if name in _TAKEN_NAMES or name in _Arguments.model_fields or iskeyword(name):
        return True
    return hasattr(BaseModel, name) or name.startswith(("model_dump", "model_validate")) or name == "Config"


def _schema_with(arguments: Sequence[FilterArgument]) -> type[BaseModel]:
    """The values are checked by the pager, whose refusal tells the model what it may send."""
    if not arguments:
        return _Arguments
    fields: dict[str, Any] = {
        each.name: (
            Annotated[Any, WithJsonSchema(each.schema())],
            Field(default_factory=list, description=each.description),
        )
        for each in arguments
    }
    usage = "For more results, repeat the query and the filters, and pass _nexus.next_cursor from their last reply."
    return create_model(
        "_Arguments", __base__=_Arguments, cursor=(str | None, Field(None, description=usage)), **fields
    )


def knowledge_tool(
    provider: AnyProvider,
    *,
    name: str = "search_knowledge",
    principal: PrincipalSource = None,
    description: str = "Search the knowledge base for passages that answer a question.",
    k: int = DEFAULT_CHUNKS,
    max_bytes: int = 12_000,
    as_of: AsOf = "today",
    case_refs: Cases = (),
    source_policy: Sources = "any_source",
    where: Filter = None,
    filter_by: FilterBy | None = None,
    shared_accounts: Accounts = (),
    authorizer: Authorizer | None = None,
    reranker: BaseDocumentCompressor | None = None,
    profile: Profile = "balanced",
) -> BaseTool:
    """A tool that searches `provider` as the run's caller. The model supplies `query`, `cursor` and any filters.

    A reply holds up to `k` whole chunks in `max_bytes` of JSON (512 at least), and pages reach 200 chunks deep.
    Its artifact is `{"citations": [...]}`. `description` says what can be found; how to cite is added to it.

    `where` keeps only chunks with that metadata. `filter_by` lets the model narrow that further: it maps metadata keys
    to a description or a list of allowed values, and records then show those keys. The open chunks of
    `shared_accounts` are searched with the caller's own. `reranker` chooses among the best 50 visible chunks, or 4k.

    `principal`, `as_of`, `case_refs`, `source_policy`, `where` and `shared_accounts` each take a value or a function
    of LangGraph's runtime. `as_of` is today in UTC by default, and None lets every date through. `profile` applies
    to tidegate's stores.

    A run without a caller raises `KnowledgeUnauthorizedError`. Any other failure is logged, and the model is told
    that the source is unavailable.

    Example:
        >>> from tidegate import Principal
        >>> from tidegate.knowledge import SqliteKnowledgeStore
        >>> with SqliteKnowledgeStore("knowledge.db") as store:
        ...     agent = create_agent(model, [knowledge_tool(store, description="Search our policies.")])
        ...     result = agent.invoke({"messages": ["Can I get a refund?"]}, context=Principal(account_id="acme"))
    """
    checked_source(principal)
    provider, shared_accounts = _with_accounts(provider, shared_accounts)
    settings = RequestSettings(as_of, case_refs, source_policy, where, shared_accounts)
    checked = CheckedSearch(provider, authorizer, profile, as_reranker(reranker))
    pager = Pager(checked, name, k, max_bytes, filter_arguments(filter_by, _is_taken))

    def answer(query: str, cursor: str | None, filters: dict[str, object], search: Search) -> Steps[_ToolResult]:
        runtime = current_runtime()
        caller = caller_of(principal, runtime, "knowledge_tool")
        search.account = caller.account_id
        reply = yield from pager.answer(settings, query, cursor, filters, caller, runtime)
        if isinstance(reply, Refusal):
            search.error = reply.kind
            raise ToolException(reply.text)
        _report_search(search, len(reply.chunks), reply.withheld)
        citations = [artifact_entry_of(chunk, caller.account_id, pager.shown_keys) for chunk in reply.chunks]
        return reply.text, {"citations": citations}

    def search(query: str, cursor: str | None = None, **filters: object) -> _ToolResult:
        with metered(name) as record:
            return run(answer(query, cursor, filters, record), INTERRUPTS)

    async def asearch(query: str, cursor: str | None = None, **filters: object) -> _ToolResult:
        with metered(name) as record:
            return await arun(answer(query, cursor, filters, record), INTERRUPTS)

    return StructuredTool(
        name=name,
        description=f"{description} {TOOL_USAGE}",
        args_schema=_schema_with(pager.arguments),
        func=search,
        coroutine=asearch,
        response_format="content_and_artifact",
        handle_tool_error=True,
        metadata={PAGES_ITSELF: True},
    )


class KnowledgeRetriever(BaseRetriever):
    """Retrieves what the run's caller may read, as documents that carry their citation and provenance.

    `k` is the only argument that a call can set. It is a `KnowledgeProvider` too, never wider than its settings.
    `principal`, `as_of`, `case_refs`, `source_policy`, `where` and `shared_accounts` each take a value or a function
    of LangGraph's runtime.

    Example:
        >>> from tidegate import Principal
        >>> from tidegate.knowledge import SqliteKnowledgeStore
        >>> with SqliteKnowledgeStore("knowledge.db") as store:
        ...     documents = KnowledgeRetriever(provider=store, principal=Principal(account_id="acme")).invoke("refunds")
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
    where: SkipValidation[Filter] = Field(default=None, repr=False)
    """Only chunks whose metadata has every key with this value, or with one of a list."""
    shared_accounts: SkipValidation[Accounts] = ()
    """Accounts whose open chunks are searched with the caller's own: public ones, with no tags and no cases."""
    authorizer: Authorizer | None = None
    """Asked about the ranked chunks that the access rule lets through."""
    reranker: SkipValidation[BaseDocumentCompressor | None] = Field(default=None, repr=False)
    """Reorders, drops or shortens the best 50 visible chunks, or 4k."""
    profile: Profile = "balanced"
    """The effort that tidegate's stores give a search."""

    def retrieve(self, request: KnowledgeRequest, *, principal: Principal | None = None) -> list[KnowledgeChunk]:
        """Chunks for a request of your own. `k` and `as_of` apply where it gives none.

        If the retriever has its own `principal`, fixed or a function, any other is `unauthorized`.
        """
        with metered() as search:
            return run(self._chunks(request, principal, search), INTERRUPTS)

    async def aretrieve(self, request: KnowledgeRequest, *, principal: Principal | None = None) -> list[KnowledgeChunk]:
        """As `retrieve`."""
        with metered() as search:
            return await arun(self._chunks(request, principal, search), INTERRUPTS)

    def __setstate__(self, state: dict[Any, Any]) -> None:
        super().__setstate__(with_new_fields(type(self), state))

    def _get_relevant_documents(
        self, query: str, *, run_manager: CallbackManagerForRetrieverRun, **kwargs: Any
    ) -> list[Document]:
        with metered() as search:
            return run(self._documents(query, run_manager, kwargs, search), INTERRUPTS)

    async def _aget_relevant_documents(
        self, query: str, *, run_manager: AsyncCallbackManagerForRetrieverRun, **kwargs: Any
    ) -> list[Document]:
        with metered() as search:
            return await arun(self._documents(query, run_manager, kwargs, search), INTERRUPTS)

    @model_validator(mode="after")
    def _settings_are_usable(self) -> Self:
        checked_source(self.principal)
        self._settings()
        self._search()
        return self

    def _settings(self) -> RequestSettings:
        _, accounts = _with_accounts(self.provider, self.shared_accounts)
        return RequestSettings(self.as_of, self.case_refs, self.source_policy, self.where, accounts)

    def _search(self, callbacks: Callbacks = None) -> CheckedSearch:
        provider, _ = _with_accounts(self.provider, self.shared_accounts)
        return CheckedSearch(provider, self.authorizer, self.profile, as_reranker(self.reranker, callbacks))

    def _caller(self) -> Principal:
        return caller_of(self.principal, current_runtime(), "KnowledgeRetriever")

    def _documents(
        self,
        query: str,
        run_manager: CallbackManagerForRetrieverRun | AsyncCallbackManagerForRetrieverRun,
        arguments: dict[str, Any],
        search: Search,
    ) -> Steps[list[Document]]:
        k = self.k if arguments.get("k") is None else arguments["k"]
        if type(k) is not int or not 1 <= k <= MAX_CHUNKS:
            raise content_free(ConfigurationError(f"k must be a whole number from 1 to {MAX_CHUNKS:,}."))
        if ignored := sorted(arguments.keys() - {"k", "verbose"}):
            warn("knowledge", "KnowledgeRetriever ignored %s: a call can set only k.", ", ".join(ignored))
        principal, settings, runtime = self._caller(), self._settings(), current_runtime()
        request = settings.request(query, principal, runtime).model_copy(update={"max_chunks": k})
        shared = settings.shared_with(principal, runtime)
        self._describe(search, request, principal)
        found = yield from self._search(run_manager.get_child()).find(request, principal, shared_accounts=shared)
        _report_search(search, len(found.chunks), found.withheld, run_manager)
        return as_documents(found.chunks, [principal.account_id, *shared])

    def _chunks(
        self, request: KnowledgeRequest, principal: Principal | None, search: Search
    ) -> Steps[list[KnowledgeChunk]]:
        if principal is None:
            principal = self._caller()
        elif self.principal is not None and principal != self._caller():
            message = "This retriever has a principal of its own, and serves no other."
            raise content_free(KnowledgeUnauthorizedError(message))
        settings, runtime = self._settings(), current_runtime()
        request, within = settings.applied_to(request, principal, runtime, self.k, limiting=self.model_fields_set)
        shared = settings.shared_with(principal, runtime)
        self._describe(search, request, principal)
        found = yield from self._search().find(request, principal, within, shared, page_size=self.k)
        search.returned, search.withheld = len(found.chunks), found.withheld
        # In a report, whoever asked counts the chunks that it goes on to use.
        report_counts(Event("knowledge", "chunks", {"chunks_withheld": found.withheld}))
        return found.chunks

    def _describe(self, search: Search, request: KnowledgeRequest, principal: Principal) -> None:
        search.account = principal.account_id
        # A retriever that shares accounts is copied for each call, and its copies have these same objects.
        search.asked = (id(self.provider), id(self.authorizer), id(self.where), principal.account_id, request.query)


def _with_accounts(provider: Any, accounts: Accounts) -> tuple[Any, Accounts]:
    """The provider to ask and the shared accounts to search. Where none are named, a retriever's own apply."""
    if not isinstance(provider, KnowledgeRetriever):
        return provider, accounts
    if accounts == ():
        accounts = provider._settings().shared_accounts
    return (provider if accounts == () else _SharingRetriever(provider)), accounts


@dataclass(frozen=True)
class _SharingRetriever:
    """Has a retriever search all accounts at once. Asked as a visitor, its authorizer would not see the real caller."""

    retriever: KnowledgeRetriever

    def retrieve(self, request: KnowledgeRequest, *, principal: Principal) -> list[KnowledgeChunk]:
        return self.search(request, principal=principal, profile=self.retriever.profile).chunks

    def search(
        self, request: KnowledgeRequest, *, principal: Principal, profile: Profile, shared_accounts: Sequence[str] = ()
    ) -> SearchResult:
        return SearchResult(chunks=self._sharing(shared_accounts, principal).retrieve(request, principal=principal))

    async def asearch(
        self, request: KnowledgeRequest, *, principal: Principal, profile: Profile, shared_accounts: Sequence[str] = ()
    ) -> SearchResult:
        retriever = self._sharing(shared_accounts, principal)
        return SearchResult(chunks=await retriever.aretrieve(request, principal=principal))

    def _sharing(self, accounts: Sequence[str], principal: Principal) -> KnowledgeRetriever:
        """A copy that searches those of `accounts` that the retriever's own setting allows."""
        settings = self.retriever._settings()
        allowed = accounts if settings.shared_accounts == () else settings.shared_with(principal, current_runtime())
        return self.retriever.model_copy(update={"shared_accounts": sorted({*accounts} & {*allowed})})
