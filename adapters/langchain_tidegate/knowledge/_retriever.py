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
from langchain_tidegate.knowledge._metering import SearchRecord, metered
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


def _report_search(search: SearchRecord, returned: int, withheld: int, callbacks: object = None) -> None:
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
    """Make a tool that searches `provider` as the run's caller.

    The model supplies `query`, `cursor` and any `filter_by` arguments, and can set nothing else. `principal`, `as_of`,
    `case_refs`, `source_policy`, `where` and `shared_accounts` each take a value or a plain function of LangGraph's
    runtime, which gets None outside a graph. The request's locale is the principal's.

    A reply is JSON. Each of its `records` has `id`, `source`, `trust` and `content`, and `locator`, `version`,
    `effective_from`, `effective_to` and `uri` where the chunk does. The `id` is the same for one version of one chunk
    of one account in every search and process. `_nexus` says how the records were found and whether there are more. The
    message's artifact, `{"citations": [...]}`, is for your interface: it holds each record's id and citation, the
    `account_id` of a shared chunk, and no access fields.

    A cursor belongs to its query, filters and caller, and works with any provider. Each page is a fresh search, so a
    revocation holds at once and a write may shift records. After 200 chunks, `has_more` stays true but there is no
    cursor.

    If the cursor or a filter's value is bad, or the query is too long, the model is told to search again. If the
    provider, the authorizer or the reranker fails, the model is told that the source is unavailable, and a warning is
    logged. A run with no caller, or a provider that says `unauthorized`, raises `KnowledgeUnauthorizedError`, so pass
    the context on resumes too.

    Args:
        provider: A built-in store, a `VectorStoreProvider`, a `KnowledgeRetriever` or your own `KnowledgeProvider`.
        name: The tool's name. If you change it, give the evidence guard the new one in `sources`.
        principal: The caller. By default it is read from the runtime's context.
        description: Tells the model what can be found. How to cite is added to it.
        k: The most chunks in a reply, up to 200.
        max_bytes: The most bytes in a reply, and 512 at least. A chunk that does not fit whole opens the next page, and
            only one that is too large alone is shortened. `ToolOutputMiddleware` does not cut the reply again.
        as_of: The day on which chunks must be in effect: `"today"` in UTC, a date, or None for any.
        case_refs: The cases in hand, which open the chunks that are tied to them.
        source_policy: A `SourcePolicy` or its string.
        where: A filter on your own metadata, as in `KnowledgeRequest.where`. A function returns `{}` for no filter. If
            it returns None, `ConfigurationError` is raised and nothing is searched. If the provider ignores the filter,
            the search is widened, up to 1,000 candidates.
        filter_by: Up to 32 metadata keys that the model may filter on, each with a description or a list of allowed
            values, up to 1,000 in all. A chunk must meet `where` too, so the model can only narrow. Allowed values
            restrict nothing, since an empty argument finds every value. Records and the artifact show these keys under
            `metadata`, so offer only what the model and the client may see. Each argument is an optional list of up to
            100 strings, which suits strict modes and Gemini. It is named in ASCII, so `Product line` becomes
            `Product_line`, and a name that is taken, such as `query`, gets the prefix `filter_`. Two keys that would
            get one name are refused.
        shared_accounts: Up to 32 accounts, such as a help centre, to search with the caller's own. They show only
            chunks that are `public` and have no tags and no cases. Dates, the source policy, filters and the authorizer
            still apply. If `provider` is a retriever that also names some, only those that both name are searched.
        authorizer: An `Authorizer`, which is asked about the ranked chunks that the access rule lets through.
        reranker: A LangChain document compressor, as for `KnowledgeRetriever.reranker`. Pages end where its list does,
            so set its `top_n` to the depth that you want. Each page reranks the same pool, so pages join up if it gives
            the same order each time. Shortened text sets `_nexus.truncated`. If `provider` is a retriever, give the
            reranker to the tool: the retriever's own would choose from the pool for its `k`, and the model would not be
            told of a shortening.
        profile: The effort that a built-in store gives a search: `fast`, `balanced` or `deep`.

    Example:
        >>> from langchain_core.messages import HumanMessage
        >>> from tidegate import Principal
        >>> from tidegate.knowledge import SqliteKnowledgeStore
        >>> with SqliteKnowledgeStore("knowledge.db") as store:
        ...     search = knowledge_tool(store, description="Search our policies.")
        ...     agent = create_agent(model, [search], context_schema=Principal)
        ...     question = HumanMessage("Can I get a refund?")
        ...     result = agent.invoke({"messages": [question]}, context=Principal(account_id="acme"))
    """
    checked_source(principal)
    provider, shared_accounts = _with_accounts(provider, shared_accounts)
    settings = RequestSettings(as_of, case_refs, source_policy, where, shared_accounts)
    checked = CheckedSearch(provider, authorizer, profile, as_reranker(reranker))
    pager = Pager(checked, name, k, max_bytes, filter_arguments(filter_by, _is_taken))

    def answer(query: str, cursor: str | None, filters: dict[str, object], search: SearchRecord) -> Steps[_ToolResult]:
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
    """A LangChain retriever of what the run's caller may read, as documents that carry their citation.

    `principal`, `as_of`, `case_refs`, `source_policy`, `where` and `shared_accounts` each take a value or a plain
    function of LangGraph's runtime, as for `knowledge_tool`. A call can set `k`, and any other argument is ignored with
    a warning. A failed search raises a `KnowledgeError`.

    A document's metadata has `chunk_id`, `citation`, `citation_id`, `source`, `source_id` and `trust`, and
    `source_version` and the dates where the chunk does. `source` is the citation's link, or else its label, which may
    be a title. The loader's path is in `source_id`, unless you gave that yourself. Your own stored keys stand beside
    these. One that is named `source`, `citation_id` or like a field of `KnowledgeChunk` is under `metadata` instead, as
    in `document.metadata["metadata"]["source"]`.

    A shared chunk's document also has its `account_id`, and its `id` is `account/chunk_id`. The caller's own chunks
    keep their ids, but one that starts with a searched account and `/` gets the caller's account in front, so that no
    two collide.

    Example:
        >>> from tidegate import Principal
        >>> from tidegate.knowledge import SqliteKnowledgeStore
        >>> with SqliteKnowledgeStore("knowledge.db") as store:
        ...     documents = KnowledgeRetriever(provider=store, principal=Principal(account_id="acme")).invoke("refunds")
    """

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    provider: Any = Field(repr=False)
    """A built-in store, a `VectorStoreProvider` or your own `KnowledgeProvider`."""
    principal: SkipValidation[PrincipalSource] = Field(default=None, repr=False)
    """The caller. By default it is read from the runtime's context."""
    k: int = Field(default=DEFAULT_CHUNKS, ge=1, le=MAX_CHUNKS)
    """The most documents to return, up to 10,000."""
    as_of: SkipValidation[AsOf] = "today"
    """The day on which chunks must be in effect: `"today"` in UTC, a date, or None for any."""
    case_refs: SkipValidation[Cases] = Field(default=(), repr=False)
    """The cases in hand, which open the chunks that are tied to them."""
    source_policy: SkipValidation[Sources] = "any_source"
    """A `SourcePolicy` or its string."""
    where: SkipValidation[Filter] = Field(default=None, repr=False)
    """A filter on your own metadata, as in `KnowledgeRequest.where`. A function returns `{}` for no filter."""
    shared_accounts: SkipValidation[Accounts] = ()
    """Up to 32 accounts to search with the caller's own. They show only public chunks with no tags and no cases."""
    authorizer: Authorizer | None = None
    """Asked about the ranked chunks that the access rule lets through."""
    reranker: SkipValidation[BaseDocumentCompressor | None] = Field(default=None, repr=False)
    """Any LangChain document compressor, such as `CrossEncoderReranker` or a `DocumentCompressorPipeline`.

    It gets the run's callbacks, and the best 50 chunks that passed the access rule, the filters and the authorizer. For
    a larger `k` it gets `4 * k`, up to 1,000 and never fewer than `k`. A hosted reranker therefore receives the query,
    and the text and metadata of that whole pool, and one that calls a model for each document makes that many calls.
    What it returns is traced back to the chunks by `citation_id`, `id` or text.

    - It may reorder and drop documents.
    - It may shorten a text to one piece of it, or to some of its whole words in order. That is served under the same
      citation id, with several pieces joined by `…`. Nothing checks that the meaning is kept: a dropped "not" is a
      shortening too.
    - A text that it rewrites is served whole, with a warning, so a reranker cannot be used to redact.
    - A document that it adds is left out, with a warning. Metadata that it changes or adds is ignored.
    - If it raises or returns something else, the search fails as `unavailable`, or as `timeout` for a `TimeoutError`.
      To fall back to the provider's order, catch the error in your compressor.
    """
    profile: Profile = "balanced"
    """The effort that a built-in store gives a search: `fast`, `balanced` or `deep`."""

    def retrieve(self, request: KnowledgeRequest, *, principal: Principal | None = None) -> list[KnowledgeChunk]:
        """Return the chunks for a request of your own. This makes the retriever a `KnowledgeProvider` too.

        Args:
            request: The retriever's `k` and `as_of` apply where it gives none. It cannot go beyond the `as_of`,
                `case_refs`, `source_policy`, `where` or `shared_accounts` that you set on the retriever.
            principal: The caller, by default the run's. If the retriever has its own `principal`, fixed or a function,
                any other raises `KnowledgeUnauthorizedError`.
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
        search: SearchRecord,
    ) -> Steps[list[Document]]:
        k = self.k if arguments.get("k") is None else arguments["k"]
        if type(k) is not int or not 1 <= k <= MAX_CHUNKS:
            raise content_free(ConfigurationError(f"k must be a whole number from 1 to {MAX_CHUNKS:,}."))
        if ignored := sorted(arguments.keys() - {"k", "verbose"}):
            warn("knowledge", "KnowledgeRetriever ignored %s: a call can set only k.", ", ".join(ignored))
        principal, settings, runtime = self._caller(), self._settings(), current_runtime()
        request = settings.request(query, principal, runtime).model_copy(update={"max_chunks": k})
        shared = settings.shared_with(principal, runtime)
        self._identify(search, request, principal)
        found = yield from self._search(run_manager.get_child()).find(request, principal, shared_accounts=shared)
        _report_search(search, len(found.chunks), found.withheld, run_manager)
        return as_documents(found.chunks, [principal.account_id, *shared])

    def _chunks(
        self, request: KnowledgeRequest, principal: Principal | None, search: SearchRecord
    ) -> Steps[list[KnowledgeChunk]]:
        if principal is None:
            principal = self._caller()
        elif self.principal is not None and principal != self._caller():
            message = "This retriever has a principal of its own, and serves no other."
            raise content_free(KnowledgeUnauthorizedError(message))
        settings, runtime = self._settings(), current_runtime()
        request, within = settings.applied_to(request, principal, runtime, self.k, limiting=self.model_fields_set)
        shared = settings.shared_with(principal, runtime)
        self._identify(search, request, principal)
        found = yield from self._search().find(request, principal, within, shared, page_size=self.k)
        search.returned, search.withheld = len(found.chunks), found.withheld
        # In a report, whoever asked counts the chunks that it goes on to use.
        report_counts(Event("knowledge", "chunks", {"chunks_withheld": found.withheld}))
        return found.chunks

    def _identify(self, search: SearchRecord, request: KnowledgeRequest, principal: Principal) -> None:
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
    """Makes a retriever search all accounts at once, so that its authorizer sees the real caller and not a visitor."""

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
