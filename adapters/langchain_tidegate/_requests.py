"""What a model's client needs in order to send a request whose earlier messages were edited."""

import warnings
from dataclasses import InitVar, dataclass
from typing import Any, Self, TypeVar

from langchain.agents.middleware import ModelRequest
from langchain_core.messages import BaseMessage

from langchain_tidegate import _compat

Model = TypeVar("Model")


def drop_stale_thinking(model: Model) -> Model:
    """`model`, set so that Claude drops the thinking blocks that an edit made stale and does not refuse the request.

    The middleware does this itself. In a graph built by hand, call it on the model that gets edited messages, before
    you put the model in a chain. The given model is not changed, and another provider's is returned as it is.

    Example:
        >>> drop_stale_thinking(model).invoke("Hi").text
        'Done.'
    """
    fitted: Model = _compat.map_clients(model, _compat.allow_edits)
    return fitted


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
    """A request that fits its model whenever that is read, so that middleware further in can swap it."""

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
        return vars(self)["model"]

    @model.setter
    def model(self, model: Any) -> None:
        vars(self)["model"] = model

    def _fit(self) -> None:
        fields = vars(self)
        model = fields["model"] = drop_stale_thinking(fields["model"])
        if fields.get("_send_history"):
            fields["model"] = _compat.disable_previous_response_id(model)
            if fields["model"] is not model:
                warnings.warn(
                    "use_previous_response_id is ignored once earlier messages have been edited, since OpenAI would "
                    "use its own copy of them. Turn the option off.",
                    stacklevel=1,
                )
