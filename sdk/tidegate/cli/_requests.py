"""Works out the requests of a conversation: with no middleware, with the first cut, and with the history bound too."""

import json
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from tidegate.cli._conversation import Message
from tidegate.tool_output._budget import DEFAULT_RULE, LimitTable, matches_any, utf8_size
from tidegate.tool_output._engine import Limiter, Owner, Part, as_one_text, join_blocks
from tidegate.tool_output._focus import MOST_TURNS, Focus
from tidegate.tool_output._history import MEDIA_BYTES, History, Result, Shrunk, Step

CACHE_READ_PRICE, CACHE_WRITE_PRICE = 0.1, 1.25
"""Anthropic's, over the price of plain input."""

# A handle has the same length whoever owns it.
_OWNER = Owner.of(None, None)


class Settings(NamedTuple):
    """The options of `ToolOutputMiddleware` that a replay follows."""

    max_bytes: int
    max_history_bytes: int
    history_exempt: list[str]


class Request(NamedTuple):
    size: int
    cached: int
    """The bytes of its leading messages that are as they were in the request before."""
    batch: bool = False
    """Whether results shrank since the request before."""


class Replay(NamedTuple):
    """A conversation under one set-up. Sizes are in bytes."""

    requests: list[Request]
    sizes: list[int]
    """Of each message of the last request."""

    @property
    def peak(self) -> int:
        return max(request.size for request in self.requests)

    @property
    def sent(self) -> int:
        return sum(request.size for request in self.requests)

    @property
    def cost(self) -> float:
        """The bytes of plain input that would cost as much as these requests do with a prompt cache."""
        cached = sum(request.cached for request in self.requests)
        return CACHE_READ_PRICE * cached + CACHE_WRITE_PRICE * (self.sent - cached)


class Replays(NamedTuple):
    no_middleware: Replay
    first_cut: Replay
    history_bound: Replay


def replay_all(messages: Sequence[Message], settings: Settings) -> Replays:
    cut = list(_after_first_cut(messages, settings.max_bytes))
    unbounded = settings._replace(max_history_bytes=0)
    return Replays(_replay(messages, unbounded), _replay(cut, unbounded), _replay(cut, settings))


def _after_first_cut(messages: Sequence[Message], max_bytes: int) -> Iterator[Message]:
    limits = LimitTable(None, DEFAULT_RULE, max_bytes)
    turns: tuple[str, ...] = ()
    before_reply, reply = turns, ""
    for message in messages:
        if message.speaker == "user" and (turn := _said(message)):
            turns = (turn, *turns)[:MOST_TURNS]
        elif message.speaker == "assistant":
            before_reply, reply = turns, _said(message)
        elif message.speaker == "tool":
            [call] = message.calls
            focus = partial(Focus, before_reply, reply, call.tool, call.arguments)
            cut = Limiter(limits.pick(call.tool), _OWNER, focus).apply(message.parts, "result").content
            if cut is not None:
                message = message._replace(parts=[Part(cut, cut)] if isinstance(cut, str) else cut)
        yield message


def _replay(messages: Sequence[Message], settings: Settings) -> Replay:
    history = History(settings.max_history_bytes, _OWNER)
    places: list[int] = []  # Where each of the history's results is among the messages.
    shown: dict[int, Shrunk] = {}
    requests: list[Request] = []
    sizes: list[int] = []
    turns: list[str] = []
    size = 0
    for exchange in _exchanges(messages):
        start, cached, batch = len(sizes), size, False
        sizes += map(_size, exchange)
        size += sum(sizes[start:])
        bounded = [place for place in range(start, len(sizes)) if is_bounded(messages[place], settings)]
        if bounded and settings.max_history_bytes:
            places += bounded
            reply = _said(exchange[0]) if exchange[0].speaker == "assistant" else ""
            batch = history.add(Step(tuple(turns), reply, tuple(_result(messages[place]) for place in bounded)))
            turns = []
        if batch:
            changed = [index for index, each in history.shrunk.items() if shown.get(index) != each]
            shown = dict(history.shrunk)
            for index in changed:
                sizes[places[index]] = shown[index].size(history.results[index])
            size, cached = sum(sizes), sum(sizes[: min([start, *(places[index] for index in changed)])])
        turns += filter(None, (_said(message) for message in exchange if message.speaker == "user"))
        requests.append(Request(size, cached, batch))
    return Replay(requests, sizes)


def is_bounded(message: Message, settings: Settings) -> bool:
    """A result that makes tools known to Claude is always exempt, since they could not be called without it."""
    if message.speaker != "tool" or matches_any(message.calls[0].tool, settings.history_exempt):
        return False
    return not any(
        isinstance(part.value, dict) and part.value.get("type") == "tool_reference" for part in message.parts
    )


def _exchanges(messages: Sequence[Message]) -> Iterator[Sequence[Message]]:
    """What each request adds to the one before: a reply and all that follows it. A closing reply is never sent."""
    start = 0
    for end, message in enumerate(messages):
        if end and message.speaker == "assistant":
            yield messages[start:end]
            start = end
    if not start or messages[-1].speaker != "assistant":
        yield messages[start:]


def _result(message: Message) -> Result:
    [call] = message.calls
    plain = [part.text for part in message.parts if part.text is not None and part.label is None]
    text = join_blocks(plain) if len(plain) == len(message.parts) else as_one_text(message.parts)
    return Result(call.id, call.tool, call.arguments, text, _media(message))


def _size(message: Message) -> int:
    calls = message.calls if message.speaker == "assistant" else ()
    text = " ".join(["".join(_texts(message)), *(_as_json(call.arguments) for call in calls)])
    return utf8_size(text) + MEDIA_BYTES * _media(message)


def _said(message: Message) -> str:
    return "\n".join(part.text for part in message.parts if part.text and part.label is None).strip()


def _texts(message: Message) -> list[str]:
    parts = (part for part in message.parts if not part.is_media)
    return [_as_json(part.value) if part.text is None else (part.label or "") + part.text for part in parts]


def _media(message: Message) -> int:
    return sum(part.is_media for part in message.parts)


def _as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
