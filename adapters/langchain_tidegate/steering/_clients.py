"""The two providers' clients that would leave an overlay out of what they send."""

import warnings
from collections.abc import Sequence
from typing import Any

from langchain.agents.middleware import ModelRequest
from langchain_core.messages import SystemMessage
from langchain_core.runnables import Runnable

from tidegate.steering import OverlayLostError

# Where `bind` and `with_config`, `with_fallbacks`, and the `configurable_` methods keep the model that they wrap.
_WRAPPED = ("bound", "runnable", "default")


def sending_everything(model: Any) -> Any:
    """`model`, or a copy if it is an OpenAI client that would send only the messages after its last reply."""
    if field := _wrapped_in(model):
        inner = vars(model)[field]
        suited = sending_everything(inner)
        return model if suited is inner else model.model_copy(update={field: suited})
    if not vars(model).get("use_previous_response_id"):
        return model
    warnings.warn(
        "use_previous_response_id is ignored while a conversation has overlays, since it would leave them out. Once "
        "the last is deactivated, OpenAI's copy of the conversation still holds it. Turn the option off.",
        stacklevel=1,
    )
    # The option also selects the Responses API.
    return model.model_copy(update={"use_previous_response_id": False, "use_responses_api": True})


def check_not_dropped(request: ModelRequest[Any], texts: Sequence[str]) -> None:
    """Refuse a request from which Gemini's client would drop the system message that is one of `texts`."""
    if request.system_message is not None or not _is_gemini(request.model):
        return
    system = {index: each.text for index, each in enumerate(request.messages) if isinstance(each, SystemMessage)}
    if 0 not in system and not set(texts).isdisjoint(system.values()):
        raise OverlayLostError(
            "Gemini's client drops a system message in mid-conversation when there is no system prompt. "
            'Use delivery="portable", or give the overlay the user role.'
        )


def _wrapped_in(model: object) -> str | None:
    fields = vars(model)
    return next((name for name in _WRAPPED if name in fields and isinstance(fields[name], Runnable)), None)


def _is_gemini(model: object) -> bool:
    if field := _wrapped_in(model):
        return _is_gemini(vars(model)[field])
    return any(base.__name__ == "ChatGoogleGenerativeAI" for base in type(model).__mro__)
