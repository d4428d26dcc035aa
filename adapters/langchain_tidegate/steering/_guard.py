"""Notices when middleware further in, or the model's client, would drop an overlay."""

import warnings
from collections.abc import Sequence
from typing import Any, Self

from langchain.agents.middleware import ModelRequest
from langchain_core.messages import BaseMessage, SystemMessage

from tidegate.steering import OverlayLostError


class GuardedRequest(ModelRequest[Any]):
    """A steered request. Inner middleware changes a request through `override`, so that is where we check."""

    _texts: Sequence[str] = ()

    @classmethod
    def of(cls, request: ModelRequest[Any], texts: Sequence[str], **changes: Any) -> Self:
        """A copy of `request` with `changes`, whose messages must go on holding `texts`."""
        guarded = cls.__new__(cls)
        vars(guarded).update(vars(request), _texts=texts, **changes)
        if texts:
            guarded._check_client()
        return guarded

    def override(self, **overrides: Any) -> ModelRequest[Any]:
        request = super().override(**overrides)
        if self._texts and overrides.keys() & {"messages", "system_message", "system_prompt"}:
            _check_messages(request, self._texts)
        return self.of(request, self._texts)

    def _check_client(self) -> None:
        if vars(self.model).get("use_previous_response_id"):
            warnings.warn(
                "With use_previous_response_id only new messages are sent, so the model misses prefix overlays put "
                "after its first reply, and no overlay can be replaced or withdrawn. Turn it off to use steering.",
                stacklevel=1,
            )
        if self.system_message is None and _is_gemini(self.model):
            kept = [message for message in self.messages if not isinstance(message, SystemMessage)]
            if not isinstance(self.messages[0], SystemMessage) and _absent(self._texts, kept):
                raise OverlayLostError(
                    "Gemini's client drops a system message in mid-conversation when there is no system prompt. "
                    'Use delivery="portable", or give the overlay the user role.'
                )


def _check_messages(request: ModelRequest[Any], texts: Sequence[str]) -> None:
    if missing := _absent(texts, [*filter(None, [request.system_message]), *request.messages]):
        raise OverlayLostError(
            f"A middleware listed after SteeringMiddleware removed or changed {missing} overlay(s). List "
            "SteeringMiddleware after any that replaces the system prompt, or trims or summarises the request."
        )


def _is_gemini(model: object) -> bool:
    return any(base.__name__ == "ChatGoogleGenerativeAI" for base in type(model).__mro__)


def _absent(texts: Sequence[str], messages: Sequence[BaseMessage]) -> int:
    """How many of `texts` are in none of `messages`."""
    whole = "\0".join(message.content if isinstance(message.content, str) else message.text for message in messages)
    return sum(text not in whole for text in texts)
