"""A text that has been read once and can then be cut to any size."""

from collections.abc import Callable
from typing import NamedTuple

Keep = Callable[[int], bytes]
"""Gives the parts of a text that fit in so many bytes, with the gaps between them marked."""

Cut = Callable[[str, int], str]
"""Gives a result that ends with the notice and takes at most so many bytes. It is empty when nothing fits."""


class Plan(NamedTuple):
    cut: Cut
    tidied: bytes = b""
    """A smaller form of the text that leaves nothing out, if there is one."""


def with_notice(keep: Keep) -> Cut:
    """A cut that puts the notice, unless it is empty, on a last line of its own."""

    def cut(notice: str, max_bytes: int) -> str:
        ending = f"\n{notice}".encode() if notice else b""
        return (keep(max_bytes - len(ending)) + ending).decode() if max_bytes > len(ending) else ""

    return cut
