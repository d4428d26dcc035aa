"""Notices when middleware further in drops an overlay."""

from collections.abc import Sequence
from typing import Any

from langchain.agents.middleware import ModelRequest
from langchain_core.messages import BaseMessage

from tidegate.steering import OverlayLostError


class GuardedRequest(ModelRequest[Any]):
    """A steered request. Inner middleware changes a request through `override`, so that is where we check."""

    _texts: Sequence[str] = ()

    @classmethod
    def of(cls, request: ModelRequest[Any], texts: Sequence[str], **changes: Any) -> "GuardedRequest":
        guarded = cls(**{name: getattr(request, name) for name in request.__dataclass_fields__} | changes)
        object.__setattr__(guarded, "_texts", texts)
        return guarded

    def override(self, **overrides: Any) -> ModelRequest[Any]:
        request = super().override(**overrides)
        object.__setattr__(request, "_texts", self._texts)
        if overrides.keys() & {"messages", "system_message", "system_prompt"}:
            _check(self._texts, [*filter(None, [request.system_message]), *request.messages])
        return request


def _check(texts: Sequence[str], messages: Sequence[BaseMessage]) -> None:
    missing = list(texts)
    for message in messages:
        content = message.content if isinstance(message.content, str) else message.text
        missing = [text for text in missing if text not in content]
        if not missing:
            return
    raise OverlayLostError(
        f"A middleware listed after SteeringMiddleware removed or changed {len(missing)} overlay(s). "
        "List SteeringMiddleware after any middleware that replaces the system prompt, or trims or summarises "
        "the request."
    )
