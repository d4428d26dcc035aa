"""Sizes the replies of read-back, and pages through a text by characters or by lines.

Offsets count characters from 0. Lines count from 1 and end at LF. Every page ends in a line of its own.
"""

from collections.abc import Callable

from tidegate.tool_output._budget import byte_ceiling, largest_cut
from tidegate.tool_output._lines import character_start, counted, encode, line_count
from tidegate.tool_output._rule import Rule

PAGE_BYTES = 16_000
"""The size of a page under a rule that has no byte or token ceiling."""

_BLOCK_CHARS = 1 << 16


class NoAnswerError(Exception):
    """A request that read-back cannot answer. The message tells the model what to do instead."""


def largest_reply(reply: Callable[[int], str], rule: Rule, length: int) -> str:
    """The fullest `reply(max_bytes)` that the rule allows, about a text of `length` characters. "" if none fits."""
    if not byte_ceiling(rule) and not rule.max_tokens:
        return reply(PAGE_BYTES)
    return largest_cut(reply, rule, 32 * length + PAGE_BYTES)


def remark(message: str, rule: Rule) -> str:
    """A short bracketed message from tidegate, cut to fit the rule."""
    text = without_surrogates(f"[{message}]")
    return largest_reply(lambda max_bytes: leading(text, 0, max_bytes), rule, len(text)) or text[0]


def without_surrogates(text: str) -> str:
    """`text` with U+FFFD for each lone surrogate, as a cut shows it. No offset changes."""
    return text if text.isascii() else encode(text).decode()


def read_page(text: str, offset: int, rule: Rule) -> str:
    """The text from `offset` (from the end if negative) that fits the rule's ceilings, and at least one character."""
    start = offset_start(text, offset)
    if start >= len(text):
        return remark(f"Nothing at that offset: the output has {len(text)} characters.", rule)

    def footer(stop: int) -> str:
        return f"[characters {start}-{stop} of {len(text)}; {f'next offset={stop}' if stop < len(text) else 'end'}]"

    def page(max_bytes: int) -> str:
        body = leading(text, start, max_bytes - 1 - max(len(footer(len(text) - 1)), len(footer(len(text)))))
        return body and f"{body}\n{footer(start + len(body))}"

    return largest_reply(page, rule, len(text)) or f"{text[start]}\n{footer(start + 1)}"


def read_lines(text: str, start: int, max_lines: int, rule: Rule, name: str = "") -> str:
    """Whole lines from the character `start` on, or part of one that is longer than a page. 0 lines is no limit.

    `name` says what the text is, if it is not the original.
    """
    first, total = text.count("\n", 0, start) + 1, line_count(text)
    end = after_lines(text, start, max_lines) if max_lines else len(text)

    def footer(last: int, following: str) -> str:
        return f"[lines {first}-{last} of {total}{name and f' in {name}'}; {following}]"

    def ended(body: str) -> str:
        stop, last = start + len(body), first + body.count("\n", 0, -1)
        following = f"next start_line={last + 1}" if body.endswith("\n") else f"next start_line={last}, offset={stop}"
        return body.removesuffix("\n") + "\n" + footer(last, following if stop < len(text) else "end")

    def page(max_bytes: int) -> str:
        room = max_bytes - 1 - len(footer(total, f"next start_line={total}, offset={len(text)}"))
        body = leading(text, start, room)[: end - start]
        if start + len(body) < end:
            body = body[: body.rfind("\n") + 1] or body
        return body and ended(body)

    return largest_reply(page, rule, len(text)) or remark("A page is too small for lines. Read by offset alone.", rule)


def leading(text: str, start: int, max_bytes: int) -> str:
    """At most `max_bytes` of the text from `start`. It ends after a line when that gives up little."""
    if max_bytes <= 0:
        return ""
    encoded = text[start : start + max_bytes + 1].encode()
    if len(encoded) > max_bytes:
        max_bytes = character_start(encoded, max_bytes)
        encoded = encoded[: encoded.rfind(b"\n", max_bytes * 9 // 10, max_bytes) + 1 or max_bytes]
    return encoded.decode()


def offset_start(text: str, offset: int) -> int:
    """The character that `offset` names. A negative one counts from the end."""
    return max(len(text) + offset, 0) if offset < 0 else min(offset, len(text))


def line_number(text: str, start_line: int) -> int:
    """The line that `start_line` names. 0 is the first, and a negative one counts from the end."""
    total = line_count(text) if start_line else 0
    if start_line > total:
        hint = ' For "string lines" in JSON, also give the jmespath of that string.' if "\\n" in text else ""
        raise NoAnswerError(f"Nothing at that line: the output has {counted(total, 'line')}.{hint}")
    return max(total + 1 + start_line if start_line < 0 else start_line, 1)


def after_lines(text: str, start: int, count: int) -> int:
    """The offset that lies `count` line ends after `start`, or the end of the text."""
    for at in range(start, len(text), _BLOCK_CHARS):
        block = text[at : at + _BLOCK_CHARS]
        if (found := block.count("\n")) >= count:
            return at + len(block) - len(block.split("\n", count)[-1])
        count -= found
    return len(text)
