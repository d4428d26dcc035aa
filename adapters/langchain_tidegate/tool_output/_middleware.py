"""The middleware that keeps every tool's result within its limit."""

import warnings
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields
from functools import cache, partial
from typing import Any, cast
from weakref import WeakValueDictionary

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse, ToolCallRequest
from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool
from langgraph.store.base import BaseStore
from langgraph.types import Command

from langchain_tidegate._compat import PAGING_TOOLS, enclosing_tool_calls, setting_that_cut, skill_tool_names
from langchain_tidegate._requests import asend, send, with_messages
from langchain_tidegate._runtime import (
    PAGES_ITSELF,
    PrincipalSource,
    account_to_export,
    checked_source,
    find_principal,
    find_thread_id,
    is_stateless,
    report_counts,
)
from langchain_tidegate.tool_output._conversation import calls_in_step, focus_of, messages_in
from langchain_tidegate.tool_output._history import HistoryBound, checked_size
from langchain_tidegate.tool_output._read_back import GraphStore, Runtime, owner_of, read_tool
from langchain_tidegate.tool_output._results import LimitedCall
from tidegate import ConfigurationError, Principal
from tidegate._principal import checked_key
from tidegate._steps import Call, Steps, arun, run
from tidegate.projection import Policy
from tidegate.tool_output import Rule
from tidegate.tool_output._engine import (
    DEFAULT_RULE,
    READ_TOOL,
    Limit,
    Limiter,
    LimitTable,
    Originals,
    Owner,
    Query,
    Redactor,
    RunStorage,
    drop_cached_excerpts,
    matches_any,
    read_original,
)

_Returned = ToolMessage | Command[Any]


class ToolOutputMiddleware(AgentMiddleware[Any, Any]):
    """Keeps each tool result within a budget, and optionally an allowlist, before the model reads it.

    With no arguments, a result of up to 16,000 bytes passes untouched. A larger one gets a `salient` cut, whose notice
    names a handle with which the model can read the rest.

    A tool's limit is the first of these that applies:

    1. A rule set by `with_rules` around the run. It changes only the size: an allowlist and `redact` still apply.
    2. The tool's exact name in `rules`.
    3. The first glob in `rules` that matches. Case matters.
    4. `default`.

    List it before `PIIMiddleware`, so that it cuts and stores text that is already redacted. In LangChain releases
    where `PIIMiddleware` has no `wrap_tool_call` hook, the cut comes first in either order: it can leave half an
    address that no pattern matches, and the stored original is not redacted. Use `redact` there.

    Args:
        rules: A `Rule` or a `Policy` for each tool name or glob. A name that matches none of the agent's tools gives
            one `UserWarning` at the first tool call, and still applies to a tool that other middleware supplies
            later. The tools that deepagents' skills list in `include_tools` count as known.
        max_bytes: The size of the default cut, in place of 16,000. It also caps any rule, named or in context, that
            has `max_lines` and no other ceiling. 0 is no limit. It cannot be given with `default`.
        default: The `Rule` or `Policy` for all other tools. Its size is also the budget of a policy that has none,
            and `Rule()` sets no limit. Neither its size nor its allowlist applies to tools that page their own
            replies: `knowledge_tool`, `read_tool_output` and deepagents' `read_file`.
        max_history_bytes: A bound on all the tool output in each model request, kept by shrinking older results as
            `compact_history` describes. 0 is no bound. Keep it at four times `max_bytes` or more. Once a result has
            shrunk, OpenAI's `use_previous_response_id` is turned off with a warning, and Claude's stale thinking
            blocks are dropped. If you later remove the bound, pass your model through `drop_stale_thinking`.
        history_exempt: Tools, tool names or globs whose results never shrink and do not count towards that bound.
            A name that matches no tool gives a warning, as in `rules`.
        redact: A function from text to text, applied to every result after any allowlist and before it is stored or
            cut. It is called many times for one result and from several threads, never on the event loop, and should
            leave its own replacements alone. If it raises or returns anything but a `str`, the result is withheld,
            and the `tidegate.tool_output` logger names only the type of the error.
        principal: Whose originals these are, as a `Principal` or a function of the runtime. By default it is the one
            in the run's context, and a run need not have one. A handle works only in its own account and thread, and
            runs that have neither share one scope.
        max_step_bytes: A budget for the parallel calls of one step. Each call's ceiling is lowered to an equal share
            of it, even for a tool that pages itself. 0 is no limit.
        read_back: Keep the original of each cut result, and give the model `read_tool_output`. Originals go to the
            agent's LangGraph store, compressed and never embedded, under `("tidegate", "tool_output", …)`. Without a
            store they stay in this instance's memory. If saving fails, the model gets the cut without a handle, and
            the `tidegate.tool_output` logger warns.
        max_memory_bytes: The cap on compressed originals in memory, 64 MiB by default. The least recently used
            expire first.
        ttl_minutes: How long a store that supports expiry keeps an original. None leaves it to the store's
            `default_ttl`, and with neither it stays until you erase it. `PostgresStore` deletes expired rows only
            while its sweeper runs (`start_ttl_sweeper()`). This instance's memory and `InMemoryStore` ignore it.
        name: The middleware's name, by default that of its class. Needed only to use two instances in one agent.

    Example:
        >>> from langchain_tidegate import Policy, Rule
        >>> middleware = ToolOutputMiddleware(
        ...     {"git_log": Rule(max_lines=200, truncation="head"), "crm_*": Policy(include_fields=["id", "name"])},
        ...     max_bytes=8_000,
        ... )
        >>> agent = create_agent(model, middleware=[middleware])
    """

    def __init__(
        self,
        rules: Mapping[str, Rule | Policy] | None = None,
        *,
        max_bytes: int | None = None,
        default: Rule | Policy = DEFAULT_RULE,
        max_history_bytes: int = 0,
        history_exempt: Iterable[str | BaseTool] = (),
        redact: Callable[[str], str] | None = None,
        principal: PrincipalSource = None,
        max_step_bytes: int = 0,
        read_back: bool = True,
        max_memory_bytes: int = 64 * 2**20,
        ttl_minutes: float | None = None,
        name: str | None = None,
    ) -> None:
        sizes = {"max_step_bytes": max_step_bytes, "max_memory_bytes": max_memory_bytes}
        for option, value in (sizes if max_bytes is None else sizes | {"max_bytes": max_bytes}).items():
            checked_size(value, option)
        if ttl_minutes is not None and not (isinstance(ttl_minutes, int | float) and 0 < ttl_minutes < 1e9):
            raise ConfigurationError("ttl_minutes must be a positive number, or None for the store's default.")
        if not isinstance(name, str | None):
            raise ConfigurationError(f"name must be a string, not a {type(name).__name__}.")
        self._limits = LimitTable(rules, default, max_bytes)
        self._redact = None if redact is None else Redactor(redact)
        self._warned_settings: dict[str, object] = {}
        self._principal = checked_source(principal)
        self._max_step_bytes = max_step_bytes
        self._read_back = read_back
        self._originals = Originals(max_memory_bytes)
        self._ttl_minutes = ttl_minutes
        self._used_stores: WeakValueDictionary[int, BaseStore] = WeakValueDictionary()  # A store may be unhashable.
        self._name = name or type(self).__name__
        history = HistoryBound(max_history_bytes, history_exempt, self._originals if read_back else None, self._redact)
        self._history = history if max_history_bytes else None
        self._unchecked = dict.fromkeys(history.exempt, "an exemption") | dict.fromkeys(rules or (), "a rule")
        self.tools = [read_tool(self._read, lists=bool(max_history_bytes))] if read_back else []
        if max_history_bytes:
            self.__class__ = _with_model_hooks(cast("Any", type(self)))

    @property
    def name(self) -> str:
        """The name by which LangChain tells this middleware from the others in an agent."""
        return self._name

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], _Returned]) -> _Returned:
        """LangChain's hook: run the tool, and apply its limit to the result."""
        request, call, principal = self._prepare(request)
        result = handler(request)
        self._warn_if_cut_by_tool(request, result)
        if call.plainly_fits(result) or self._is_finished_page(request, result):
            return result
        return run(self._limit(result, call, principal, request))

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[_Returned]]
    ) -> _Returned:
        request, call, principal = self._prepare(request)
        result = await handler(request)
        self._warn_if_cut_by_tool(request, result)
        if call.plainly_fits(result) or self._is_finished_page(request, result):
            return result
        return await arun(self._limit(result, call, principal, request))

    def erase_account(self, account_id: str, *, store: BaseStore | None = None) -> int:
        """Erase an account's originals, its threads' lists of outputs, and the excerpts that this process has cached.

        Args:
            account_id: The `account_id` of the runs' principal.
            store: The agent's LangGraph store. Without it, originals are erased from memory and from the stores that
                this instance has used, which after a restart is none.

        Returns:
            The number of originals erased, including expired ones that a store hides under `omit_expired`.

        Raises:
            StoreUnavailableError: The store failed.
        """
        return run(self._erase(store, _account_prefix(account_id)))

    async def aerase_account(self, account_id: str, *, store: BaseStore | None = None) -> int:
        """`erase_account`, without blocking the event loop."""
        return await arun(self._erase(store, _account_prefix(account_id)))

    def erase_thread(self, thread_id: object, *, account_id: str | None, store: BaseStore | None = None) -> int:
        """Erase what `erase_account` does, for one thread, and return the number of originals erased.

        Args:
            thread_id: The `thread_id` in the runs' config.
            account_id: The `account_id` of the runs' principal, or None for runs that had none.
            store: As for `erase_account`.
        """
        return run(self._erase(store, owner_of(account_id, thread_id)))

    async def aerase_thread(self, thread_id: object, *, account_id: str | None, store: BaseStore | None = None) -> int:
        """`erase_thread`, without blocking the event loop."""
        return await arun(self._erase(store, owner_of(account_id, thread_id)))

    def _prepare(self, request: ToolCallRequest) -> tuple[ToolCallRequest, LimitedCall, Principal | None]:
        """Find the call's limit and caller before the tool runs, so that an error here leaves no side effect."""
        tool_call, tool, runtime = request.tool_call, request.tool, request.runtime
        if self._unchecked and (known := getattr(runtime, "tools", None)):
            self._warn_of_unmatched(
                {tool_call["name"], *(each.name for each in known), *skill_tool_names(request.state)}
            )
        principal = find_principal(self._principal, runtime) if self._read_back else None
        if _is_read_tool(tool):
            # Of two instances in one agent only the last has its tool registered, and the original may be here.
            owner, handle = _owner_in(runtime, principal), str(tool_call["args"].get("handle") or "")
            if self._read_back and (self._originals.in_memory(owner, handle) or (self._history and not handle)):
                request = request.override(tool=self.tools[0])
            limit = Limit.of(self._page_rule(runtime))._replace(redact=self._redact)
            return request, LimitedCall(tool_call["id"], limit), principal
        limit = self._limits.pick(tool_call["name"], pages_itself=tool is not None and _pages_itself(tool))
        limit = self._shared(limit, request.state, tool_call["id"])
        if self._redact is not None:
            limit = limit._replace(redact=self._redact)
        focus = partial(focus_of, request.state, tool_call["id"], tool_call["name"], tool_call["args"])
        call = LimitedCall(tool_call["id"], limit, focus, unknown_tool=tool is None)
        if limit.policy is not None:
            request = _InterceptingRequest.of(request, call.intercept)
        return request, call, principal

    def _is_finished_page(self, request: ToolCallRequest, result: _Returned) -> bool:
        """Whether `result` is a reply of the read-back tool. One from another instance's has yet to be redacted."""
        if not (_is_read_tool(request.tool) and isinstance(result, ToolMessage) and result.status != "error"):
            return False
        return self._redact is None or any(request.tool is tool for tool in self.tools)

    def _warn_of_unmatched(self, tools: set[str]) -> None:
        """Warn once of names that match no tool. A misspelt one would leave a tool without its allowlist."""
        unchecked, self._unchecked = self._unchecked, {}
        for name, setting in unchecked.items():
            if name not in tools and not any(matches_any(tool, [name]) for tool in tools):
                warnings.warn(
                    f"ToolOutputMiddleware has {setting} for {name!r}, which matches none of the agent's tools "
                    f"({', '.join(sorted(tools))}). Check its spelling.",
                    stacklevel=1,
                )

    def _warn_if_cut_by_tool(self, request: ToolCallRequest, result: _Returned) -> None:
        # `setdefault` is atomic, so of several parallel calls only one warns.
        setting = setting_that_cut(result)
        if setting and self._warned_settings.setdefault(setting, mark := object()) is mark:
            warnings.warn(
                f"The tool {request.tool_call['name']!r} dropped part of its output before ToolOutputMiddleware saw "
                f"it, so that part can be neither kept nor read back. Raise {setting}.",
                stacklevel=2,
            )

    def _limit(
        self, result: _Returned, call: LimitedCall, principal: Principal | None, request: ToolCallRequest
    ) -> Steps[_Returned]:
        """Cut the result and save its originals. If they cannot be saved, cut it again without offering them."""
        owner = _owner_in(request.runtime, principal) if self._read_back and not _is_read_tool(request.tool) else None
        limited, limiter = yield from _rewrite(call, result, owner)
        if owner and limiter.originals:
            storage = self._storage(request.runtime, owner)
            if not (yield from self._originals.save(storage.store, owner, limiter.originals)):
                limited, limiter = yield from _rewrite(call, result, None)
            elif self._history:
                name, arguments = request.tool_call["name"], request.tool_call["args"]
                yield from self._history.compactor.add_to_list(storage, list(limiter.originals), name, arguments)
        if event := limiter.event(request.tool.name if request.tool else None):
            report_counts(event._replace(account=account_to_export(self._principal, request.runtime)))
        return limited

    def _read(self, runtime: Runtime, handle: str, query: Query) -> Steps[str]:
        storage, rule = self._storage(runtime, self._owner(runtime)), self._page_rule(runtime)
        if self._history:
            results = partial(self._history.results_in, messages_in(runtime.state))
            return self._history.compactor.read(storage, handle, query, rule, results)
        return read_original(self._originals.load(storage.store, storage.owner, handle), query, rule, self._redact)

    def _erase(self, store: BaseStore | None, prefix: tuple[str, ...]) -> Steps[int]:
        drop_cached_excerpts(prefix)
        # Only `valuerefs` takes its copy at once, while other threads may be saving.
        stores = [ref() for ref in self._used_stores.valuerefs()] if store is None else [store]
        return self._originals.erase([GraphStore(each) for each in stores if each is not None], prefix)

    def _owner(self, runtime: Any) -> Owner:
        return _owner_in(runtime, find_principal(self._principal, runtime))

    def _storage(self, runtime: Any, owner: Owner) -> RunStorage:
        """Runs without a thread share their owner, so nothing is listed for them."""
        listed_for = None if find_thread_id(runtime) is None else enclosing_tool_calls(runtime)
        if (store := getattr(runtime, "store", None)) is None or is_stateless(runtime):
            return RunStorage(None, owner, listed_for)
        self._used_stores[id(store)] = store
        return RunStorage(GraphStore(store, self._ttl_minutes), owner, listed_for)

    def _page_rule(self, runtime: Any) -> Rule:
        limit = self._shared(self._limits.pick(READ_TOOL), runtime.state, runtime.tool_call_id)
        if self._history:  # A page that had to shrink would lose its place.
            limit = limit.shared(self._history.max_bytes // 2, calls_in_step(runtime.state, runtime.tool_call_id))
        return limit.rule

    def _shared(self, limit: Limit, state: Any, call_id: str | None) -> Limit:
        return limit.shared(self._max_step_bytes, calls_in_step(state, call_id)) if self._max_step_bytes else limit


class _ModelHooks(AgentMiddleware[Any, Any]):
    """The hooks for `max_history_bytes`. They are mixed in only on demand, since LangChain runs every hook it finds."""

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        return send(run(self._compacted(request)), handler)

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ModelResponse[Any]:
        return await asend(await arun(self._compacted(request)), handler)

    def _compacted(self: Any, request: ModelRequest[Any]) -> Steps[ModelRequest[Any]]:
        storage = self._storage(request.runtime, self._owner(request.runtime))
        account = account_to_export(self._principal, request.runtime)
        return with_messages(request, (yield from self._history.compact(request.messages, storage, account)))


@cache
def _with_model_hooks(cls: type[ToolOutputMiddleware]) -> type[ToolOutputMiddleware]:
    return (
        cls if issubclass(cls, _ModelHooks) else type(cls.__name__, (cls, _ModelHooks), {"__module__": cls.__module__})
    )


@dataclass
class _InterceptingRequest(ToolCallRequest):
    """A request that also intercepts a tool that middleware further in supplies, as deepagents' skills do."""

    intercept: Callable[[BaseTool], BaseTool] = field(repr=False, kw_only=True)

    @classmethod
    def of(cls, request: ToolCallRequest, intercept: Callable[[BaseTool], BaseTool]) -> ToolCallRequest:
        given = {each.name: getattr(request, each.name) for each in fields(ToolCallRequest)}
        given["tool"] = request.tool and intercept(request.tool)
        return cls(**given, intercept=intercept)

    def override(self, **overrides: Any) -> ToolCallRequest:
        if (tool := overrides.get("tool")) is not None and tool is not self.tool:
            overrides["tool"] = self.intercept(tool)
        return super().override(**overrides)


def _rewrite(call: LimitedCall, result: _Returned, owner: Owner | None) -> Steps[tuple[_Returned, Limiter]]:
    """Cutting takes time, so an async run does it in a thread."""
    rewritten: tuple[_Returned, Limiter] = yield Call("rewrite", call.rewrite, args=(result, owner))
    return rewritten


def _owner_in(runtime: Any, principal: Principal | None) -> Owner:
    return Owner.of(principal.account_id if principal else None, find_thread_id(runtime))


def _pages_itself(tool: BaseTool) -> bool:
    if tool.metadata and tool.metadata.get(PAGES_ITSELF):
        return True
    # Anyone may use these names, so the tool must also come from the right package.
    if (package := PAGING_TOOLS.get(tool.name)) is None:
        return False
    return (getattr(getattr(tool, "func", None), "__module__", None) or "").partition(".")[0] == package


def _is_read_tool(tool: BaseTool | None) -> bool:
    return tool is not None and tool.name == READ_TOOL and _pages_itself(tool)


def _account_prefix(account_id: str) -> tuple[str]:
    return (Owner.of(checked_key(account_id, "account_id"), None).account,)
