"""Sending a request whose earlier messages were edited, whichever model gets it."""

import json
import warnings
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import InitVar, dataclass
from typing import Any, Self

from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain_core.messages import BaseMessage

from langchain_tidegate import _compat
from langchain_tidegate._claude import drop_stale_thinking
from langchain_tidegate._messages import holds_thinking, without_thinking

_STALE = "bound to a different conversation"
# In a reply's `response_metadata`, so that any worker finds it. Stored threads hold this key, so it cannot change.
_LEFT_OUT = "tidegate_earlier_thinking_left_out"


def send(request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]) -> ModelResponse[Any]:
    """`handler(request)`, and if Claude refuses the request's thinking as stale, once more without any."""
    request = _without_early_thinking(request, _last_retried_reply(request))
    try:
        response = handler(request)
        if not _was_refused(request, response):
            return response
    except Exception as error:
        if not _was_refused(request, error):
            raise
    return _mark_as_retried(handler(_without_early_thinking(request, len(request.messages))))


async def asend(
    request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
) -> ModelResponse[Any]:
    """`send`, for an async handler."""
    request = _without_early_thinking(request, _last_retried_reply(request))
    try:
        response = await handler(request)
        if not _was_refused(request, response):
            return response
    except Exception as error:
        if not _was_refused(request, error):
            raise
    return _mark_as_retried(await handler(_without_early_thinking(request, len(request.messages))))


def _mark_as_retried(response: ModelResponse[Any]) -> ModelResponse[Any]:
    """Record that the reply was written without the earlier thinking, so that later requests leave that out too."""
    for reply in response.result[:1]:
        reply.response_metadata[_LEFT_OUT] = True
    return response


def _last_retried_reply(request: ModelRequest[Any]) -> int:
    """The index of the last reply that `_mark_as_retried` marked, or 0."""
    marked = [i for i, each in enumerate(request.messages) if _LEFT_OUT in getattr(each, "response_metadata", ())]
    return marked[-1] if marked else 0


def _without_early_thinking(request: ModelRequest[Any], count: int) -> ModelRequest[Any]:
    """`request` without the thinking in its first `count` messages."""
    if not count:
        return request
    messages: list[Any] = [*map(without_thinking, request.messages[:count]), *request.messages[count:]]
    return request.override(messages=messages)


def _holds_thinking(request: ModelRequest[Any]) -> bool:
    return any(holds_thinking(getattr(message, "content", "")) for message in request.messages)


def _was_refused(request: ModelRequest[Any], outcome: ModelResponse[Any] | Exception) -> bool:
    """Whether Claude refused the request's thinking, and the user did not ask for that error."""
    errors: list[Any]
    if isinstance(outcome, Exception):
        errors = [outcome, outcome.__cause__]
    else:
        errors = list(map(_compat.swallowed_error, getattr(outcome, "result", ())))
    errors = [error for error in errors if _STALE in str(error)]
    if not errors or not _holds_thinking(request):
        return False
    # Anthropic's errors hold what was sent, through any wrapper. Bedrock's do not, so the clients are read too.
    settings = [request.model_settings]
    with suppress(AttributeError, TypeError, ValueError, RuntimeError):
        settings.append({"thinking": json.loads(errors[-1].request.content).get("thinking")})
    settings += [dict(_compat.fields_of(client)) for client in _compat.clients_in(request.model)]
    return not any(map(_asks_for_error, settings))


def _asks_for_error(settings: object, depth: int = 5) -> bool:
    if not isinstance(settings, dict) or not depth:
        return False
    asks = settings.get("prefix_mismatch_behavior") == "error"
    return asks or any(_asks_for_error(value, depth - 1) for value in settings.values())


def with_messages(request: ModelRequest[Any], messages: list[BaseMessage]) -> ModelRequest[Any]:
    """`request.override(messages=messages)` for middleware that edits earlier messages, whichever model gets them.

    Call it also when nothing was edited: the thinking in the history may have been written under an edit that is gone.
    """
    result = (request if isinstance(request, EditedRequest) else EditedRequest.like(request)).override(
        messages=messages  # type: ignore[arg-type]  # LangChain's union of message classes
    )
    if messages != request.messages:
        vars(result)["_send_history"] = True
    return result


@dataclass(init=False, repr=False, eq=False)
class EditedRequest(ModelRequest[Any]):
    """A request whose earlier messages were edited. It adapts its model when read, as later middleware may swap it."""

    # `dataclasses.replace` hands on an InitVar, and code that lists a request's fields does not see one.
    _send_history: InitVar[bool] = False

    def __init__(self, *, _send_history: bool = False, **fields: Any) -> None:
        super().__init__(**fields)
        vars(self)["_send_history"] = _send_history

    @classmethod
    def like(cls, request: ModelRequest[Any], **fields: Any) -> Self:
        """A copy of `request` in this class, with `fields` replaced."""
        copy = cls.__new__(cls)
        vars(copy).update(vars(request), **fields)
        return copy

    @property  # type: ignore[misc]  # It stands in for the dataclass's field.
    def model(self) -> Any:
        self._fit()
        model = vars(self)["model"]
        # Middleware gets the user's own object, which it may compare, pickle or look up by type. The setting cannot
        # go in `model_settings`, which middleware hands on to other providers' models.
        if _compat.read_by_create_agent():
            view = drop_stale_thinking(model)
            if view is not model and _holds_thinking(self):
                return view
        return model

    @model.setter
    def model(self, model: Any) -> None:
        vars(self)["model"] = model

    def _fit(self) -> None:
        fields = vars(self)
        if fields.get("_send_history"):
            model = fields["model"]
            fields["model"] = _compat.disable_previous_response_id(model)
            if fields["model"] is not model:
                warnings.warn(
                    "use_previous_response_id is ignored once earlier messages have been edited, since OpenAI would "
                    "use its own copy of them. Turn the option off.",
                    stacklevel=1,
                )
