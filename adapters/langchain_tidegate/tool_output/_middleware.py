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
from tidegate import ConfigurationError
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
    Shelf,
    forget,
    read_original,
)

_Returned = ToolMessage | Command[Any]


class ToolOutputMiddleware(AgentMiddleware[Any, Any]):
    """Cuts each tool result to a budget, or projects it to an allowlist, before the model reads it.

    Put it before `PIIMiddleware` in the list, so that it cuts and stores text that is already redacted.

    Args:
        rules: A `Rule` or a `Policy` for each tool name or glob. An exact name wins, then the first matching glob.
        max_bytes: The size of the default cut, in place of 16,000, and the ceiling of any rule that limits only lines.
            0 is no limit. It cannot be given with `default`.
        default: For all other tools, except those that page themselves. It is also the budget of a policy without one.
        max_history_bytes: A bound on all the tool output in each model request, which is held by shrinking older
            results in the request alone. 0 is no bound.
        history_exempt: Tools, by name or glob, whose results never shrink and do not count towards that bound.
        redact: A function from text to text, applied to every result after any allowlist and before it is stored or
            cut. If it fails, the result is withheld.
        principal: Whose originals these are, if not the principal in the run's context. None is needed.
        max_step_bytes: Shared equally among the parallel calls of a step. 0 is no limit.
        read_back: Keep the original of each cut result, and give the model `read_tool_output` to page or search it.
        max_memory_bytes: The cap on compressed originals held in this process, when the agent has no store.
        ttl_minutes: How long a store that supports expiry keeps an original. None leaves it to the store's default.
        name: Needed only to use two of these in one agent.

    Example:
        >>> from tidegate.projection import Policy
        >>> from tidegate.tool_output import Rule
        >>> rules = {"bash": Rule(max_lines=200), "list_*": Policy(include_fields=["id", "title"])}
        >>> agent = create_agent(model, middleware=[ToolOutputMiddleware(rules)])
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
        self._settings_named: dict[str, object] = {}
        self._principal = checked_source(principal)
        self._max_step_bytes = max_step_bytes
        self._read_back = read_back
        self._originals = Originals(max_memory_bytes)
        self._ttl_minutes = ttl_minutes
        self._used_stores: WeakValueDictionary[int, BaseStore] = WeakValueDictionary()  # A store may be unhashable.
        self._name = name or type(self).__name__
        history = HistoryBound(max_history_bytes, history_exempt, self._originals if read_back else None, self._redact)
        self._history = history if max_history_bytes else None
        self.tools = [read_tool(self._read, lists=bool(max_history_bytes))] if read_back else []
        if max_history_bytes:
            self.__class__ = _with_model_hooks(cast("Any", type(self)))

    @property
    def name(self) -> str:
        return self._name

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], _Returned]) -> _Returned:
        request, call, owner = self._prepare(request)
        result = handler(request)
        self._warn_if_cut_by_tool(request, result)
        if call.plainly_fits(result) or self._is_finished_page(request, result):
            return result
        return run(self._limit(result, call, owner, request))

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[_Returned]]
    ) -> _Returned:
        request, call, owner = self._prepare(request)
        result = await handler(request)
        self._warn_if_cut_by_tool(request, result)
        if call.plainly_fits(result) or self._is_finished_page(request, result):
            return result
        return await arun(self._limit(result, call, owner, request))

    def erase_account(self, account_id: str, *, store: BaseStore | None = None) -> int:
        """Erase an account's originals from memory and from `store`, and count them.

        Without `store`, it erases from the stores that this instance has used, which after a restart is none.
        """
        return run(self._erase(store, _account_prefix(account_id)))

    async def aerase_account(self, account_id: str, *, store: BaseStore | None = None) -> int:
        """`erase_account`, without blocking the event loop."""
        return await arun(self._erase(store, _account_prefix(account_id)))

    def erase_thread(self, thread_id: object, *, account_id: str | None, store: BaseStore | None = None) -> int:
        """`erase_account` for one thread. `account_id` is None for runs that had no principal."""
        return run(self._erase(store, owner_of(account_id, thread_id)))

    async def aerase_thread(self, thread_id: object, *, account_id: str | None, store: BaseStore | None = None) -> int:
        """`erase_thread`, without blocking the event loop."""
        return await arun(self._erase(store, owner_of(account_id, thread_id)))

    def _prepare(self, request: ToolCallRequest) -> tuple[ToolCallRequest, LimitedCall, Owner | None]:
        """Whatever can be refused is refused here, before the tool has had any effect."""
        tool_call, tool, runtime = request.tool_call, request.tool, request.runtime
        if self._limits.unchecked and (known := getattr(runtime, "tools", None)):
            names = {tool_call["name"], *(each.name for each in known), *skill_tool_names(request.state)}
            self._limits.warn_of_unmatched(names)
        owner = self._owner(runtime) if self._read_back else None
        if _is_read_tool(tool):
            # Of two instances in one agent only the last has its tool registered, and the original may be here.
            handle = str(tool_call["args"].get("handle") or "")
            if owner and (self._originals.in_memory(owner, handle) or (self._history and not handle)):
                request = request.override(tool=self.tools[0])
            limit = Limit.of(self._page_rule(runtime))._replace(redact=self._redact)
            return request, LimitedCall(tool_call["id"], limit), None
        limit = self._limits.pick(tool_call["name"], pages_itself=tool is not None and _pages_itself(tool))
        limit = self._shared(limit, request.state, tool_call["id"])._replace(redact=self._redact)
        focus = partial(focus_of, request.state, tool_call["id"], tool_call["name"], tool_call["args"])
        call = LimitedCall(tool_call["id"], limit, focus, unknown_tool=tool is None)
        if limit.policy is not None:
            request = _InterceptingRequest.of(request, call.intercept)
        return request, call, owner

    def _is_finished_page(self, request: ToolCallRequest, result: _Returned) -> bool:
        """Whether `result` is a reply of the read-back tool. One from another instance's has yet to be redacted."""
        if not (_is_read_tool(request.tool) and isinstance(result, ToolMessage) and result.status != "error"):
            return False
        return self._redact is None or any(request.tool is tool for tool in self.tools)

    def _warn_if_cut_by_tool(self, request: ToolCallRequest, result: _Returned) -> None:
        # `setdefault` is atomic, so of several parallel calls only one warns.
        if (setting := setting_that_cut(result)) and self._settings_named.setdefault(setting, mark := object()) is mark:
            warnings.warn(
                f"The tool {request.tool_call['name']!r} dropped part of its output before ToolOutputMiddleware saw "
                f"it, so that part can be neither kept nor read back. Raise {setting}.",
                stacklevel=2,
            )

    def _limit(
        self, result: _Returned, call: LimitedCall, owner: Owner | None, request: ToolCallRequest
    ) -> Steps[_Returned]:
        """Cut the result and save its originals. If they cannot be saved, cut it again without offering them."""
        limited, limiter = yield from _rewrite(call, result, owner)
        if owner and limiter.originals:
            shelf = self._shelf(request.runtime, owner)
            if not (yield from self._originals.save(shelf.store, owner, limiter.originals)):
                limited, limiter = yield from _rewrite(call, result, None)
            elif self._history:
                name, arguments = request.tool_call["name"], request.tool_call["args"]
                yield from self._history.compactor.add_to_list(shelf, list(limiter.originals), name, arguments)
        if event := limiter.event(request.tool.name if request.tool else None):
            report_counts(event._replace(account=account_to_export(self._principal, request.runtime)))
        return limited

    def _read(self, runtime: Runtime, handle: str, query: Query) -> Steps[str]:
        shelf, rule = self._shelf(runtime, self._owner(runtime)), self._page_rule(runtime)
        if self._history:
            results = partial(self._history.results_in, messages_in(runtime.state))
            return self._history.compactor.read(shelf, handle, query, rule, results)
        return read_original(self._originals.load(shelf.store, shelf.owner, handle), query, rule, self._redact)

    def _erase(self, store: BaseStore | None, prefix: tuple[str, ...]) -> Steps[int]:
        forget(prefix)
        # Only `valuerefs` takes its copy at once, while other threads may be saving.
        stores = [ref() for ref in self._used_stores.valuerefs()] if store is None else [store]
        return self._originals.erase([GraphStore(each) for each in stores if each is not None], prefix)

    def _owner(self, runtime: Any) -> Owner:
        principal = find_principal(self._principal, runtime)
        return Owner.of(principal.account_id if principal else None, find_thread_id(runtime))

    def _shelf(self, runtime: Any, owner: Owner) -> Shelf:
        """Runs without a thread share their owner, so nothing is listed for them."""
        listed_for = None if find_thread_id(runtime) is None else enclosing_tool_calls(runtime)
        if (store := getattr(runtime, "store", None)) is None or is_stateless(runtime):
            return Shelf(None, owner, listed_for)
        self._used_stores[id(store)] = store
        return Shelf(GraphStore(store, self._ttl_minutes), owner, listed_for)

    def _page_rule(self, runtime: Any) -> Rule:
        limit = self._shared(self._limits.pick(READ_TOOL), runtime.state, runtime.tool_call_id)
        if self._history:  # A page that had to shrink would lose its place.
            limit = limit.shared(self._history.max_bytes // 2, calls_in_step(runtime.state, runtime.tool_call_id))
        return limit.rule

    def _shared(self, limit: Limit, state: Any, call_id: str | None) -> Limit:
        return limit.shared(self._max_step_bytes, calls_in_step(state, call_id)) if self._max_step_bytes else limit


class _ModelHooks(AgentMiddleware[Any, Any]):
    """What a bound on the history adds. LangChain runs every hook that a class has, so others should not have these."""

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        return send(run(self._compacted(request)), handler)

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ModelResponse[Any]:
        return await asend(await arun(self._compacted(request)), handler)

    def _compacted(self: Any, request: ModelRequest[Any]) -> Steps[ModelRequest[Any]]:
        shelf = self._shelf(request.runtime, self._owner(request.runtime))
        account = account_to_export(self._principal, request.runtime)
        return with_messages(request, (yield from self._history.compact(request.messages, shelf, account)))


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
