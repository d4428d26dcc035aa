"""Writing overlays into copies of the messages, in a form that the provider accepts.

There are two steps. A delivery gives each overlay its usual place, whatever the model. `fit_provider` then moves those
that this provider would refuse there. It comes last, when other middleware can no longer swap the model or shrink the
result that an overlay moves into.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage

from langchain_tidegate._compat import DEVELOPER_ROLE, api_behind, apis_of
from langchain_tidegate._messages import (
    Speaker,
    added,
    calls_from_code,
    edited,
    map_texts,
    only_results,
    open_server_calls,
    speaker_of,
    takes_text,
    text_in,
    unedited,
    with_paragraphs,
    with_postscript,
)
from tidegate.steering._engine import Layout, Overlay, defused, defused_together, marked

Messages = Sequence[BaseMessage]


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
    native: bool = False
    adds_turns: bool = False
    """Whether an overlay is a message of its own in the history. Only those can be refused."""


def prompt_length(messages: Messages) -> int:
    """How many system messages lead the request."""
    for index, message in enumerate(messages):
        if speaker_of(message) != "system":
            return index
    return len(messages)


def deliver_portably(prompt: Messages, history: Messages, layout: Layout) -> Steered:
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
        if _is_users_turn(messages[index]):
            carrier = messages[index] = with_paragraphs(messages[index], blocks)
        else:
            carrier = added(HumanMessage("\n\n".join(blocks)))
            messages.insert(index + 1, carrier)
        texts += blocks
        carriers.append(carrier)
    adds_turns = len(messages) > len(history)
    return Steered(list(prompt), messages, texts, carriers, prefix, made_prompt, adds_turns=adds_turns)


def deliver_natively(prompt: Messages, history: Messages, layout: Layout) -> Steered:
    """Make each overlay a message of its own, in its own role."""
    messages, texts, carriers = list(history), [], []
    for index, overlays in sorted({-1: layout.prefix, **layout.after}.items(), reverse=True):
        messages[index + 1 : index + 1] = own = [added(_own_message(overlay)) for overlay in overlays]
        texts += [overlay.text for overlay in overlays]
        carriers += own
    return Steered(list(prompt), messages, texts, carriers, native=True, adds_turns=bool(carriers))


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


# Fitting a request to its provider


class _Rules(NamedTuple):
    """The roles that an API accepts for an overlay's own message, in the prefix and midway, and its other limits."""

    in_prefix: tuple[Speaker, ...]
    midway: tuple[Speaker, ...]
    text_after_results: bool = True
    two_user_turns: bool = True
    system_beside_others: bool = True
    """If not, a system message either leads the request, or lies between a user's or tool's message and a reply."""


# None takes the assistant's role midway: as the last message it would be the start of the model's own reply.
_RULES = {
    "mistral": _Rules(("system",), ("user",), text_after_results=False, two_user_turns=False),
    "converse": _Rules(("system", "user"), ("system", "user"), text_after_results=False),
    "claude": _Rules(("system", "user", "assistant"), ("user",), system_beside_others=False),
    "claude with system turns": _Rules(("system", "user", "assistant"), ("system", "user"), system_beside_others=False),
}


def fit_provider(messages: Messages, model: object, *, native: bool) -> list[BaseMessage]:
    """`messages`, with each overlay that the provider would refuse moved to the nearest place where it takes one.

    The provider is known from `model`, which may be None, and from the last reply before the overlay. Later replies
    are ignored, so an overlay stays where it is as the conversation grows.
    """
    own, ours = _split(messages)
    apis, closed = apis_of(model), _closed_places(own[: max(ours, default=0)])
    start = prompt_length(own)
    moved: list[tuple[int | None, str]] = []
    has_blocks = False
    for place, group in list(ours.items()):
        last = next(_replies_before(own, place), None)
        rules = [_RULES[api] for api in {*apis, api_behind(last) if last else None} if api]
        if place <= start:
            ours[place] = _fit_prefix(group, rules)
        elif place in closed or not _accepts(rules, group, own, place):
            texts = [text_in(message.content) for message in ours.pop(place)]
            text, has_blocks = "\n\n".join(map(marked, texts) if native else texts), True
            turn = [added(HumanMessage(text))]
            if place not in closed and not _is_users_turn(own[place - 1]) and _accepts(rules, turn, own, place):
                ours[place] = turn
            else:
                moved.append((_find_holder(own, place, is_closed=place in closed), text))
    if native and has_blocks:
        own = defuse(own)  # The request now holds marked blocks, which others could imitate.
    for index, text in moved:
        if index is None:
            ours.setdefault(start, []).append(added(HumanMessage(text)))
        elif speaker_of(own[index]) == "tool":
            own[index] = with_postscript(own[index], text)
        else:
            own[index] = with_paragraphs(own[index], [text])
    for place in sorted(ours, reverse=True):
        own[place:place] = ours[place]
    return own


def _split(messages: Messages) -> tuple[list[BaseMessage], dict[int, list[BaseMessage]]]:
    """The conversation's own messages, and each run of ours by its place: how many of the former come before it."""
    own: list[BaseMessage] = []
    ours = {}
    for is_ours, run in groupby(messages, lambda message: unedited(message) is None):
        if is_ours:
            ours[len(own)] = list(run)
        else:
            own += run
    return own, ours


def _closed_places(own: Messages) -> set[int]:
    """The places at which Claude is in the middle of a server tool, and takes nothing but tool results."""
    places = set()
    calls: set[object] = set()
    is_closed = False
    for place, message in enumerate(own, 1):
        if speaker_of(message) == "assistant":
            calls = open_server_calls(message, calls)
            # Trimming may have taken the reply that started the code.
            is_closed = bool(calls or calls_from_code(message))
        elif is_closed and _is_users_turn(message):
            calls, is_closed = set(), False
        if is_closed:
            places.add(place)
    return places


def _fit_prefix(group: Messages, rules: Sequence[_Rules]) -> list[BaseMessage]:
    """An overlay whose role cannot open a conversation takes the system role, as it has in portable delivery."""
    fitted = [
        each if all(speaker_of(each) in rule.in_prefix for rule in rules) else added(SystemMessage(each.content))
        for each in group
    ]
    if all(rule.system_beside_others for rule in rules):
        return fitted
    return sorted(fitted, key=lambda message: speaker_of(message) != "system")


def _accepts(rules: Sequence[_Rules], group: Messages, own: Messages, place: int) -> bool:
    """Whether all of `rules` allow these messages of ours at a place in the history."""
    roles = list(map(speaker_of, group))
    # Some clients move a system message to the top, so the message before it counts.
    before = next(each for each in reversed(own[:place]) if speaker_of(each) != "system")
    around = [speaker_of(own[place - 1]), *roles, *map(speaker_of, own[place : place + 1])]

    def accepts(rule: _Rules) -> bool:
        if "user" in roles and only_results(before) and not rule.text_after_results:
            return False
        if around.count("user") > 1 and not rule.two_user_turns:
            return False
        if "system" in around[: len(roles) + 1] and not rule.system_beside_others:
            is_between = speaker_of(before) != "assistant" and "user" not in around[1:]
            return is_between and set(roles) <= set(rule.midway)
        return set(roles) <= set(rule.midway)

    return all(map(accepts, rules))


def _find_holder(own: Messages, place: int, *, is_closed: bool) -> int | None:
    """The index of the message whose text can take the overlays that belong at `place`, if there is one."""
    if not is_closed and speaker_of(own[place - 1]) == "assistant" and any(map(_is_users_turn, own[place : place + 1])):
        return place
    for index in reversed(range(place)):
        if _is_users_turn(own[index]) or (speaker_of(own[index]) == "tool" and _model_reads_end_of(own, index)):
            return index
    return None


def _model_reads_end_of(own: Messages, index: int) -> bool:
    """Whether text at the end of this result is legal, and reaches the model and not a program that parses it."""
    result, reply = own[index], next(_replies_before(own, index), None)
    # A result that was shrunk to plain text must not draw the overlay to a new place.
    is_open = takes_text(result) and takes_text(unedited(result) or result)
    return is_open and (reply is None or getattr(result, "tool_call_id", None) not in calls_from_code(reply))


def _replies_before(own: Messages, place: int) -> Iterator[BaseMessage]:
    """The model's messages before a place, the latest first."""
    return (own[index] for index in reversed(range(place)) if speaker_of(own[index]) == "assistant")


def _is_users_turn(message: BaseMessage) -> bool:
    return speaker_of(message) == "user" and not only_results(message)
