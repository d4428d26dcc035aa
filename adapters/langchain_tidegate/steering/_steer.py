"""The one path from a list of messages to a steered one, and the plain functions built on it."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Literal, NamedTuple

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    HumanMessage,
    MessageLikeRepresentation,
    SystemMessage,
)

from langchain_tidegate._compat import DEVELOPER_ROLE, inside_tool_call
from langchain_tidegate._messages import (
    Speaker,
    added,
    checked_messages,
    edited,
    fingerprint,
    map_texts,
    speaker_of,
    unedited,
    with_paragraphs,
)
from langchain_tidegate._runtime import report_counts
from tidegate import ConfigurationError
from tidegate._telemetry import Event
from tidegate.steering import SteeringStore
from tidegate.steering._engine import (
    Conversation,
    Layout,
    Observer,
    Overlay,
    ThreadId,
    checked_observer,
    defused,
    defused_together,
    lay_out,
    marked,
    storage_of,
)

Messages = Sequence[BaseMessage]
Delivery = Literal["portable", "native"]

_LONG_HISTORY = 250


def steer(
    messages: Iterable[MessageLikeRepresentation],
    store: SteeringStore,
    *,
    account_id: str,
    thread_id: ThreadId,
    user_id: str | None = None,
    delivery: Delivery = "portable",
    anchored: bool = True,
    observer: Observer | None = None,
) -> list[BaseMessage]:
    """What `SteeringMiddleware` does, for graphs built by hand: `messages`, system prompt first, with the overlays.

    The given messages are not changed. Send the result to the model, and never write it back to the state.
    Without `user_id`, no user's overlays apply.

    Example:
        >>> from tidegate.steering import MemorySteeringStore, Message, PutRequest
        >>> store, ids = MemorySteeringStore(), {"account_id": "acme", "thread_id": "t1"}
        >>> _ = store.writer(**ids).put(PutRequest(overlay_id="tone", message=Message(text="Be brief."), reason="tone"))
        >>> [message.text for message in steer([("system", "You help."), ("user", "Hi")], store, **ids)]
        ['You help.\\n\\nBe brief.', 'Hi']
    """
    steerer = Steerer(store, delivery, anchored, observer)
    steered = steerer.steer(Conversation.of(account_id, thread_id, user_id), checked_messages(messages))
    return [*steered.prompt, *steered.history]


async def asteer(
    messages: Iterable[MessageLikeRepresentation],
    store: SteeringStore,
    *,
    account_id: str,
    thread_id: ThreadId,
    user_id: str | None = None,
    delivery: Delivery = "portable",
    anchored: bool = True,
    observer: Observer | None = None,
) -> list[BaseMessage]:
    """The async twin of `steer`."""
    steerer = Steerer(store, delivery, anchored, observer)
    steered = await steerer.asteer(Conversation.of(account_id, thread_id, user_id), checked_messages(messages))
    return [*steered.prompt, *steered.history]


class Steered(NamedTuple):
    """A request with its overlays."""

    prompt: list[BaseMessage]
    """The leading system messages."""
    history: list[BaseMessage]
    texts: list[str]
    """Each overlay as it was written into them."""
    carriers: list[BaseMessage]
    """The messages that hold those texts."""
    in_prompt: Sequence[str] = ()
    """Those of `texts` that joined the system prompt."""
    made_prompt: bool = False
    """Whether the request had no system message until the prefix overlays needed one."""


class Steerer:
    """A store and the options for using it."""

    def __init__(self, store: SteeringStore, delivery: Delivery, anchored: bool, observer: Observer | None) -> None:
        if delivery not in ("portable", "native"):
            raise ConfigurationError('delivery= takes "portable" or "native".')
        if not isinstance(anchored, bool):
            raise ConfigurationError("anchored= takes True or False.")
        self._storage = storage_of(store)
        self._deliver = _deliver_portably if delivery == "portable" else _deliver_natively
        self._anchored = anchored
        self._observer = checked_observer(observer)

    def steer(self, conversation: Conversation, messages: Messages, whole: Messages = ()) -> Steered:
        """Read the store, and write to it if there is an overlay to pin. `messages` may be a part of `whole`."""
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
        start = next((i for i, message in enumerate(messages) if speaker_of(message) != "system"), len(messages))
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


# Delivery: writing overlays into copies of the messages


def _deliver_portably(prompt: Messages, history: Messages, layout: Layout) -> Steered:
    """Add no system message after the first, and no user message after a user's, since providers refuse those."""
    prefix = [overlay.text for overlay in layout.prefix]
    made_prompt, texts, carriers = bool(prefix) and not prompt, list(prefix), []
    if prefix:
        carriers.append(with_paragraphs(prompt[-1] if prompt else added(SystemMessage("")), prefix))
        prompt = [*prompt[:-1], *carriers]
    # Done even without overlays: a forged block needs none, and the first put must not alter earlier turns.
    messages = defuse(history)
    for index in sorted(layout.after, reverse=True):
        blocks = [marked(overlay.text) for overlay in layout.after[index]]
        if speaker_of(messages[index]) == "user":
            carrier = messages[index] = with_paragraphs(messages[index], blocks)
        else:
            carrier = added(HumanMessage("\n\n".join(blocks)))
            messages.insert(index + 1, carrier)
        texts += blocks
        carriers.append(carrier)
    return Steered(list(prompt), messages, texts, carriers, prefix, made_prompt)


def _deliver_natively(prompt: Messages, history: Messages, layout: Layout) -> Steered:
    """Make each overlay a message of its own, in its own role."""
    messages, texts, carriers = list(history), [], []
    for index, overlays in sorted({-1: layout.prefix, **layout.after}.items(), reverse=True):
        messages[index + 1 : index + 1] = own = [added(_own_message(overlay)) for overlay in overlays]
        texts += [overlay.text for overlay in overlays]
        carriers += own
    return Steered(list(prompt), messages, texts, carriers)


def _own_message(overlay: Overlay) -> BaseMessage:
    match overlay.role:
        case "system":
            return SystemMessage(overlay.text)
        case "developer":
            return SystemMessage(overlay.text, additional_kwargs=dict(DEVELOPER_ROLE))
        case "user":
            return HumanMessage(overlay.text)
        case "assistant":
            return AIMessage(overlay.text)


def defuse(messages: Messages) -> list[BaseMessage]:
    """A new list, in which each user's or tool's message that imitates an overlay's block is a harmless copy."""
    results = list(messages)
    for index, message in enumerate(messages):
        content = message.content
        safe = defused(content) if isinstance(content, str) else map_texts(content, defused_together)
        if safe != content and speaker_of(message) in ("user", "tool"):
            results[index] = edited(message, safe)
    return results
