"""Lines and characters in UTF-8 bytes."""

import re
from collections.abc import Iterator

_SURROGATE = re.compile("[\ud800-\udfff]")
_BLOCK = 4096


def encode(text: str) -> bytes:
    """Valid UTF-8. A lone surrogate becomes U+FFFD, which takes the three bytes that it would have taken."""
    try:
        return text.encode()
    except UnicodeEncodeError:
        return _SURROGATE.sub("\ufffd", text).encode()


def count_lines(data: bytes) -> int:
    """LF ends a line, and a final LF starts no new one."""
    return data.count(b"\n") + (data[-1:] not in (b"", b"\n"))


def character_start(data: bytes | bytearray, offset: int) -> int:
    """The last character boundary at or before `offset`."""
    while 0 < offset < len(data) and data[offset] & 0xC0 == 0x80:
        offset -= 1
    return offset


def character_end(data: bytes, offset: int) -> int:
    """The first character boundary at or after `offset`."""
    while offset < len(data) and data[offset] & 0xC0 == 0x80:
        offset += 1
    return offset


def after_first_lines(data: bytes, count: int, stop: int) -> int:
    """The offset of the LF that ends line `count`, or `stop` if there is none before it."""
    for start in range(0, stop, _BLOCK):
        block = data[start : min(start + _BLOCK, stop)]
        found = block.count(b"\n")
        if found >= count:
            return start + len(block) - len(block.split(b"\n", count)[-1]) - 1
        count -= found
    return stop


def before_last_lines(data: bytes, count: int, start: int, stop: int) -> int:
    """The offset at which the last `count` lines of `data[start:stop]` begin."""
    for end in range(stop, start, -_BLOCK):
        block = data[max(end - _BLOCK, start) : end]
        found = block.count(b"\n")
        if found >= count:
            return end - len(block) + len(block.rsplit(b"\n", count)[0]) + 1
        count -= found
    return start


def blocks(data: bytes, size: int) -> Iterator[tuple[int, int]]:
    """The start and stop of runs of whole lines that cover `data`, each as little over `size` bytes as can be."""
    start = 0
    while start < len(data):
        stop = data.find(b"\n", start + size) + 1 or len(data)
        yield start, stop
        start = stop
