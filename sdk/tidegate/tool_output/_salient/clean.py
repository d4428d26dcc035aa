"""Removes what a terminal or a CI server added to the output. Every line keeps its number."""

import re
from collections.abc import Callable

from tidegate.tool_output._utf8 import blocks, character_start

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
