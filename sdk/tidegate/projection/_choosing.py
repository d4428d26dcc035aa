"""Chooses the members of a container that stay, and sets aside for each the least size that makes it worth reading."""

import math
from collections.abc import Iterator
from itertools import islice
from typing import Any

from tidegate.projection import _ranking
from tidegate.projection._fit_string import is_atomic
from tidegate.projection._json import dumps
from tidegate.projection._members import Members, stub_size
from tidegate.projection._values import MAX_DEPTH, TOO_DEEP, size_up_to

SCRAP_BYTES = 96
"""Less than this of an item is not worth the marks that it needs."""

_GLIMPSE_BYTES = 56
_PREVIEW_BYTES = 160
_ITEM_BYTES = 240
_MOST_MISSES = 3


def choose_fields(members: Members, budget: int, depth: int) -> dict[int, int]:
    """As many of a record's fields as fit, with the bytes set aside for each."""
    floors: dict[int, int] = {}
    for index in _ranking.fields_by_worth(members.keys or [], members.values):
        value = members.values[index]
        room = budget - members.frame - members.cost(index)
        floor = least_size(value, depth)
        if floor > room:
            continue
        # At the top, every key matters more than what any one of them holds.
        if depth > 1 and isinstance(value, dict) and (headline := _headline_size(value, depth)) <= room:
            floor = max(floor, headline)
        members.choose(index)
        floors[index] = floor
        budget -= floor
    return floors


def choose_items(members: Members, budget: int, depth: int) -> dict[int, int]:
    """As many of a collection's items as fit, with the bytes set aside for each."""
    most, preview = _item_allowance(members, budget, depth)
    failures = _ranking.failures(members.values)
    for_a_failure = dict.fromkeys(failures, budget // (3 * len(failures) or 1))
    floors: dict[int, int] = {}
    misses = 0
    for index in _item_order(members, failures):
        if index in floors:
            continue
        item = members.values[index]
        room = budget - members.frame - members.cost(index)
        floor = min(_outline_size(item, most, preview, depth), most)
        if index in for_a_failure and len(members.values) * most > budget:
            floor = max(floor, min(size_up_to(item, for_a_failure[index], depth), for_a_failure[index]))
        if not floors and len(members.values) > 1 and room >= 2 * SCRAP_BYTES:
            floor = min(floor, room // 2)
        if room >= SCRAP_BYTES or not floors:
            floor = min(floor, room)
        floor = max(floor, least_size(item, depth))
        if floor <= room:
            members.choose(index)
            floors[index] = floor
            budget -= floor
        elif (misses := misses + 1) > _MOST_MISSES:
            break
    return floors


def least_size(tree: Any, depth: int) -> int:
    """The smallest budget in which `tree` can say what it was."""
    if isinstance(tree, dict | list):
        if depth >= MAX_DEPTH:
            return len(dumps(TOO_DEEP))
        limit = stub_size(tree)
    elif isinstance(tree, str) and not is_atomic(tree):
        limit = _GLIMPSE_BYTES
    else:
        return len(dumps(tree))
    return min(size_up_to(tree, limit, depth), limit)


def _item_allowance(members: Members, budget: int, depth: int) -> tuple[int, int]:
    """The most to set aside for an item, and for a long string in it: little, if that lets every item stay."""
    # A larger budget buys both more items and more of each.
    most = max(_ITEM_BYTES, 3 * math.isqrt(budget))
    if 2 * len(members.values) < budget:
        even = (budget - members.full_frame()) // len(members.values)
        if even >= SCRAP_BYTES or _outline_size(members.values[0], even, _GLIMPSE_BYTES, depth) <= even:
            return min(most, max(even, SCRAP_BYTES)), _GLIMPSE_BYTES
    return most, _PREVIEW_BYTES


def _item_order(members: Members, failures: list[int]) -> Iterator[int]:
    """Both ends, then the items that stand out, taking turns with further ones from the ends."""
    ends = _ranking.ends_first(len(members.values))
    yield from islice(ends, 2)
    for index in _ranking.named_fields(members.keys or []) + failures:
        yield index
        yield from islice(ends, 1)
    yield from ends


def _headline_size(fields: dict[str, Any], depth: int) -> int:
    """Enough for an object to show the field that names it or tells its state, or 0 if it has none."""
    key = _ranking.headline(fields)
    if key is None or depth >= MAX_DEPTH:
        return 0
    limit = stub_size(fields) + len(dumps(key)) + 2 + least_size(fields[key], depth + 1)
    return min(size_up_to(fields, limit, depth), limit)


def _outline_size(tree: Any, limit: int, preview: int, depth: int) -> int:
    """The size of `tree` with long strings previewed and little of each array, measured no further than `limit`."""
    if isinstance(tree, str) and not is_atomic(tree):
        return min(size_up_to(tree, preview), preview)
    if not isinstance(tree, dict | list) or not tree or depth >= MAX_DEPTH:
        return least_size(tree, depth)
    if isinstance(tree, list):
        frame = 2 if len(tree) == 1 else stub_size(tree) + _GLIMPSE_BYTES
        outline = frame + _outline_size(tree[0], limit - frame, preview, depth + 1)
        return min(outline, size_up_to(tree, outline, depth))
    total = 1
    for key, value in tree.items():
        if total > limit:
            break
        total += len(dumps(key)) + 2 + _outline_size(value, limit - total, preview, depth + 1)
    return total
