"""What every kind starts from: an output, cleaned of what a terminal or a CI server added, and the base of kinds."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import ClassVar, Self

from tidegate.tool_output._budget import byte_ceiling
from tidegate.tool_output._rule import Rule
from tidegate.tool_output._select import blocks, character_start, encode, keep_both, keep_head, keep_tail

_MOST_BYTES_PER_TOKEN = 8


class Output:
    """A text that is too large for its rule."""

    def __init__(self, text: str, rule: Rule, kinds: Sequence[type["Kind"]]) -> None:
        self.text = text
        self.data = encode(text)
        self.rule = rule
        self.kinds = kinds
        self.reach = byte_ceiling(rule) or rule.max_tokens * _MOST_BYTES_PER_TOKEN
        """About the most bytes that any cut will keep, or 0 if only lines are limited."""
        self._cleaned: bytes | None = None

    @property
    def cleaned(self) -> bytes:
        """The text as a terminal would show it. Every line keeps its number."""
        # Before Python 3.12, `cached_property` would make threads wait for one another here.
        if self._cleaned is None:
            self._cleaned = clean(self.data) or self.data
        return self._cleaned

    def recognise(self, *, as_text: bool = False) -> "Kind":
        """The output as the first kind that recognises it. `as_text` passes over kinds whose cuts must still parse."""
        kinds = (each for each in self.kinds if not (as_text and each.parses))
        return next(filter(None, (each.recognise(self) for each in kinds)))


class Kind(ABC):
    """An output that has been read once, and can then be cut to any size. A token ceiling tries several sizes."""

    parses: ClassVar[bool] = False
    """Whether a cut must still parse."""

    def __init__(self, output: Output) -> None:
        self.output = output

    @classmethod
    def recognise(cls, output: Output) -> Self | None:
        """`output` as this kind, or None if it is of another. Leave costly work until `keep` is called."""
        return cls(output)

    @abstractmethod
    def keep(self, room: int) -> bytes:
        """The parts that fit in `room` bytes, with the gaps between them marked."""

    def compact(self) -> bytes:
        """A smaller form that leaves nothing out. Empty if there is none, or it is above the byte ceiling."""
        data, cleaned = self.output.data, self.output.cleaned
        return b"" if cleaned == data or 0 < byte_ceiling(self.output.rule) < len(cleaned) else cleaned

    def cut(self, notice: str, max_bytes: int) -> str:
        """A result of at most `max_bytes` that ends with `notice`, if that is not empty. "" when nothing fits."""
        ending = f"\n{notice}".encode() if notice else b""
        return (self.keep(max_bytes - len(ending)) + ending).decode() if max_bytes > len(ending) else ""


class Ends(Kind):
    """Any output under `head`, `tail` or `head_tail`, which neither read nor clean it."""

    def keep(self, room: int) -> bytes:
        rule = self.output.rule
        keep = {"head": keep_head, "tail": keep_tail, "head_tail": keep_both}[rule.truncation]
        return keep(self.output.data, room, rule.max_lines)

    def compact(self) -> bytes:
        return b""


# Cleaning


_BLOCK = 1 << 16
_BOM = "\ufeff".encode()

_COLOUR = re.compile(rb"\x1b\[[0-9;]*+[mK]")  # Nearly all escapes, in a pattern that is quick to match.
_ESCAPE = re.compile(
    rb"\x1b(?:\[[0-?]{0,64}+[ -/]?[@-~]"  # colours and cursor moves
    rb"|\][^\x07\x1b\n]{0,2048}+(?:\x07|\x1b\\)"  # window titles and hyperlinks
    rb"|[()][0-9A-B]|[=>78cM])"
)
_TO_FIRST_COLUMN = re.compile(rb"\x1b\[[01]?G")
_BACKSPACES = re.compile(rb"([^\x08]*+)(\x08*+)")

_INSTANT = rb"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d{1,9})?Z"
_STAMP = re.compile(
    rb"\n(?P<step>[^\t\n]{1,200}+\t[^\t\n]{1,200}+\t)?(?:\xef\xbb\xbf)?"  # `gh run view --log` names the job and step
    rb"(?:%b(?: \d\d[OE][ +]| |(?=\n))|\[%b\] ?)" % (_INSTANT, _INSTANT)
)
_ANY_INSTANT = re.compile(rb"T\d\d:\d\d:\d\d")
_LEVELS = b"TRACE|DEBUG|INFO|WARN|ERROR|FATAL"
_APPLICATION_STAMP = re.compile(
    rb"Z(?<=\dZ)(?<!\.\d{7}Z)\]? (?: {0,7}\[?(?i:%b)|[^\n]{0,48}?\b(?:%b|level=))" % (_LEVELS, _LEVELS)
)


def clean(data: bytes) -> bytes:
    """`data` without escape sequences, overwritten progress frames, CRs and per-line CI timestamps."""
    data = data.removeprefix(_BOM)
    stamped = has_ci_timestamps(data)
    if not stamped and not any(control in data for control in b"\x1b\x08\r"):
        return data
    parts = []
    for start, stop in blocks(data, _BLOCK):
        block = data[start:stop]
        parts.append(_as_displayed(_without_timestamps(block) if stamped else block))
    return b"".join(parts)


def has_ci_timestamps(data: bytes) -> bool:
    """Whether most lines open with a timestamp. One that a log level follows is the program's own, and stays."""
    sample = b"\n" + data[:_BLOCK]
    if not _ANY_INSTANT.search(sample):
        return False
    stamps = len(_STAMP.findall(sample))
    return 2 * stamps > sample.count(b"\n", 0, -1) and 2 * len(_APPLICATION_STAMP.findall(sample)) < stamps


def _without_timestamps(block: bytes) -> bytes:
    step = None

    def name_new_step(stamp: re.Match[bytes]) -> bytes:
        nonlocal step
        previous, step = step, stamp["step"]
        return b"\n" + step if step and step != previous else b"\n"

    return _STAMP.sub(name_new_step, b"\n" + block)[1:]


def _as_displayed(block: bytes) -> bytes:
    if b"\x1b" in block:
        block = _COLOUR.sub(b"", block)
    if b"\x1b" in block:
        block = _ESCAPE.sub(b"", _TO_FIRST_COLUMN.sub(b"\r", block))
    block = block.replace(b"\r\n", b"\n")
    return _redrawn(_redrawn(block, b"\r", _last_frame), b"\x08", _backspaced)


def _redrawn(block: bytes, control: bytes, redraw: Callable[[bytes], bytes]) -> bytes:
    """`block` with `redraw` applied to each line that holds `control`."""
    parts: list[bytes] = []
    done = 0
    while (found := block.find(control, done)) >= 0:
        start, stop = block.rfind(b"\n", 0, found) + 1, block.find(b"\n", found)
        stop = len(block) if stop < 0 else stop
        parts += block[done:start], redraw(block[start:stop])
        done = stop
    return b"".join([*parts, block[done:]])


def _last_frame(line: bytes) -> bytes:
    """The last frame that shows anything: a program often blanks its progress line before it moves on."""
    return line[line.rfind(b"\r", 0, len(line.rstrip())) + 1 :].partition(b"\r")[0]


def _backspaced(line: bytes) -> bytes:
    shown = bytearray()
    for run in _BACKSPACES.finditer(line):
        shown += run[1]
        for _ in range(min(len(run[2]), len(shown))):
            del shown[character_start(shown, len(shown) - 1) :]
    return bytes(shown)


_LOWER = bytes(range(256)).lower()
_VARYING = b"0123456789abcdefABCDEF \t"


def shape(data: bytes) -> bytes:
    """What stays the same when a message comes again with another count, time, address or hash."""
    return data.translate(_LOWER, _VARYING)
