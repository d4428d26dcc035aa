"""Applies a rule to one text, and writes the notice that ends a cut."""

import json
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from tidegate._citations import READ_TOOL as READ_TOOL
from tidegate._errors import ConfigurationError
from tidegate.tool_output._budget import fits, largest_cut, within_share
from tidegate.tool_output._focus import NO_FOCUS, Focus
from tidegate.tool_output._lines import count_lines, counted, encode, line_count
from tidegate.tool_output._output import Ends, Kind, Output
from tidegate.tool_output._rule import BYTES_PER_TOKEN, Rule, estimate_tokens

_KEPT = {"head": "the start", "tail": "the end", "head_tail": "both ends", "salient": "parts"}


class Shortened(NamedTuple):
    text: str
    cut: bool
    """False when nothing was left out: the text is unchanged, or was only cleaned or made compact."""
    view: str | None = None
    """The text whose lines the gap marks count, when that is not the original: a page without its markup."""


def process(text: str, rule: Rule, focus: str | None = None) -> str:
    r"""Return `text` unchanged if it fits `rule`, and otherwise cut to fit, with a closing notice.

    Kept lines are the tool's own, in their order, and each gap between them is marked. A line stays whole unless it is
    too long for the ceiling or leaving it out would waste much of the room; `salient` also splits long lines of prose
    into sentences. A cut is valid UTF-8: no character is split, and a lone surrogate becomes U+FFFD.

    A cut uses nearly all of a byte or token ceiling, and cutting it again changes nothing. Under a small ceiling the
    notice shrinks, and then gives way to content. Only empty text comes back empty, so a ceiling too small for one
    character still yields one.

    Args:
        text: The output. `decode_output` makes text of bytes.
        rule: The limits, and which part to keep.
        focus: What the reader is looking for, such as a question. `salient` prefers the parts that share rare words
            with it, and never shows it. Words match by their stems in over 30 languages, and Chinese, Japanese,
            Korean and Thai by pairs of characters. Synonyms and translations do not match. An identifier matches
            however it is joined (`get_user`, `getUser`). In a long focus, the first and last sentences and any
            questions count most, and past 16,000 characters only the two ends are read. In a log with a failure, the
            focus gets up to about a fifth of the room, for lines that it clearly names.

    Example:
        >>> print(process("one\ntwo\nthree\n", Rule(max_lines=1)))
        three
        [Cut by tidegate: showing the end of 3 lines, 14 bytes.]
    """
    if not isinstance(focus, str | None):
        raise ConfigurationError(f"focus takes a str, such as the user's question, not {type(focus).__name__}")
    return shorten(text, rule, focus=Focus((focus or "",))).text


def shorten(
    text: str,
    rule: Rule,
    *,
    handle: str | None = None,
    focus: Focus = NO_FOCUS,
    redact: Callable[[str], str] | None = None,
    brief: bool = False,
) -> Shortened:
    """`process`, saying whether anything was left out. The notice offers `handle` for `read_tool_output`.

    `redact` is applied to text that is derived from `text`, which it is taken to have seen already.
    A `brief` cut has no counts, no outline and no numbers in its gap marks, so `text` may be a cut itself.
    """
    if not isinstance(text, str):
        raise ConfigurationError(f"process takes a str, not {type(text).__name__}: decode or serialise it first")
    if not isinstance(rule, Rule):
        raise ConfigurationError(f"process takes a Rule, such as Rule(max_bytes=8000), not {type(rule).__name__}")
    if not text or fits(text, rule):
        return Shortened(text, cut=False)

    output = Output(text, rule, focus, redact, brief=brief)
    kind = output.recognise() if rule.truncation == "salient" or rule.keep else Ends(output)
    if (compact := kind.compact().decode()) and fits(compact, rule):
        return Shortened(compact, cut=False)

    # What a cut changes can depend on its room, and so on its notice. After the first guess the notice only grows.
    named, view = kind.changes(""), kind.view()
    result = _cut(kind, _closing_notice(output, view, named, handle), rule)
    found = kind.changes(result)
    while found != named:
        named = found
        result = _cut(kind, _closing_notice(output, view, named, handle), rule)
        found = named | kind.changes(result)
    return Shortened(result or _one_character(text, rule), cut=True, view=view)


def _cut(kind: Kind, notice: str, rule: Rule) -> str:
    # Gap markers and JSON escapes can make the parts of a text larger than they were.
    most = 8 * (len(kind.output.data) + len(notice) + 32)
    return largest_cut(partial(kind.cut, notice), rule, most) or largest_cut(partial(kind.cut, ""), rule, most)


def _one_character(text: str, rule: Rule) -> str:
    return encode(text[0] if rule.truncation == "head" else text[-2:].removesuffix("\n")[-1:] or "\n").decode()


def read_back_hints(handle: str) -> tuple[str, str]:
    """How a notice offers the original: as a sentence, and briefly."""
    return f'Call {READ_TOOL} with handle "{handle}" to read or search the rest.', f"{READ_TOOL} handle={handle}"


def _closing_notice(output: Output, view: str | None, changes: set[str], handle: str | None) -> str:
    """The fullest notice that leaves the content most of the room, or "" under a ceiling too small for any.

    The user's own message and the handle may take more room than our wording. Where gap marks count the lines of a
    `view`, so does our wording.
    """
    text, data, rule = output.text, output.data, output.rule
    lines = count_lines(data)
    size = f"{counted(lines if view is None else line_count(view), 'line')}, {counted(len(data), 'byte')}"
    kept = "parts" if rule.keep else _KEPT[rule.truncation]
    changed = ", ".join(sorted(changes))
    full = f"Cut by tidegate: showing {kept} of {size}{changed and ', '}{changed}."
    message = _users_message(rule, text, lines, len(data))
    if message and changed:
        message = f"[Shown {changed}.] {message}"
    choices: list[tuple[str, float]] = []
    if handle:
        call, brief = read_back_hints(handle)
        if message:
            choices += [(f"{message} [{call}]", 0.5), (f"{message} [{brief}]", 0.75)]
        choices += [(f"[{full} {call}]", 0.35), (f"[Cut by tidegate from {size}; {brief}]", 0.8), (f"[{brief}]", 0.8)]
    if message:
        choices.append((message, 0.75))
    choices += [(f"[{full}]", 0.4), (f"[Cut by tidegate from {len(data)} bytes]", 0.65), ("[cut]", 0.45)]
    # Measured as a JSON string, which is the most room that a notice can take.
    fitting = (notice for notice, share in choices if within_share(json.dumps(notice, ensure_ascii=False), rule, share))
    return next(fitting, "")


def _users_message(rule: Rule, text: str, lines: int, size: int) -> str:
    message = encode(rule.truncation_message).decode().replace("{line_count}", str(lines))
    if "{token_count}" not in message:
        return message
    tokens = -(-size // BYTES_PER_TOKEN) if rule.tokenizer is None else estimate_tokens(text, rule.tokenizer)
    return message.replace("{token_count}", str(tokens))
