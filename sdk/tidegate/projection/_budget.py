"""Fits a list of records into a byte budget by trimming their `content`, then by dropping records."""

from collections.abc import Callable, Iterable
from typing import Any

from tidegate.projection._allowlist import Record, project
from tidegate.projection._json import dumps
from tidegate.projection._values import is_elided, size_up_to
from tidegate.projection._words import escaped_size, fitting_length, whole_words


def fit_budget(records: Iterable[Any], max_bytes: int) -> tuple[list[Record], bool]:
    """Copies of `records` whose encoded list takes at most `max_bytes`, and whether anything was cut.

    `content` is trimmed to whole words from the last record backwards, no more than it must be. If empty `content`
    everywhere would still not fit, the leading records stay whole and the rest are dropped; a first record that is
    too large alone is trimmed, or dropped if that is not enough. `max_bytes <= 0` is no limit.
    """
    copies = project(records, ())
    if max_bytes <= 0 or not copies or size_up_to(copies, max_bytes, -1) <= max_bytes:
        return copies, is_elided(copies)
    fitted = trimmed(copies, max_bytes) or leading(copies, lambda _: max_bytes) or trimmed(copies[:1], max_bytes)
    return fitted, True


def trimmed(records: list[Record], max_bytes: int) -> list[Record]:
    """Every record, with as much leading `content` as fits, or none at all if emptying it is not enough."""
    if 3 * len(records) > max_bytes:
        return []
    result = [{**record, "content": ""} if isinstance(record.get("content"), str) else record for record in records]
    room = max_bytes - size_up_to(result, max_bytes, -1)
    if room < 0:
        return []
    for original, copy in zip(records, result, strict=True):
        if copy is not original:
            content = original["content"]
            length = fitting_length(content, room)
            if length < len(content):
                copy["content"] = whole_words(content, length)
                break
            copy["content"] = content
            room -= escaped_size(content)
    return result


def leading(records: list[Record], room_for: Callable[[int], int]) -> list[Record]:
    """The most leading records that fit whole, where `room_for(count)` is the budget of a list of that length."""
    size = 1
    for count, record in enumerate(records):
        size += len(dumps(record)) + 1
        if size > room_for(count + 1):
            return records[:count]
    return records
