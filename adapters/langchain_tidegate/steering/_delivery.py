"""Writes laid-out overlays into copies of a request's messages."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage

from langchain_tidegate.steering._defusing import defuse
from langchain_tidegate.steering._history import speaker_of
from tidegate.steering._blocks import marked
from tidegate.steering._overlays import Overlay
from tidegate.steering._placement import Layout

Delivery = Literal["portable", "native"]


class Steered(NamedTuple):
    """A request with its overlays."""

    prompt: list[BaseMessage]
    """The leading system messages."""
    history: list[BaseMessage]
    texts: list[str]
    """Each overlay as it was written into them."""
    in_prompt: Sequence[str] = ()
    """Those of `texts` that joined the system prompt."""
    made_prompt: bool = False
    """Whether the request had no system message until the prefix overlays needed one."""


def deliver_portably(prompt: Sequence[BaseMessage], history: Sequence[BaseMessage], layout: Layout) -> Steered:
    """Add no system message after the first, and no user message after a user's, since providers refuse those."""
    prefix = [overlay.text for overlay in layout.prefix]
    made_prompt = bool(prefix) and not prompt
    if prefix:
        prompt = [*prompt[:-1], extended(prompt[-1] if prompt else SystemMessage(""), prefix)]
    # Done even without overlays: a forged block needs none, and the first put must not alter earlier turns.
    messages, texts = defuse(history), list(prefix)
    for index in sorted(layout.after, reverse=True):
        blocks = [marked(overlay.text) for overlay in layout.after[index]]
        texts += blocks
        if speaker_of(messages[index]) == "user":
            messages[index] = extended(messages[index], blocks)
        else:
            messages.insert(index + 1, HumanMessage("\n\n".join(blocks)))
    return Steered(list(prompt), messages, texts, prefix, made_prompt)


def deliver_natively(prompt: Sequence[BaseMessage], history: Sequence[BaseMessage], layout: Layout) -> Steered:
    """Make each overlay a message of its own, in its own role."""
    messages, texts = list(history), []
    for index, overlays in sorted({-1: layout.prefix, **layout.after}.items(), reverse=True):
        messages[index + 1 : index + 1] = map(_own_message, overlays)
        texts += [overlay.text for overlay in overlays]
    return Steered(list(prompt), messages, texts)


DELIVERIES = {"portable": deliver_portably, "native": deliver_natively}


def extended(message: BaseMessage, texts: Sequence[str]) -> BaseMessage:
    """A copy of `message` that ends with `texts`, each a paragraph."""
    content = message.content
    if isinstance(content, str):
        content = "\n\n".join([content, *texts] if content else texts)
    else:
        # Some servers join blocks with nothing between them.
        content = [*content, {"type": "text", "text": "\n\n".join(["", *texts] if content else texts)}]
    return message.model_copy(update={"content": content})


def _own_message(overlay: Overlay) -> BaseMessage:
    match overlay.role:
        case "system":
            return SystemMessage(overlay.text)
        case "developer":
            return SystemMessage(overlay.text, additional_kwargs={"__openai_role__": "developer"})
        case "user":
            return HumanMessage(overlay.text)
        case "assistant":
            return AIMessage(overlay.text)
