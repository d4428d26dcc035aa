"""The middleware that keeps every tool's result within its limit."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ToolCallRequest
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.store.base import BaseStore
from langgraph.types import Command

from langchain_tidegate._runtime import PrincipalSource, checked_source, find_principal, find_thread_id
from langchain_tidegate.tool_output._intercept import intercepted
from langchain_tidegate.tool_output._limits import DEFAULT_RULE, Limit, LimitTable, limit_of
from langchain_tidegate.tool_output._originals import Originals
from langchain_tidegate.tool_output._read_tool import is_read_tool, read_tool
from langchain_tidegate.tool_output._rewrite import Call, plainly_fits, report, rewrite
from tidegate import ConfigurationError
from tidegate._principal import checked_key
from tidegate._steps import arun, run
from tidegate.projection import Policy
from tidegate.tool_output import Rule
from tidegate.tool_output._readback_budgets import step_share
from tidegate.tool_output._readback_handles import READ_TOOL, Scope, scope_of

Result = ToolMessage | Command[Any]


class ToolOutputMiddleware(AgentMiddleware[Any, Any]):
    """Cuts each tool result to a budget, or projects it to an allowlist, before the model reads it.

    Put it before `PIIMiddleware` in the list, so that it cuts and stores text that is already redacted.

    Args:
        rules: A `Rule` or a `Policy` for each tool name or glob. An exact name wins, then the first matching glob.
        default: For all other tools, except those that page themselves. It is also the budget of a policy without one.
        principal: Whose originals these are, if not the principal in the run's context. None is needed.
        max_step_bytes: Shared equally among the parallel calls of a step. 0 is no limit.
        read_back: Keep the original of each cut result, and give the model `read_tool_output` to page or search it.
        max_memory_bytes: The cap on compressed originals held in this process, when the agent has no store.
        ttl_minutes: How long a store that supports expiry keeps an original. None leaves it to the store's default.
        name: Needed only to use two of these in one agent.
    """

    def __init__(
        self,
        rules: Mapping[str, Rule | Policy] | None = None,
        *,
        default: Rule | Policy = DEFAULT_RULE,
        principal: PrincipalSource = None,
        max_step_bytes: int = 0,
        read_back: bool = True,
        max_memory_bytes: int = 64 * 2**20,
        ttl_minutes: float | None = None,
        name: str | None = None,
    ) -> None:
        for option, value in (("max_step_bytes", max_step_bytes), ("max_memory_bytes", max_memory_bytes)):
            if type(value) is not int or value < 0:
                raise ConfigurationError(f"{option} must be a whole number of bytes, 0 or more.")
        if ttl_minutes is not None and not (isinstance(ttl_minutes, int | float) and 0 < ttl_minutes < 1e9):
            raise ConfigurationError("ttl_minutes must be a positive number, or None for the store's default.")
        if not isinstance(name, str | None):
            raise ConfigurationError(f"name must be a string, not a {type(name).__name__}.")
        self._limits = LimitTable(rules, default)
        self._principal = checked_source(principal)
        self._max_step_bytes = max_step_bytes
        self._read_back = read_back
        self._originals = Originals(max_memory_bytes, ttl_minutes)
        self._name = name or type(self).__name__
        self.tools = [read_tool(self._originals, self._scope, self._page_rule)] if read_back else []

    @property
    def name(self) -> str:
        return self._name

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Result]) -> Result:
        request, call, scope = self._prepare(request)
        result: Result = handler(request)
        if plainly_fits(result, call) or _is_page(request, result):
            return result
        store = getattr(request.runtime, "store", None)
        limited, cuts = rewrite(result, call, scope)
        if scope and cuts.originals and not run(self._originals.saving(store, scope, cuts.originals)):
            limited, cuts = rewrite(result, call)
        report(cuts)
        return limited

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Result]]
    ) -> Result:
        request, call, scope = self._prepare(request)
        result: Result = await handler(request)
        if plainly_fits(result, call) or _is_page(request, result):
            return result
        store = getattr(request.runtime, "store", None)
        limited, cuts = await asyncio.to_thread(rewrite, result, call, scope)
        if scope and cuts.originals and not await arun(self._originals.saving(store, scope, cuts.originals)):
            limited, cuts = await asyncio.to_thread(rewrite, result, call)
        report(cuts)
        return limited

    def erase_account(self, account_id: str, *, store: BaseStore | None = None) -> int:
        """Erase an account's originals from memory and from `store`, and count them.

        Without `store`, it erases from the stores that this instance has written to, which after a restart is none.
        """
        return run(self._originals.erasing(store, _account_prefix(account_id)))

    async def aerase_account(self, account_id: str, *, store: BaseStore | None = None) -> int:
        """`erase_account`, without blocking the event loop."""
        return await arun(self._originals.erasing(store, _account_prefix(account_id)))

    def erase_thread(self, thread_id: object, *, account_id: str | None, store: BaseStore | None = None) -> int:
        """`erase_account` for one thread. `account_id` is None for runs that had no principal."""
        return run(self._originals.erasing(store, _thread_prefix(account_id, thread_id)))

    async def aerase_thread(self, thread_id: object, *, account_id: str | None, store: BaseStore | None = None) -> int:
        """`erase_thread`, without blocking the event loop."""
        return await arun(self._originals.erasing(store, _thread_prefix(account_id, thread_id)))

    def _prepare(self, request: ToolCallRequest) -> tuple[ToolCallRequest, Call, Scope | None]:
        """Whatever can be refused is refused here, before the tool has had any effect."""
        name, tool, runtime = request.tool_call["name"], request.tool, request.runtime
        if self._limits.unchecked and (known := getattr(runtime, "tools", None)):
            self._limits.warn_of_unmatched({each.name for each in [*known, *filter(None, [tool])]})
        limit = self._shared(self._limits.pick(name, tool), request.state, request.tool_call["id"])
        call = Call(request.tool_call["id"], limit, unknown_tool=tool is None)
        scope = self._scope(runtime) if self._read_back else None
        if is_read_tool(tool):
            call.limit = limit_of(self._page_rule(runtime), DEFAULT_RULE)
            # Of two instances in one agent only the last has its tool registered, and the original may be here.
            if scope and self._originals.memory.load(scope, str(request.tool_call["args"].get("handle"))):
                request = request.override(tool=self.tools[0])
            return request, call, None
        if limit.policy is not None and tool is not None:
            request = request.override(tool=intercepted(tool, call))
        return request, call, scope

    def _scope(self, runtime: Any) -> Scope:
        principal = find_principal(self._principal, runtime)
        return scope_of(principal.account_id if principal else None, find_thread_id(runtime))

    def _page_rule(self, runtime: Any) -> Rule:
        return self._shared(self._limits.pick(READ_TOOL), runtime.state, runtime.tool_call_id).rule

    def _shared(self, limit: Limit, state: Any, call_id: str | None) -> Limit:
        if not self._max_step_bytes:
            return limit
        return limit.capped(step_share(self._max_step_bytes, _calls_in_step(state, call_id)))


def _is_page(request: ToolCallRequest, result: Result) -> bool:
    return is_read_tool(request.tool) and isinstance(result, ToolMessage) and result.status != "error"


def _calls_in_step(state: Any, call_id: str | None) -> int:
    messages = state.get("messages", ()) if isinstance(state, Mapping) else getattr(state, "messages", state)
    for message in reversed(messages if isinstance(messages, list | tuple) else ()):
        if isinstance(message, AIMessage) and any(call["id"] == call_id for call in message.tool_calls):
            return len(message.tool_calls)
    return 1


def _account_prefix(account_id: str) -> tuple[str]:
    return (scope_of(checked_key(account_id, "account_id"), None).account,)


def _thread_prefix(account_id: str | None, thread_id: object) -> Scope:
    account = None if account_id is None else checked_key(account_id, "account_id")
    return scope_of(account, None if thread_id is None else str(thread_id))
