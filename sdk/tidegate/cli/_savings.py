"""What `tidegate replay` prints: totals, a chart of the requests, and the tools that take the most.

It is plain text in 80 columns, so it reads the same in a terminal, a log and a bug report.
"""

import json
import math
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rich.cells import cell_len, set_cell_size

from tidegate.cli._conversation import Message
from tidegate.cli._page import identifier, quantity, shift
from tidegate.cli._requests import CACHE_READ_PRICE, CACHE_WRITE_PRICE, Replays, Settings, is_bounded
from tidegate.reports import Unit
from tidegate.reports._gate import plural
from tidegate.tool_output._excerpts import handle_in

_WIDTH = 79
_GUTTER = "  "
_MOST_BARS = 20
_MOST_TOOLS = 5
_NAME_WIDTH = 40
_SETUPS = ("No middleware", "First cut", "History bound")
_MARKS = ".+#"


class _Tool(NamedTuple):
    name: str
    results: int
    sizes: list[int]
    """Its bytes in the last request, under each set-up."""


def savings_as_json(messages: Sequence[Message], replays: Replays) -> str:
    setups = {
        name: {"requests": [request.size for request in replay.requests], "cost": round(replay.cost, 2)}
        for name, replay in replays._asdict().items()
    }
    batches = [number for number, request in enumerate(replays.history_bound.requests, 1) if request.batch]
    tools = [
        {"name": tool.name, "results": tool.results, **dict(zip(replays._fields, tool.sizes, strict=True))}
        for tool in _tools(messages, replays)
    ]
    return json.dumps({**setups, "batches": batches, "tools": tools}) + "\n"


def savings_as_text(messages: Sequence[Message], replays: Replays, settings: Settings, *, every_row: bool) -> str:
    tools = _tools(messages, replays)
    results = plural(sum(tool.results for tool in tools), "tool result")
    options = ", ".join(f"{name}={value!a}" for name, value in settings._asdict().items() if value != [])
    sections = [
        [
            f"{plural(len(replays.first_cut.requests), 'request')} and {results}, replayed with",
            *textwrap.wrap(f"ToolOutputMiddleware({options})", _WIDTH),
        ],
        _totals(replays),
        *(textwrap.wrap(remark, _WIDTH) for remark in _remarks(messages, replays, settings)),
        _chart(replays, every_row),
        _tools_table(tools, replays, every_row),
        textwrap.wrap(
            f"Cost is input only, in bytes at the plain price. The cache is taken to read at {CACHE_READ_PRICE} and "
            f"write at {CACHE_WRITE_PRICE} times that price, and never to expire. Tool definitions and reasoning are "
            "not counted. A replay cannot show what the model would have done differently, or what it would have "
            "read back.",
            _WIDTH,
        ),
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines) + "\n"


def _totals(replays: Replays) -> list[str]:
    """Each figure, with its change from that with no middleware."""
    figures = [(replay.peak, replay.cost, replay.sent) for replay in replays]
    rows = [["", "Largest request", "Cost with a cache", "Cost with no cache"]]
    for name, own in zip(_SETUPS, figures, strict=True):
        pairs = zip(figures[0], own, strict=True)
        changes = [
            (new, "" if own is figures[0] else "same" if old == new else shift(old, new).text) for old, new in pairs
        ]
        rows.append([name, *(f"{_bytes(figure):>10} {change:>6}" for figure, change in changes)])
    return _columns(rows)


def _remarks(messages: Sequence[Message], replays: Replays, settings: Settings) -> Iterator[str]:
    """What the figures alone would leave a reader to wonder about."""
    results = [message for message in messages if message.speaker == "tool"]
    whole, cut, bound = replays
    if not results:
        yield "The conversation has no tool results, so tidegate changes nothing in it."
        return
    if settings.max_bytes and cut.sizes == whole.sizes:
        yield "No result is over --max-bytes, so the first cut changes nothing."
    if settings.max_history_bytes and not any(request.batch for request in bound.requests):
        yield "Tool output never passes --max-history-bytes, so the bound changes nothing."
    elif bound.cost > cut.cost:
        yield (
            f"With a cache, the history bound costs {bound.cost / cut.cost - 1:.1%} more than the first cut alone, "
            "since a batch writes much of the request to the cache again."
        )
    bounded = (size for message, size in zip(messages, bound.sizes, strict=False) if is_bounded(message, settings))
    if sum(bounded) > settings.max_history_bytes > 0:
        yield "Tool output ends over --max-history-bytes, since every result keeps a line, and new images stay."
    if cuts := sum(any(handle_in(part.text or "") for part in result.parts) for result in results):
        yield f"tidegate had cut {plural(cuts, 'result')} before the file was saved, so the gain is more than is shown."
    made = {call.id for message in messages if message.speaker == "assistant" for call in message.calls}
    if strays := sum(result.calls[0].id not in made for result in results):
        yield f"The file lacks the call for {plural(strays, 'result')}, so it may be only a part of the conversation."


def _chart(replays: Replays, every_row: bool) -> list[str]:
    """A bar for each request, or for each run of requests. The set-ups' bars start together, the shortest in front."""
    count = len(replays.first_cut.requests)
    span = 1 if every_row else math.ceil(count / _MOST_BARS)
    rows, sizes = _headings(["Request", *_SETUPS, "Batch"]), []
    for start in range(0, count, span):
        end = min(start + span, count)
        sizes.append([max(request.size for request in replay.requests[start:end]) for replay in replays])
        batches = sum(request.batch for request in replays.history_bound.requests[start:end])
        label = f"{end}" if end == start + 1 else f"{start + 1}-{end}"
        rows.append([label, *map(_bytes, sizes[-1]), "*" * batches if batches < 4 else f"{batches}*"])
    above, heading, *lines = _columns(rows)
    room, peak = _WIDTH - len(heading + _GUTTER), max(map(max, sizes)) or 1
    bars = [_bar([math.ceil(room * size / peak) for size in row]) for row in sizes]
    title = (
        "Size of each request" if span == 1 else f"Size of the largest request in each {span} (--all shows every one)"
    )
    legend = [f"{mark} {name.lower()}" for mark, name in zip(_MARKS, _SETUPS, strict=True)]
    return [
        title,
        "   ".join([*legend, "* a batch shrinks results"]),
        above,
        heading,
        *(f"{line:{len(heading)}}{_GUTTER}{bar}".rstrip() for line, bar in zip(lines, bars, strict=True)),
    ]


def _bar(lengths: Sequence[int]) -> str:
    bar = ""
    for mark, length in zip(reversed(_MARKS), reversed(lengths), strict=True):
        bar = bar.ljust(length, mark)
    return bar


def _tools(messages: Sequence[Message], replays: Replays) -> list[_Tool]:
    """The tools that have results, those with the most output first."""
    places = defaultdict(list)
    for place, message in enumerate(messages):
        if message.speaker == "tool":
            places[message.calls[0].tool].append(place)
    tools = [
        _Tool(name, len(own), [sum(replay.sizes[place] for place in own) for replay in replays])
        for name, own in places.items()
    ]
    return sorted(tools, key=lambda tool: -tool.sizes[0])


def _tools_table(tools: Sequence[_Tool], replays: Replays, every_row: bool) -> list[str]:
    if not tools:
        return []
    shown, others = (tools, []) if every_row else (tools[:_MOST_TOOLS], tools[_MOST_TOOLS:])
    rows = [[_name(tool.name), f"{tool.results:,}", *map(_bytes, tool.sizes)] for tool in shown]
    if others:
        sizes = map(sum, zip(*(tool.sizes for tool in others), strict=True))
        label = f"({plural(len(others), 'more tool')}; --all lists them)"
        rows.append([label, f"{sum(tool.results for tool in others):,}", *map(_bytes, sizes)])
    rest = _bytes(sum(replays.no_middleware.sizes) - sum(tool.sizes[0] for tool in tools))
    rows.append(["(other messages, which never shrink)", "", *[rest] * len(replays)])
    return ["What the last request holds", *_columns([*_headings(["Tool", "Results", *_SETUPS]), *rows])]


def _name(name: str) -> str:
    """A long name loses its middle, since the tools of one MCP server all begin alike."""
    text = identifier(name).text
    if cell_len(text) <= _NAME_WIDTH:
        return text
    half = (_NAME_WIDTH - 3) // 2
    return f"{set_cell_size(text, half)}...{set_cell_size(text[::-1], half)[::-1]}"


def _headings(names: Sequence[str]) -> list[list[str]]:
    """Two rows, so that a name of two words leaves its column narrow."""
    words = [name.rpartition(" ") for name in names]
    return [[first for first, _, _ in words], [last for _, _, last in words]]


def _columns(rows: Sequence[Sequence[str]]) -> list[str]:
    """The first column is set to the left, and the others to the right."""
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    return [
        _GUTTER.join([set_cell_size(label, widths[0]), *map(str.rjust, figures, widths[1:])]).rstrip()
        for label, *figures in rows
    ]


def _bytes(size: float) -> str:
    return quantity(size, Unit.BYTE)
