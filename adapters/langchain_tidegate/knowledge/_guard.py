"""Holds back tool calls with side effects once a conversation has read retrieved text."""

import inspect
import warnings
from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from copy import deepcopy
from typing import Annotated, Any, NotRequired

from langchain.agents.middleware import (
    AgentMiddleware,
    AgentState,
    ExtendedModelResponse,
    ModelRequest,
    ModelResponse,
    ToolCallRequest,
)
from langchain.agents.middleware.types import PrivateStateAttr
from langchain_core.messages import AIMessage, BaseMessage, ToolCall, ToolMessage
from langchain_core.tools import BaseTool
from langgraph.channels import LastValue
from langgraph.types import Command, interrupt

from langchain_tidegate._compat import is_summary
from langchain_tidegate._runtime import PrincipalSource, checked_source, find_thread_id
from langchain_tidegate.knowledge._citations import turn_start
from langchain_tidegate.knowledge._retriever import INTERRUPTS, caller_of
from tidegate import ConfigurationError, Principal
from tidegate._steps import Steps, arun, run
from tidegate._telemetry import warn
from tidegate.knowledge._engine import Mark, is_authorized, mark_of, unknown_names

_Tools = Iterable[str | BaseTool | Callable[..., object]]
_Result = ToolMessage | Command[Any]
_Request = ModelRequest[Any]
_Response = ModelResponse[Any]
_MarkedResponse = _Response | ExtendedModelResponse[Any]

_MARK_KEY = "tidegate_evidence"
_REFUSAL = (
    "Refused: {name} did not run. This conversation has read retrieved text, which cannot permit an action, and {why}. "
    "Do not try it again or by other means. Tell the user."
)
_AUTHORIZE_TAKES = "authorize= takes a function of the tool call and the principal"
_UNKNOWN_ANSWER = (
    "The evidence guard was resumed with a %s that neither approves nor rejects, which counts as a refusal. "
    'Resume with True, False or {"decisions": [{"type": "approve"}]}.'
)


class _HighestValue(LastValue[int]):
    """Keeps the highest value written. A reducer would not do, since an update can bypass one with `Overwrite`."""

    def update(self, values: Sequence[int]) -> bool:
        current = self.get() if self.is_available() else Mark.UNKNOWN
        highest = max((value for value in values if type(value) is int), default=current)
        return highest > current and super().update([highest])


class MarkedState(AgentState[Any]):
    tidegate_evidence: NotRequired[Annotated[int, _HighestValue, PrivateStateAttr]]


class EvidenceGuardMiddleware(AgentMiddleware[Any, Any]):
    """Once a conversation has had a result from one of `sources`, a tool among `effects` needs permission to run.

    A refused call gets an error result that tells the model why, and the run goes on.

    Any result from a source marks the conversation, even an error or an empty one. The mark is kept in the state for
    good, under `tidegate_evidence`, and no summary, trimming, input or state update clears it. Start a new thread for a
    clean conversation. An effect that is called in the same step as the first retrieval runs, since the model asked for
    it before seeing any result.

    A history that the guard did not watch may have held anything, so an assistant turn or a summary in it counts as the
    mark. Without a checkpointer that is every turn after the first. With one, it is a thread that began before the
    guard was installed, or that opens with imported messages.

    The mark travels with the result as a `Command`, which middleware listed before the guard will see. A result that
    such middleware gives in a source's place, from a cache or as a retry's fallback, marks too.

    This is no general defence against prompt injection. It does not cover:

    - Text that arrives any other way: an unnamed tool, the user's message, the system prompt, or a retriever in your
      own code.
    - Tools that you did not list as effects, and tools that the model's provider runs itself.
    - What the model says. Retrieved text can still mislead a reply, or put data into a link in it.
    - Subagents and subgraphs. Give each its own guard. List the tool that launches one among `sources` if it can
      retrieve, and among `effects` if it can act.
    - A client that may resume interrupts, fork from an earlier checkpoint or, without a checkpointer, rewrite the
      history. Your server decides who may do those.

    Args:
        effects: The tools, or their names, that change something or send data out. Names here and in `sources` are
            checked at the first tool call. One that looks like a misspelling of one of the agent's tools raises
            `ConfigurationError`, and any other unknown name logs a warning.
        sources: The tools, or their names, whose results hold text that others wrote. Your list replaces the
            default, so name the search tool too.
        authorize: A sync or async function of the tool call and the principal. Only True allows the call, and an
            exception refuses it. It sees the arguments as the model wrote them, before the tool validates them. It is
            called again on a resume, where True allows the call whatever the person answered.
        ask: Ask a person about the calls that `authorize` does not allow. This needs a checkpointer. The call waits in
            a LangGraph interrupt, in the form that `HumanInTheLoopMiddleware` uses. Resume with True or
            `{"decisions": [{"type": "approve"}]}`. Any other answer refuses, and logs a warning unless it is False or a
            `reject` decision, whose `message` the model does not get. An approval covers one call. Parallel calls each
            have their own interrupt, so resume those with a dict of interrupt ids and answers.
        principal: The caller that `authorize` gets, or a function of the runtime. By default it is read from the
            runtime's context. If there is none, `KnowledgeUnauthorizedError` is raised.

    Example:
        >>> def small_refunds(call, principal):
        ...     return call["args"]["amount"] <= 50
        >>> guard = EvidenceGuardMiddleware(effects=["issue_refund"], authorize=small_refunds)
        >>> agent = create_agent(model, middleware=[guard])
    """

    state_schema = MarkedState

    def __init__(
        self,
        *,
        effects: _Tools,
        sources: _Tools = ("search_knowledge",),
        authorize: Callable[[ToolCall, Principal], bool | Awaitable[bool]] | None = None,
        ask: bool = False,
        principal: PrincipalSource = None,
    ) -> None:
        if authorize is not None and not callable(authorize):
            raise ConfigurationError(f"{_AUTHORIZE_TAKES}.")
        if authorize is not None and not _takes_two_arguments(authorize):
            warnings.warn(f"{_AUTHORIZE_TAKES}, so this one will allow no call.", stacklevel=2)
        self._effects = _tool_names(effects, "effects")
        self._sources = _tool_names(sources, "sources")
        self._authorize = authorize
        self._ask = ask
        self._principal = checked_source(principal)
        self._names_checked = False

    def before_agent(self, state: MarkedState, runtime: Any) -> dict[str, Any] | None:
        """Checks the history for retrieved text before a summariser or a trimmer can rewrite it."""
        # Without a thread nothing was saved, so whatever the state says came from the client.
        recorded = state.get("tidegate_evidence", 0) if find_thread_id(runtime) is not None else 0
        messages = state["messages"]
        mark = mark_of(
            recorded, has_evidence=_has_evidence(messages, self._sources), has_history=_has_history(messages)
        )
        return {_MARK_KEY: mark.value} if mark > recorded else None

    async def abefore_agent(self, state: MarkedState, runtime: Any) -> dict[str, Any] | None:
        return self.before_agent(state, runtime)

    def wrap_model_call(self, request: _Request, handler: Callable[[_Request], _Response]) -> _MarkedResponse:
        """Notes calls of a source, whose result can bypass `wrap_tool_call` if a cache is listed earlier."""
        return self._mark_source_calls(request, handler(request))

    async def awrap_model_call(
        self, request: _Request, handler: Callable[[_Request], Awaitable[_Response]]
    ) -> _MarkedResponse:
        return self._mark_source_calls(request, await handler(request))

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], _Result]) -> _Result:
        return run(self._refusal(request), INTERRUPTS) or self._mark_result(request, handler(request))

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[_Result]]
    ) -> _Result:
        return await arun(self._refusal(request), INTERRUPTS) or self._mark_result(request, await handler(request))

    def _mark_source_calls(self, request: _Request, response: _Response) -> _MarkedResponse:
        state: Any = request.state
        recorded = state.get(_MARK_KEY, 0)
        if recorded == Mark.ASKED:
            mark = Mark.MARKED
        elif recorded < Mark.ASKED and _calls_any(response.result, self._sources):
            mark = Mark.ASKED
        else:
            return response
        return ExtendedModelResponse(response, Command(update={_MARK_KEY: mark.value}))

    def _mark_result(self, request: ToolCallRequest, result: Any) -> Any:
        """A source's result together with the mark, so that both reach the state in one write."""
        if request.tool_call["name"] not in self._sources:
            return result
        mark = {_MARK_KEY: Mark.MARKED.value}
        if isinstance(result, ToolMessage):
            return Command(update={"messages": [result], **mark})
        if isinstance(result, Command) and result.graph is None and isinstance(result.update, dict):
            return Command(update={**result.update, **mark}, goto=result.goto, resume=result.resume)
        return [*(result if isinstance(result, list) else [result]), Command(update=mark)]

    def _refusal(self, request: ToolCallRequest) -> Steps[ToolMessage | None]:
        self._check_names(request)
        call = request.tool_call
        if call["name"] not in self._effects or not self._is_marked(request.state):
            return None
        if self._authorize is not None:
            principal = caller_of(self._principal, request.runtime, "EvidenceGuardMiddleware")
            if (yield from is_authorized(self._authorize, deepcopy(call), principal)):
                return None
        if self._ask and _is_approval(interrupt(_question(call))):
            return None
        why = "the reviewer did not approve it" if self._ask else "the application did not authorize it"
        text = _REFUSAL.format(name=call["name"], why=why)
        return ToolMessage(text, name=call["name"], tool_call_id=call["id"], status="error")

    def _is_marked(self, state: Any) -> bool:
        messages = state["messages"]
        has_evidence = _has_evidence(messages, self._sources)
        has_history = _has_history(messages[: turn_start(messages)])
        return mark_of(state.get(_MARK_KEY, 0), has_evidence=has_evidence, has_history=has_history) == Mark.MARKED

    def _check_names(self, request: ToolCallRequest) -> None:
        tools = [tool.name for tool in getattr(request.runtime, "tools", ())]
        if tools and not self._names_checked:
            # Middleware can add tools while a run is under way, so a name that is merely absent may be right.
            if unknown := unknown_names(self._effects | self._sources, tools):
                warn("knowledge", "EvidenceGuardMiddleware names tools that the agent lacks: %s.", ", ".join(unknown))
            self._names_checked = True


def _question(call: ToolCall) -> dict[str, Any]:
    """In the form that `HumanInTheLoopMiddleware` uses, so that interfaces built for it can show it."""
    description = f"Approve {call['name']}? The model asked for it after reading retrieved text."
    return {
        "action_requests": [{"name": call["name"], "args": call["args"], "description": description}],
        "review_configs": [{"action_name": call["name"], "allowed_decisions": ["approve", "reject"]}],
    }


def _is_approval(answer: object) -> bool:
    """Whether a person's answer is a yes: True, or the approval that LangChain's review interfaces send."""
    match answer:
        case True | {"decisions": [{"type": "approve"}]}:
            return True
        case False | {"decisions": [{"type": "reject"}]}:
            return False
        case _:
            warn("knowledge", _UNKNOWN_ANSWER, type(answer).__name__)
            return False


def _takes_two_arguments(function: Callable[..., object]) -> bool:
    try:
        inspect.signature(function, follow_wrapped=False).bind(None, None)  # a decorator may supply arguments
    except TypeError:
        return False
    except ValueError:  # some functions that are written in C have no signature
        pass
    return True


def _calls_any(messages: Sequence[BaseMessage], tools: Collection[str]) -> bool:
    replies = (message for message in messages if isinstance(message, AIMessage))
    return any(call["name"] in tools for reply in replies for call in reply.tool_calls)


def _has_evidence(messages: Sequence[BaseMessage], sources: Collection[str]) -> bool:
    """Whether the history holds a result of one of `sources`. A result need not carry its tool's name."""
    names: dict[str | None, str] = {}
    for message in messages:
        if isinstance(message, AIMessage):
            names.update((call["id"], call["name"]) for call in message.tool_calls)
        elif isinstance(message, ToolMessage) and (
            message.name in sources or names.get(message.tool_call_id) in sources
        ):
            return True
    return False


def _has_history(messages: Sequence[BaseMessage]) -> bool:
    return any(isinstance(message, AIMessage | ToolMessage) or is_summary(message) for message in messages)


def _tool_names(tools: _Tools, argument: str) -> frozenset[str]:
    listed = list(tools) if isinstance(tools, Iterable) and not isinstance(tools, str | BaseTool) else []
    names = [tool.name if isinstance(tool, BaseTool) else getattr(tool, "__name__", tool) for tool in listed]
    if not names or not all(isinstance(name, str) and name for name in names):
        raise ConfigurationError(f"{argument}= takes a list of one or more tools or tool names.")
    return frozenset(map(str, names))
