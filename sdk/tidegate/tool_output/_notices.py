"""What a result says about its own cuts."""

import json

from tidegate.tool_output._ceilings import within_share
from tidegate.tool_output._rule import Rule
from tidegate.tool_output._tokens import BYTES_PER_TOKEN, estimate_tokens
from tidegate.tool_output._utf8 import count_lines, encode

ELLIPSIS = "…".encode()
"""Stands where a line was cut inside."""

_KEPT = {"head": "the start", "tail": "the end", "head_tail": "both ends", "salient": "parts"}


def omitted(count: int, unit: str) -> str:
    return f"{_counted(count, unit)} omitted"


def gap(count: int, unit: str = "line") -> bytes:
    """The marker for `count` lines or bytes left out between two kept parts."""
    return f"[{omitted(count, unit)}]".encode()


def closing_notice(text: str, data: bytes, rule: Rule, handle: str | None) -> str:
    """The fullest notice that leaves the content most of the room, or "" under a ceiling too small for any.

    `data` is `text` encoded. The user's own message and the handle may take more room than our wording.
    """
    lines = count_lines(data)
    size = f"{_counted(lines, 'line')}, {_counted(len(data), 'byte')}"
    full = f"Cut by tidegate: showing {_KEPT[rule.truncation]} of {size}."
    message = _fill(rule, text, lines, len(data))
    choices: list[tuple[str, float]] = []
    if handle:
        call = f'Call read_tool_output with handle "{handle}" to read or search the rest.'
        brief = f"read_tool_output handle={handle}"
        if message:
            choices += [(f"{message} [{call}]", 0.5), (f"{message} [{brief}]", 0.75)]
        choices += [(f"[{full} {call}]", 0.35), (f"[Cut by tidegate from {size}; {brief}]", 0.8), (f"[{brief}]", 0.8)]
    if message:
        choices.append((message, 0.75))
    choices += [(f"[{full}]", 0.4), (f"[Cut by tidegate from {len(data)} bytes]", 0.65), ("[cut]", 0.45)]
    # Measured as a JSON string, which is the most room that a notice can take.
    fitting = (notice for notice, share in choices if within_share(json.dumps(notice, ensure_ascii=False), rule, share))
    return next(fitting, "")


def _fill(rule: Rule, text: str, lines: int, size: int) -> str:
    message = encode(rule.truncation_message).decode().replace("{line_count}", str(lines))
    if "{token_count}" not in message:
        return message
    tokens = -(-size // BYTES_PER_TOKEN) if rule.tokenizer is None else estimate_tokens(text, rule.tokenizer)
    return message.replace("{token_count}", str(tokens))


def _counted(count: int, unit: str) -> str:
    return f"{count} {unit}{'' if count == 1 else 's'}"
