"""Steering for agents built with `create_agent`."""

from collections.abc import Awaitable, Callable
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse

from langchain_tidegate._runtime import PrincipalSource, checked_source, find_thread_id, require_principal
from langchain_tidegate.steering._delivery import Delivery, Steered
from langchain_tidegate.steering._guard import GuardedRequest
from langchain_tidegate.steering._order import check_order
from langchain_tidegate.steering._steerer import Messages, Steerer
from tidegate import ConfigurationError
from tidegate.steering import SteeringStore
from tidegate.steering._events import Observer
from tidegate.steering._storage import Scope, checked_scope


class SteeringMiddleware(AgentMiddleware[Any, Any]):
    """Adds the conversation's overlays to each model request, and to nothing else.

    List it after middleware that trims or summarises the request, and before retry and fallback. Every run needs a
    principal and a thread id.

    Args:
        store: Where the overlays are.
        principal: A fixed caller, or a function of the runtime. By default it comes from the run's context.
        delivery: "portable" works with every provider. "native" sends each overlay as a message in its own role.
        anchored: False gives this agent prefix overlays only, for one whose history is not the conversation's.
            A run started inside a tool call is always treated so.
        observer: Gets a `SteeringEvent` for what each call did, on any thread. Its errors are logged and ignored.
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

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        check_order(handler)
        steered = self._steerer.steer(self._scope(request), _messages(request), request.state.get("messages", ()))
        return handler(_rebuilt(request, steered))

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ModelResponse[Any]:
        check_order(handler)
        steered = await self._steerer.asteer(
            self._scope(request), _messages(request), request.state.get("messages", ())
        )
        return await handler(_rebuilt(request, steered))

    def _scope(self, request: ModelRequest[Any]) -> Scope:
        if isinstance(request, GuardedRequest):
            raise ConfigurationError("An agent takes one SteeringMiddleware: a second would garble or repeat overlays.")
        principal = require_principal(self._principal, request.runtime, "SteeringMiddleware")
        thread_id = find_thread_id(request.runtime)
        if thread_id is None:
            raise ConfigurationError(
                "SteeringMiddleware needs to know the conversation, and this run has no thread id. "
                'Pass {"configurable": {"thread_id": ...}} as the config; no checkpointer is needed.'
            )
        return checked_scope(principal.account_id, thread_id)


def _messages(request: ModelRequest[Any]) -> Messages:
    return request.messages if request.system_message is None else [request.system_message, *request.messages]


def _rebuilt(request: ModelRequest[Any], steered: Steered) -> ModelRequest[Any]:
    messages = [*steered.prompt, *steered.history]
    # One that we made counts as the system prompt too, or inner middleware would put a second before it.
    system = messages.pop(0) if request.system_message is not None or steered.made_prompt else None
    return GuardedRequest.of(request, steered, request.messages, system_message=system, messages=messages)
