"""Cleans a command's output of what a terminal would not show: escape sequences, redrawn progress and CRs."""

import re
from collections.abc import Callable

from tidegate.tool_output._lines import blocks, character_start

_BLOCK = 1 << 16
_CRS_PER_LF = 20
_BOM = "\ufeff".encode()

_COLOUR = re.compile(rb"\x1b\[[0-9;]*+[mK]")  # Nearly all escapes, in a pattern that is quick to match.
_CRLF = re.compile(rb"\r\n")  # Quicker than `bytes.replace`, which passes over the text twice.
_PLAIN_FONT = b"\x1b(B"  # Part of how terminfo resets colours.
ESCAPE_SEQUENCE = re.compile(
    rb"\x1b(?:\[[0-?]{0,64}+[ -/]?[@-~]"  # colours and cursor moves
    rb"|\][^\x07\x1b\n]{0,2048}+(?:\x07|\x1b\\)"  # window titles and hyperlinks
    rb"|[()][0-9A-B]|[=>78cM])"
)
_FRAME = re.compile(rb"\r *+[^\r\n]++")
_DIGIT = re.compile(rb"\d")
_TO_FIRST_COLUMN = re.compile(rb"\x1b\[[01]?G")
_BACKSPACES = re.compile(rb"([^\x08]*+)(\x08*+)")


def clean(data: bytes) -> tuple[bytes, str]:
    """`data` without escape sequences, overwritten progress frames and CRs, and what went besides colour codes."""
    data = data.removeprefix(_BOM)
    if not any(control in data for control in b"\x1b\x08\r"):
        return data, ""
    removed = "CRs" * (b"\r" in data)
    if removed and crs_end_lines(data):
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    parts = []
    for start, stop in blocks(data, _BLOCK):
        block = _CRLF.sub(b"\n", without_colours(data[start:stop]))
        if any(control in block for control in b"\x1b\x08\r"):
            block, removed = _as_displayed(block), "redrawn text"
        parts.append(block)
    return b"".join(parts), removed


def crs_end_lines(data: bytes) -> bool:
    """Whether a lone CR ends a line, as on old Macs, and does not redraw one. Judged from the start of `data`.

    Progress frames are told by their digits and percent signs.
    """
    data = data[:_BLOCK]
    frames = [] if b"\x1b" in data else _FRAME.findall(data)
    if not frames or 2 * sum(b"%" in frame for frame in frames) > len(frames):
        return False
    return len(frames) > _CRS_PER_LF * data.count(b"\n") or 2 * len(list(filter(_DIGIT.search, frames))) < len(frames)


def without_colours(data: bytes) -> bytes:
    data = _COLOUR.sub(b"", data) if b"\x1b" in data else data
    return data.replace(_PLAIN_FONT, b"") if b"\x1b" in data else data


def _as_displayed(block: bytes) -> bytes:
    if b"\x1b" in block:
        block = ESCAPE_SEQUENCE.sub(b"", _TO_FIRST_COLUMN.sub(b"\r", block))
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
