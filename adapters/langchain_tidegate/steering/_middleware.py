"""Steering for agents built with `create_agent`, and the guard that gets the overlays past other middleware."""

import warnings
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import InitVar, dataclass
from typing import Any, NamedTuple, cast

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.messages import BaseMessage, SystemMessage, convert_to_messages

from langchain_tidegate import _compat
from langchain_tidegate._messages import added, text_in, unedited, with_paragraphs
from langchain_tidegate._requests import EditedRequest, asend, send
from langchain_tidegate._runtime import PrincipalSource, checked_source, find_thread_id, require_principal
from langchain_tidegate.steering._delivery import Messages, Steered, defuse, fit_provider
from langchain_tidegate.steering._steer import Delivery, Steerer
from tidegate import ConfigurationError
from tidegate.steering import OverlayLostError, SteeringStore
from tidegate.steering._engine import Conversation, Observer


class SteeringMiddleware(AgentMiddleware[Any, Any]):
    """Adds the global, account, user and thread overlays to each model request, and never to the agent's state.

    Every run needs a principal and a thread id. A checkpointer is optional. A model call reads the store once for all
    four scopes, and writes to it only to pin an overlay or to clear an expired one. `EvalReportCallback` counts the
    overlays that were sent as `overlays_injected`.

    **Subagents.** A run that starts inside a tool call has a history of its own, so it gets only the prefix overlays of
    the four scopes. Give it its own `SteeringMiddleware`: deepagents hands yours down only to forked subagents. An
    agent that is used as a subgraph counts as the conversation itself.

    **Order.** An agent takes one `SteeringMiddleware`, since one store holds every scope. Other middleware goes where
    this table says:

    | Other middleware | List it | Otherwise |
    |---|---|---|
    | deepagents' summarisation and filesystem | Earlier | It would save overlays in the state: `ConfigurationError` |
    | Any that trims or rewrites the messages | Earlier | If it removes an overlay: `OverlayLostError` |
    | Your own that saves or streams the messages | Earlier | Overlays leak, which `check_overlay_hidden` detects |
    | `LLMToolSelectorMiddleware` | Earlier | Its model gets the overlays that are anchored on the user's last turn |
    | Any that builds a new `ModelRequest` | Earlier | Overlays are neither checked nor fitted to the provider |
    | `ContextEditingMiddleware`, if the model counts its tokens | Earlier | It sends the overlays unfitted |
    | Any that appends a temporary message | Later | An overlay is pinned to that message, and loses its anchor |
    | `ModelRetryMiddleware` | Later | The text of steering's errors becomes the reply |
    | `AnthropicPromptCachingMiddleware` | Later | Prefix overlays come after the system prompt's cache breakpoint |

    LangChain's summarisation, dynamic prompt, fallback, context editing, to-do list, PII and human-in-the-loop
    middleware work on either side, as does a bounded history. Prefix overlays follow a replaced system prompt, and
    `PIIMiddleware` does not redact them. Later middleware may swap the model, rebuild the messages or shrink a result.

    The check for the first row reads how LangChain chains its hooks. If a release changes that, the check warns and
    runs go on, so keep `check_overlay_hidden` in your tests. The check for the second sees `override`, assignment and
    edits in place. An edit in place is found when `request.model` is next read, so restore what you took out before you
    read it. Inside `ModelRetryMiddleware`, that error becomes the reply unless you pass `on_failure="error"`.

    Args:
        store: The store that holds the overlays.
        principal: A fixed caller, or a function of the runtime. By default it comes from the run's context.
        delivery: `"portable"` adds overlays to the messages that are there. `"native"` sends each as a message in its
            own role, wherever the provider accepts that.
        anchored: False treats this agent as a subagent. Pass it for a subgraph that works on other messages than the
            conversation's, and for a subagent that your own code starts without LangGraph's `ToolNode`. Before
            `langgraph-prebuilt` 1.2, also pass it under a `ToolNode` whose name is not `tools`.
        observer: A function that gets a `SteeringEvent` for what each model call did.

    Raises:
        PrincipalError: The run has no principal. Like the errors below, it is raised before the model is called.
        ConfigurationError: The run has no thread id, the order would leak overlays, or the agent has a second
            `SteeringMiddleware`.
        AnchorMissingError: The request lacks the anchor of a `fail_closed` overlay.
        OverlayLostError: Later middleware or the model's client would drop an overlay.
        StoreError: The store cannot be read. The run fails rather than go on without its overlays.

    Example:
        >>> from tidegate import Principal
        >>> from tidegate.steering import MemorySteeringStore, Message, PutRequest
        >>> store = MemorySteeringStore()
        >>> agent = create_agent(model, middleware=[SteeringMiddleware(store)], context_schema=Principal)
        >>> writer = store.writer(account_id="acme", thread_id="t1")
        >>> _ = writer.put(PutRequest(overlay_id="tone", message=Message(text="Be brief."), reason="support.tone"))
        >>> result = agent.invoke(
        ...     {"messages": [{"role": "user", "content": "Hi"}]},
        ...     {"configurable": {"thread_id": "t1"}},
        ...     context=Principal(account_id="acme"),
        ... )
        >>> [message.text for message in result["messages"]]
        ['Hi', 'Done.']
    """

    def __init__(
        self,
        store: SteeringStore,
        *,
        principal: PrincipalSource = None,
        delivery: Delivery = "portable",
        anchored: bool = True,
        observer: Observer | None = None,
    ) -> None:
        self._steerer = Steerer(store, delivery, anchored, observer)
        self._principal = checked_source(principal)

    @property
    def name(self) -> str:
        """The name of the class, as for any middleware."""
        return _compat.RepeatableName(super().name)

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        _check_order(request, handler)
        steered = self._steerer.steer(self._conversation(request), _sent(request), request.state.get("messages", ()))
        return send(_GuardedRequest.of(request, steered), handler)

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ModelResponse[Any]:
        _check_order(request, handler)
        conversation = self._conversation(request)
        steered = await self._steerer.asteer(conversation, _sent(request), request.state.get("messages", ()))
        return await asend(_GuardedRequest.of(request, steered), handler)

    def _conversation(self, request: ModelRequest[Any]) -> Conversation:
        principal = require_principal(self._principal, request.runtime, "SteeringMiddleware")
        thread_id = find_thread_id(request.runtime)
        if thread_id is None:
            raise ConfigurationError(
                "SteeringMiddleware needs to know the conversation, and this run has no thread id. "
                'Pass {"configurable": {"thread_id": ...}} as the config; no checkpointer is needed.'
            )
        return Conversation.of(principal.account_id, thread_id, principal.user_id)


def _sent(request: ModelRequest[Any]) -> list[BaseMessage]:
    """The messages that the model would get, in a new list."""
    return [*request.messages] if request.system_message is None else [request.system_message, *request.messages]


def _check_order(request: ModelRequest[Any], handler: Callable[..., Any]) -> None:
    """Raise if the agent has a second `SteeringMiddleware`, or later middleware that is known to save requests."""
    inside = _compat.middleware_inside(handler)
    if isinstance(request, _GuardedRequest) or any(isinstance(each, SteeringMiddleware) for each in inside):
        raise ConfigurationError("An agent takes one SteeringMiddleware: a second would garble or repeat overlays.")
    if savers := list(filter(_compat.saves_requests, inside)):
        raise ConfigurationError(
            f"{savers[0].name} saves parts of the request in the agent's state and files, where clients would "
            "find the overlays. List SteeringMiddleware after it."
        )
    if None in inside:
        warnings.warn(
            "SteeringMiddleware cannot see which middleware comes after it, so it cannot refuse one that would save "
            "overlays in the state. List it after any that saves the request, and test with check_overlay_hidden.",
            stacklevel=1,
        )


class _Guard(NamedTuple):
    """What steering added to a request."""

    steered: Steered
    unsteered: Messages
    checked: list[BaseMessage]
    """What the request would have sent at the last check."""
    carriers: list[tuple[BaseMessage, str]]
    """Those of them that held the overlays, each with its text at the time."""


@dataclass(init=False, repr=False, eq=False)
class _GuardedRequest(EditedRequest):
    """A steered request that keeps its overlays on the way through the middleware further in, or raises.

    It checks itself after `override` and assignment. An edit in place cannot be seen as it happens, so it also checks
    whenever `model` is read, which whatever sends the request must do.
    """

    _guard: InitVar[_Guard | None] = None

    def __init__(self, *, _guard: _Guard | None = None, **fields: Any) -> None:
        super().__init__(**fields)
        vars(self)["_guard"] = _guard

    @classmethod
    def of(cls, request: ModelRequest[Any], steered: Steered) -> "_GuardedRequest":
        messages = [*steered.prompt, *steered.history]
        guard = _Guard(steered, request.messages, [*messages], _with_texts(steered.carriers)) if steered.texts else None
        # A system message that we made must become the system prompt, or later middleware would add a second.
        system = messages.pop(0) if request.system_message is not None or steered.made_prompt else None
        guarded = cls.like(request, system_message=system, messages=messages, _guard=guard)
        if guard is not None:
            guarded._fit_client(steered.texts)
        return guarded

    @property  # type: ignore[misc]  # It stands in for the dataclass's field.
    def messages(self) -> list[Any]:
        fields = vars(self)
        guard = fields.get("_guard")
        given: list[Any] = fields["messages"]
        # Only `create_agent` gets the provider's form. Middleware may yet swap the model, or shrink a result.
        if guard is None or not guard.steered.adds_turns or not _compat.read_by_create_agent():
            return given
        messages = _marked_again(convert_to_messages(_sent(self)), guard.steered)
        fitted = fit_provider(messages, fields["model"], native=guard.steered.native)
        return fitted if self.system_message is None else fitted[1:]

    @messages.setter
    def messages(self, messages: list[Any]) -> None:
        vars(self)["messages"] = messages

    def _fit(self) -> None:
        self._check()
        super()._fit()

    def override(self, **overrides: Any) -> ModelRequest[Any]:
        # Reading `model` would check this request, and the overrides may put back what was taken out of it.
        request = cast("_GuardedRequest", super().override(**{"model": vars(self)["model"], **overrides}))
        request._check()
        return request

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        self._check()

    def _check(self) -> None:
        guard = vars(self).get("_guard")  # Some versions of LangChain assign fields in `__init__`, before it is set.
        if guard is None:
            return
        self._fit_client(guard.steered.texts)
        for message, text in guard.carriers:
            if text_in(message.content) != text:
                self._find_overlays(guard)
                return
        if (sent := _sent(self)) != guard.checked:
            # An edit of other messages, such as compaction makes at every step, needs no search.
            if {id(message) for message, _ in guard.carriers} <= set(map(id, sent)):
                vars(self)["_guard"] = guard._replace(checked=sent)
            else:
                self._find_overlays(guard)

    def _fit_client(self, texts: Sequence[str]) -> None:
        """Set the model to send the overlays whose `texts` are in the request. Raises if its client would drop one."""
        model = vars(self)["model"]
        if self.system_message is None and _compat.is_gemini(model):
            system = {index: each.text for index, each in enumerate(self.messages) if isinstance(each, SystemMessage)}
            if 0 not in system and not set(texts).isdisjoint(system.values()):
                raise OverlayLostError(
                    "Gemini's client drops a system message in mid-conversation when there is no system prompt. "
                    'Use delivery="portable", or give the overlay the user role.'
                )
        if (changed := _compat.disable_previous_response_id(model)) is not model:
            warnings.warn(
                "use_previous_response_id is ignored while a conversation has overlays, since it would leave them out. "
                "Once the last is deactivated, OpenAI's copy of the conversation still holds it. Turn the option off.",
                stacklevel=1,
            )
            vars(self)["model"] = changed

    def _find_overlays(self, guard: _Guard) -> None:
        """Look for the overlays by their text, now that the messages have been changed."""
        steered = guard.steered
        # A message that was there before steering, defused or not, can only be quoting an overlay.
        quoting = _tally(guard.unsteered) | _tally(defuse(guard.unsteered))
        # Prefix overlays can be added to a replaced system prompt. Anchored ones cannot be put back.
        if missing := _absent(steered.in_prompt, _sent(self), quoting | _tally(steered.history)):
            vars(self)["system_message"] = with_paragraphs(self.system_message or added(SystemMessage("")), missing)
        if missing := _absent(steered.texts, _sent(self), quoting):
            raise OverlayLostError(
                f"A middleware listed after SteeringMiddleware removed or changed {len(missing)} overlay(s). List "
                "SteeringMiddleware after any that trims, rewrites or summarises the request's messages."
            )
        texts = [text.strip() for text in steered.texts]
        carriers = [pair for pair in _with_texts(_sent(self)) if any(text in pair[1] for text in texts)]
        vars(self)["_guard"] = guard._replace(checked=_sent(self), carriers=carriers)


def _marked_again(messages: Messages, steered: Steered) -> Messages:
    """`messages` with our mark on each that we added, since it is lost when middleware rebuilds a message."""
    present = set(map(id, messages))
    if not (lost := [each for each in steered.carriers if unedited(each) is None and id(each) not in present]):
        return messages
    ours = _tally(lost).keys() - _tally([each for each in steered.history if unedited(each) is not None]).keys()
    return [added(each.model_copy()) if (each.type, text_in(each.content)) in ours else each for each in messages]


def _with_texts(messages: Messages) -> list[tuple[BaseMessage, str]]:
    return [(message, text_in(message.content)) for message in messages]


def _tally(messages: Messages) -> Counter[tuple[str, str]]:
    return Counter((message.type, text_in(message.content)) for message in messages)


def _absent(texts: Sequence[str], messages: Messages, ignored: Counter[tuple[str, str]]) -> list[str]:
    """Those of `texts` that none of the messages holds, leaving out the `ignored` ones."""
    whole = "\0".join(text for _, text in _tally(messages) - ignored) if texts else ""
    return [text for text in texts if text.strip() not in whole]
