"""Adds overlays to a list of messages: `steer`, `asteer`, and the `Steerer` that they share with the middleware."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Literal

from langchain_core.messages import BaseMessage, MessageLikeRepresentation

from langchain_tidegate._compat import inside_tool_call
from langchain_tidegate._messages import Speaker, checked_messages, fingerprint, speaker_of, unedited
from langchain_tidegate._runtime import report_counts
from langchain_tidegate.steering._delivery import (
    Messages,
    Steered,
    deliver_natively,
    deliver_portably,
    fit_provider,
    prompt_length,
)
from tidegate import ConfigurationError
from tidegate._telemetry import Event
from tidegate.steering import SteeringStore
from tidegate.steering._engine import (
    Conversation,
    Observer,
    Overlay,
    ThreadId,
    checked_observer,
    lay_out,
    storage_of,
)

Delivery = Literal["portable", "native"]

_LONG_HISTORY = 250


def steer(
    messages: Iterable[MessageLikeRepresentation],
    store: SteeringStore,
    *,
    account_id: str,
    thread_id: ThreadId,
    user_id: str | None = None,
    model: object = None,
    delivery: Delivery = "portable",
    anchored: bool = True,
    observer: Observer | None = None,
) -> list[BaseMessage]:
    """Return `messages` with the overlays added, as `SteeringMiddleware` would, for a graph built by hand.

    Send the result to the model, and never write it back to the state. The middleware's checks for Gemini and for
    `use_previous_response_id` are not made here, and Claude's client needs `drop_stale_thinking`.

    Args:
        messages: The request, with its system prompt first. The messages are not changed.
        store: The store that holds the overlays.
        account_id: The caller's account.
        thread_id: The conversation.
        user_id: The caller. Without it, no user's overlays apply.
        model: The chat model that will get the result. It is not called, but tells where its provider accepts an
            overlay. Without it, only the metadata of earlier replies names the provider.
        delivery: As for `SteeringMiddleware`.
        anchored: As for `SteeringMiddleware`.
        observer: As for `SteeringMiddleware`.

    Raises:
        AnchorMissingError: `messages` lacks the anchor of a `fail_closed` overlay.
        StoreError: The store cannot be read.

    Example:
        >>> from tidegate.steering import MemorySteeringStore, Message, PutRequest
        >>> store = MemorySteeringStore()
        >>> writer = store.writer(account_id="acme", thread_id="t1")
        >>> _ = writer.put(PutRequest(overlay_id="tone", message=Message(text="Be brief."), reason="tone"))
        >>> steered = steer([("system", "You help."), ("user", "Hi")], store, account_id="acme", thread_id="t1")
        >>> [message.text for message in steered]
        ['You help.\\n\\nBe brief.', 'Hi']
    """
    _check_model(model)
    steerer = Steerer(store, delivery, anchored, observer)
    steered = steerer.steer(Conversation.of(account_id, thread_id, user_id), checked_messages(messages))
    return _fitted(steered, model)


async def asteer(
    messages: Iterable[MessageLikeRepresentation],
    store: SteeringStore,
    *,
    account_id: str,
    thread_id: ThreadId,
    user_id: str | None = None,
    model: object = None,
    delivery: Delivery = "portable",
    anchored: bool = True,
    observer: Observer | None = None,
) -> list[BaseMessage]:
    """The async twin of `steer`."""
    _check_model(model)
    steerer = Steerer(store, delivery, anchored, observer)
    steered = await steerer.asteer(Conversation.of(account_id, thread_id, user_id), checked_messages(messages))
    return _fitted(steered, model)


def _check_model(model: object) -> None:
    if isinstance(model, str):
        raise ConfigurationError("model= takes the chat model itself, not its name.")


def _fitted(steered: Steered, model: object) -> list[BaseMessage]:
    messages = [*steered.prompt, *steered.history]
    return fit_provider(messages, model, native=steered.native) if steered.adds_turns else messages


class Steerer:
    """A store and the options for using it."""

    def __init__(self, store: SteeringStore, delivery: Delivery, anchored: bool, observer: Observer | None) -> None:
        if delivery not in ("portable", "native"):
            raise ConfigurationError('delivery= takes "portable" or "native".')
        if not isinstance(anchored, bool):
            raise ConfigurationError("anchored= takes True or False.")
        self._storage = storage_of(store)
        self._deliver = deliver_portably if delivery == "portable" else deliver_natively
        self._anchored = anchored
        self._observer = checked_observer(observer)

    def steer(self, conversation: Conversation, messages: Messages, whole: Messages = ()) -> Steered:
        """Read the store, and write to it if there is an overlay to pin.

        `whole` is the conversation in the agent's state, of which earlier middleware may have left only a part in
        `messages`.
        """
        return self._apply(conversation, self._storage.load_active(conversation), messages, whole)

    async def asteer(self, conversation: Conversation, messages: Messages, whole: Messages = ()) -> Steered:
        overlays = await self._storage.offload(self._storage.load_active, conversation)
        apply = partial(self._apply, conversation, overlays, messages, whole)
        if any(overlay.awaits_pin for overlay in overlays):
            return await self._storage.offload_write(conversation.thread, apply)
        # Short histories run inline, because a thread hop costs more.
        return await self._storage.offload(apply) if len(messages) > _LONG_HISTORY else apply()

    def _apply(
        self, conversation: Conversation, overlays: Sequence[Overlay], messages: Messages, whole: Messages
    ) -> Steered:
        start = prompt_length(messages)
        prompt, history = messages[:start], messages[start:]
        view = _History(history, whole)
        anchored = self._anchored and not inside_tool_call()
        layout = lay_out(self._storage, conversation, overlays, view, anchored=anchored, observer=self._observer)
        steered = self._deliver(prompt, history, layout)
        if steered.texts:
            report_counts(Event("steering", "deliver", {"overlays_injected": len(steered.texts)}))
        return steered


class _History:
    """A request's messages as the engine's `History`."""

    def __init__(self, messages: Messages, whole: Messages) -> None:
        self._messages = messages
        self._whole = whole

    def __len__(self) -> int:
        return len(self._messages)

    def message_id(self, index: int) -> str | None:
        return self._messages[index].id

    def speaker(self, index: int) -> Speaker:
        return speaker_of(self._messages[index])

    def find(self, message_id: str) -> list[int]:
        return [index for index, message in enumerate(self._messages) if message.id == message_id]

    def fingerprints(self, start: int, stop: int) -> Iterable[bytes]:
        # Compaction further out shrinks old results, which must not move an anchor.
        return (fingerprint(unedited(message) or message) for message in self._messages[start:stop])

    def omits(self, message_id: str) -> bool:
        if len(self._whole) <= len(self._messages):
            return False
        return message_id in [message.id for message in self._whole] and not self.find(message_id)
