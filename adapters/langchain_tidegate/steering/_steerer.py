"""The one path from a list of messages to a steered one, and the plain functions built on it."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from langchain_core.messages import BaseMessage, MessageLikeRepresentation, convert_to_messages

from langchain_tidegate._runtime import report_counts
from langchain_tidegate.steering._delivery import DELIVERIES, Delivery, Steered
from langchain_tidegate.steering._history import MessageHistory, speaker_of
from langchain_tidegate.steering._nesting import inside_tool_call
from tidegate import ConfigurationError
from tidegate._telemetry import Event
from tidegate.steering import SteeringStore
from tidegate.steering._events import Observer, checked_observer
from tidegate.steering._overlays import Overlay
from tidegate.steering._requests import lay_out, storage_of
from tidegate.steering._storage import Scope, ThreadId, checked_scope

Messages = Sequence[BaseMessage]

_LONG_HISTORY = 250


class Steerer:
    """A store and the options for using it."""

    def __init__(self, store: SteeringStore, delivery: Delivery, anchored: bool, observer: Observer | None) -> None:
        if not isinstance(delivery, str) or delivery not in DELIVERIES:
            raise ConfigurationError('delivery= takes "portable" or "native".')
        if not isinstance(anchored, bool):
            raise ConfigurationError("anchored= takes True or False.")
        self._storage = storage_of(store)
        self._deliver = DELIVERIES[delivery]
        self._anchored = anchored
        self._observer = checked_observer(observer)

    def steer(self, scope: Scope, messages: Messages, conversation: Messages = ()) -> Steered:
        """Reads the store, and writes to it when there is an overlay to pin."""
        return self._apply(scope, self._storage.load_active(scope), messages, conversation)

    async def asteer(self, scope: Scope, messages: Messages, conversation: Messages = ()) -> Steered:
        overlays = await self._storage.offload(self._storage.load_active, scope)
        if len(messages) > _LONG_HISTORY or any(overlay.awaits_pin for overlay in overlays):
            return await self._storage.offload(self._apply, scope, overlays, messages, conversation)
        # A fraction of a millisecond here costs several times that on a core whose caches lack the messages.
        return self._apply(scope, overlays, messages, conversation)

    def _apply(self, scope: Scope, overlays: Sequence[Overlay], messages: Messages, conversation: Messages) -> Steered:
        start = next((i for i, message in enumerate(messages) if speaker_of(message) != "system"), len(messages))
        prompt, history = messages[:start], messages[start:]
        view = MessageHistory(history, conversation)
        anchored = self._anchored and not inside_tool_call()
        layout = lay_out(self._storage, scope, overlays, view, anchored=anchored, observer=self._observer)
        steered = self._deliver(prompt, history, layout)
        if steered.texts:
            report_counts(Event("steering", "deliver", {"overlays_injected": len(steered.texts)}))
        return steered


def steer(
    messages: Iterable[MessageLikeRepresentation],
    store: SteeringStore,
    *,
    account_id: str,
    thread_id: ThreadId,
    delivery: Delivery = "portable",
    anchored: bool = True,
    observer: Observer | None = None,
) -> list[BaseMessage]:
    """What `SteeringMiddleware` does, for graphs built by hand: `messages`, system prompt first, with the overlays.

    The given messages are not changed. Send the result to the model, and never write it back to the state.
    """
    steerer = Steerer(store, delivery, anchored, observer)
    steered = steerer.steer(checked_scope(account_id, thread_id), _checked_messages(messages))
    return [*steered.prompt, *steered.history]


async def asteer(
    messages: Iterable[MessageLikeRepresentation],
    store: SteeringStore,
    *,
    account_id: str,
    thread_id: ThreadId,
    delivery: Delivery = "portable",
    anchored: bool = True,
    observer: Observer | None = None,
) -> list[BaseMessage]:
    """The async twin of `steer`."""
    steerer = Steerer(store, delivery, anchored, observer)
    steered = await steerer.asteer(checked_scope(account_id, thread_id), _checked_messages(messages))
    return [*steered.prompt, *steered.history]


def _checked_messages(messages: Iterable[MessageLikeRepresentation]) -> list[BaseMessage]:
    if not isinstance(messages, str | dict | BaseMessage):
        # LangChain's own error would quote the message.
        with suppress(ValueError, TypeError, KeyError, NotImplementedError):
            return convert_to_messages(messages)
    raise ConfigurationError("messages must be a list of messages, (role, text) pairs or dicts with role and content.")
