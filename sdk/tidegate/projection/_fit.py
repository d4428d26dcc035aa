"""Fits JSON of any shape into a byte budget.

Each container first chooses the members that stay, and reserves for each the least size that makes it worth reading:
its *floor*. Then it shares what is left among them. Only what could reach the result is measured, so most of a large
input is barely looked at.
"""

import math
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from types import MappingProxyType
from typing import Any, NamedTuple

from tidegate._vocabulary import ERROR_KEYS, FAILED_ITEM, FAILED_STATUSES, NAMING_KEYS, STATUS_KEYS, SUCCESS_KEYS
from tidegate.projection._json import MAX_DEPTH, TOO_DEEP, dumps, size_up_to, to_tree
from tidegate.projection._strings import Shorten, escaped_size, fit_string, is_atomic, omitted_chars

NOTICE_KEY = "_tidegate"

_Container = dict[str, Any] | list[Any]

_REFIT_DEPTH = 3
_SCRAP_BYTES = 96
"""Less than this of an item is not worth the marks that it needs."""
_GLIMPSE_BYTES = 56
_PREVIEW_BYTES = 160
_ITEM_BYTES = 240
_MOST_MISSES = 3


class FitHints(NamedTuple):
    """What a caller knows of a tree beyond its shape."""

    shorten: Shorten | None = None
    reserved: Mapping[int, Mapping[int, int]] = MappingProxyType({})
    """By the `id` of a container, the members that must stay and the bytes that each needs. See `reserve`."""
    shortens_all: bool = False
    """Whether `shorten` is worth calling in little room too, since its marks are short."""


_NO_HINTS = FitHints()
_size = partial(size_up_to, elided=True)


def fit_json(value: Any, max_bytes: int) -> str:
    """Return `value` as compact JSON that parses and takes at most `max_bytes` of UTF-8. `max_bytes <= 0` is no limit.

    A value that fits loses nothing. Otherwise items shrink before any is dropped, and each gap says what is missing.

    | Part | What stays | Mark |
    |---|---|---|
    | An array | Both ends, and the first 200 items that report a failure | `"…12 items omitted"` |
    | A long map | The same | `"…":"12 keys omitted"` |
    | A record | Every key if possible; else its name (`id`, `name`), its state, then short values | The same |
    | A long string | Its beginning, and its end if there is room | `…[340 chars omitted]` |

    An item reports a failure if it has a non-empty `error`, a false `ok` or `success`, or a `status`, `level` or the
    like that says `failed` or `error`. A number, a string of up to 64 characters, and an ASCII one of up to 256 without
    spaces stay whole or are left out. A budget too small for any mark gives `{}`, `[]` or `""`, and one byte gives `0`.

    Example:
        >>> fit_json({"name": "orders", "ids": list(range(1000))}, 64)
        '{"name":"orders","ids":[0,1,2,3,"…994 items omitted",998,999]}'
    """
    return fit_value(to_tree(value), max_bytes)


def fit_value(
    tree: Any, max_bytes: int, *, hints: FitHints = _NO_HINTS, notice: str | None = None, changed: bool = False
) -> str:
    """`fit_json` for a tree, as `parse` gives it.

    If anything is cut, or the tree was `changed` before, and there is room, `notice` becomes an object's
    `_tidegate` key, an array's last element or a string's suffix.
    """
    if max_bytes <= 0 or (not changed and size_up_to(tree, max_bytes) <= max_bytes):
        return dumps(tree).decode()
    if notice:
        if isinstance(tree, dict) and NOTICE_KEY in tree:
            tree = {key: value for key, value in tree.items() if key != NOTICE_KEY}
        room = max_bytes - escaped_size(notice) - (len(NOTICE_KEY) + 6 if isinstance(tree, dict) else 3)
        if room >= 2:
            return dumps(_with_notice(fit_tree(tree, room, hints), notice)).decode()
    return dumps(fit_tree(tree, max_bytes, hints)).decode() if max_bytes > 1 else "0"


def fit_tree(tree: Any, max_bytes: int, hints: FitHints = _NO_HINTS) -> Any:
    """A tree that takes at most `max_bytes`, which is at least 2."""
    if _least_size(tree, 0) <= max_bytes:
        return to_tree(_fit(tree, max_bytes, 0, hints)[0])  # The copy elides what nests too deeply.
    if isinstance(tree, dict | list):
        count = f"…{len(tree)}"
        terse: Any = {"…": count[1:]} if isinstance(tree, dict) else [count]
    else:
        mark = omitted_chars(len(tree) if isinstance(tree, str) else len(dumps(tree)))
        terse = mark if escaped_size(mark) + 2 <= max_bytes else "…"
    return terse if len(dumps(terse)) <= max_bytes else type(terse)()


def _with_notice(tree: Any, notice: str) -> Any:
    if isinstance(tree, dict):
        return {**tree, NOTICE_KEY: notice}
    return [*tree, notice] if isinstance(tree, list) else f"{tree} {notice}"


def _fit(tree: Any, budget: int, depth: int, hints: FitHints) -> tuple[Any, int]:
    """The fitted tree and its size, for a budget of at least `_least_size`."""
    if depth >= MAX_DEPTH and isinstance(tree, dict | list):
        return TOO_DEEP, len(dumps(TOO_DEEP))
    size = _size(tree, budget, depth)
    if size <= budget:
        return tree, size
    if isinstance(tree, str):
        text = fit_string(tree, budget, hints.shorten, at_any_size=hints.shortens_all)
        return text, len(dumps(text))
    members = _Members(tree)
    collection = is_collection(tree)
    floors = _choose_reserved(members, hints.reserved.get(id(tree), {}), budget, depth + 1)
    (_choose_items if collection else _choose_fields)(members, floors, budget - sum(floors.values()), depth + 1)
    kept, size = _share(members.values, floors, budget - members.frame, depth + 1, hints)
    return members.assemble(kept, mark_last=not collection), members.frame + size


def _share(
    values: list[Any], floors: dict[int, int], budget: int, depth: int, hints: FitHints
) -> tuple[dict[int, Any], int]:
    """Fit the chosen values, smallest first, so that what one does not use goes to the rest."""
    spare = budget - sum(floors.values())
    wants = {index: _size(values[index], floor + spare, depth) - floor for index, floor in floors.items()}
    kept: dict[int, Any] = {}
    sizes: dict[int, int] = {}
    unused: dict[int, int] = {}
    for place, index in enumerate(sorted(floors, key=lambda index: min(wants[index], spare + 1))):
        share = floors[index] + spare // (len(floors) - place)
        kept[index], sizes[index] = _fit(values[index], share, depth, hints)
        spare -= sizes[index] - floors[index]
        if kept[index] is not values[index]:
            unused[index] = share - sizes[index]
    # A log can come back far below its share. Only the top levels try again, or the work would double at each.
    if len(unused) > 1 and depth <= _REFIT_DEPTH and spare > max(budget // 16, _SCRAP_BYTES):
        fullest = min(unused, key=unused.__getitem__)
        kept[fullest], sizes[fullest] = _fit(values[fullest], sizes[fullest] + spare, depth, hints)
    return kept, sum(sizes.values())


# What members and their gap marks cost


class _Members:
    """The members of a container, of which some are chosen to stay."""

    def __init__(self, container: _Container) -> None:
        self.keys = list(container) if isinstance(container, dict) else None
        self.values = list(container.values()) if isinstance(container, dict) else container
        self.frame = _stub_size(container)
        """The bytes taken by everything but the chosen values: brackets, commas, keys and marks."""
        self._mark_key = _mark_key(container)
        self._missing = len(container)
        self._gaps = [(0, len(container))]

    def full_frame(self) -> int:
        """What `frame` would be with every member chosen."""
        return len(self.values) + (1 if self.keys is None else len(dumps(self.keys)))

    def cost(self, index: int) -> int:
        """What choosing a member adds to `frame`. It can be negative, when the member replaces a mark."""
        key = self._mark_key
        if self.keys is not None:
            marks = _mark_size(self._missing - 1, key) - _mark_size(self._missing, key)
            return len(dumps(self.keys[index])) + 2 + marks
        start, stop = self._gaps[self._gap_at(index)]
        return 1 + _mark_size(index - start, key) + _mark_size(stop - index - 1, key) - _mark_size(stop - start, key)

    def choose(self, index: int) -> None:
        self.frame += self.cost(index)
        self._missing -= 1
        place = self._gap_at(index)
        start, stop = self._gaps[place]
        self._gaps[place : place + 1] = [gap for gap in ((start, index), (index + 1, stop)) if gap[0] < gap[1]]

    def assemble(self, kept: Mapping[int, Any], *, mark_last: bool) -> _Container:
        """The container with `kept` as its chosen values. An array marks each gap, and an object has one mark."""
        if self.keys is None or self._mark_key is None:
            items = {**kept, **{start: _mark(stop - start, None) for start, stop in self._gaps}}
            return [items[index] for index in sorted(items)]
        fields = {index: (self.keys[index], value) for index, value in kept.items()}
        if self._gaps:
            place = len(self.keys) if mark_last else self._gaps[0][0]
            fields[place] = (self._mark_key, _mark(self._missing, self._mark_key))
        return dict(fields[index] for index in sorted(fields))

    def _gap_at(self, index: int) -> int:
        return bisect_right(self._gaps, (index, len(self.values))) - 1


def _stub_size(container: _Container) -> int:
    """The size of the container with every member left out."""
    return max(1 + _mark_size(len(container), _mark_key(container)), 2)


def _mark_key(container: _Container) -> str | None:
    if isinstance(container, list):
        return None
    key = "…"
    while key in container:
        key += "…"
    return key


def _mark(count: int, key: str | None) -> str:
    plural = "s" * (count != 1)
    return f"…{count} item{plural} omitted" if key is None else f"{count} key{plural} omitted"


def _mark_size(count: int, key: str | None) -> int:
    """With its quotes and comma, and its key if it has one."""
    if not count:
        return 0
    return len(_mark(count, key).encode()) + 3 + (0 if key is None else len(key.encode()) + 3)


# Choosing members and their floors


def reserve(paths: Iterable[Sequence[tuple[_Container, int, Any]]], budget: int) -> dict[int, dict[int, int]]:
    """`FitHints.reserved` for the first paths that fit `budget` together.

    A path leads from a value up to the root, as each container, the member's index in it, and its key or None.
    """
    reserved: dict[int, dict[int, int]] = {}
    longest, misses = max(budget // 3, _PREVIEW_BYTES), 0
    for path in paths:
        container, index, key = path[0]
        value = container[index if key is None else key]  # type: ignore[index]
        if index in reserved.get(id(container), ()):
            continue
        needs = [min(_size(value, longest), longest) if isinstance(value, str) else _least_size(value, 0)]
        for container, index, key in path:
            members = reserved.get(id(container), {})
            if index in members:
                frame = 0
            elif key is not None:
                frame = len(dumps(key)) + 2
            else:
                frame = (
                    1
                    if members.keys() & {index - 1, index + 1} or len(container) == 1
                    else _mark_size(len(container), None)
                )
            needs.append(needs[-1] + frame + (0 if members else _stub_size(container)))
        if needs[-1] <= budget:
            budget -= needs[-1]
            for (container, index, _), need in zip(path, needs, strict=False):
                members = reserved.setdefault(id(container), {})
                members[index] = members.get(index, 0) + need
        elif (misses := misses + 1) > _MOST_MISSES:
            break
    return reserved


def _choose_reserved(members: _Members, reserved: Mapping[int, int], budget: int, depth: int) -> dict[int, int]:
    """The bytes set aside for each of the members that must stay."""
    floors: dict[int, int] = {}
    for index, need in reserved.items():
        value = members.values[index]
        least = _least_size(value, depth)
        floor = min(
            max(need, least), _size(value, max(need, least), depth), budget - members.frame - members.cost(index)
        )
        if floor >= least:
            members.choose(index)
            floors[index] = floor
            budget -= floor
    return floors


def _choose_fields(members: _Members, floors: dict[int, int], budget: int, depth: int) -> None:
    """Add to `floors` as many of a record's fields as fit."""
    keys, values = members.keys or [], members.values
    for index in sorted(_ends_first(len(keys)), key=lambda index: _field_rank(keys[index], values[index])):
        if index in floors:
            continue
        value = values[index]
        room = budget - members.frame - members.cost(index)
        floor = _least_size(value, depth)
        if floor > room:
            continue
        # At the top, every key matters more than what any one of them holds.
        if depth > 1 and isinstance(value, dict) and (headline := _headline_size(value, depth)) <= room:
            floor = max(floor, headline)
        members.choose(index)
        floors[index] = floor
        budget -= floor


def _choose_items(members: _Members, floors: dict[int, int], budget: int, depth: int) -> None:
    """Add to `floors` as many of a collection's items as fit."""
    most, preview = _item_allowance(members, budget, depth)
    if floors and preview == _PREVIEW_BYTES:  # Beside the items that were sought, a few fuller ones say more.
        most = max(most, budget // 3)
    failures = list(islice((i for i, item in enumerate(members.values) if _reports_failure(item)), _MOST_FAILURES))
    for_a_failure = dict.fromkeys(failures, budget // (3 * len(failures) or 1))
    misses = 0
    for index in _item_order(members, failures):
        if index in floors:
            continue
        item = members.values[index]
        room = budget - members.frame - members.cost(index)
        floor = min(_outline_size(item, most, preview, depth), most)
        if index in for_a_failure and len(members.values) * most > budget:
            floor = max(floor, min(_size(item, for_a_failure[index], depth), for_a_failure[index]))
        if not floors and len(members.values) > 1 and room >= 2 * _SCRAP_BYTES:
            floor = min(floor, room // 2)
        if room >= _SCRAP_BYTES or not floors:
            floor = min(floor, room)
        floor = max(floor, _least_size(item, depth))
        if floor <= room:
            members.choose(index)
            floors[index] = floor
            budget -= floor
        elif (misses := misses + 1) > _MOST_MISSES:
            break


def _least_size(tree: Any, depth: int) -> int:
    """The smallest budget in which `tree` can say what it was."""
    if isinstance(tree, dict | list):
        if depth >= MAX_DEPTH:
            return len(dumps(TOO_DEEP))
        limit = _stub_size(tree)
    elif isinstance(tree, str) and not is_atomic(tree):
        limit = _GLIMPSE_BYTES
    else:
        return len(dumps(tree))
    return min(_size(tree, limit, depth), limit)


def _item_allowance(members: _Members, budget: int, depth: int) -> tuple[int, int]:
    """The most to set aside for an item, and for a long string in it: little, if that lets every item stay."""
    # A larger budget buys both more items and more of each.
    most = max(_ITEM_BYTES, 3 * math.isqrt(budget))
    if 2 * len(members.values) < budget:
        even = (budget - members.full_frame()) // len(members.values)
        if even >= _SCRAP_BYTES or _outline_size(members.values[0], even, _GLIMPSE_BYTES, depth) <= even:
            return min(most, max(even, _SCRAP_BYTES)), _GLIMPSE_BYTES
    return most, _PREVIEW_BYTES


def _item_order(members: _Members, failures: list[int]) -> Iterator[int]:
    """Both ends, then the items that stand out, taking turns with further ones from the ends."""
    ends = _ends_first(len(members.values))
    yield from islice(ends, 2)
    # An object that is too wide to rank as a record still keeps the keys that name it or tell its state.
    named = [index for index, key in enumerate(members.keys or ()) if key in NAMING_KEYS or key in _STATE_KEYS]
    for index in named + failures:
        yield index
        yield from islice(ends, 1)
    yield from ends


def _headline_size(fields: dict[str, Any], depth: int) -> int:
    """Enough for an object to show the field that names it or tells its state, or 0 if it has none."""
    key = _headline(fields)
    if key is None or depth >= MAX_DEPTH:
        return 0
    limit = _stub_size(fields) + len(dumps(key)) + 2 + _least_size(fields[key], depth + 1)
    return min(_size(fields, limit, depth), limit)


def _outline_size(tree: Any, limit: int, preview: int, depth: int) -> int:
    """The size of `tree` with long strings previewed and little of each array, measured no further than `limit`."""
    if isinstance(tree, str) and not is_atomic(tree):
        return min(_size(tree, preview), preview)
    if not isinstance(tree, dict | list) or not tree or depth >= MAX_DEPTH:
        return _least_size(tree, depth)
    if isinstance(tree, list):
        frame = 2 if len(tree) == 1 else _stub_size(tree) + _GLIMPSE_BYTES
        outline = frame + (_outline_size(tree[0], limit - frame, preview, depth + 1) if limit > 0 else 1)
        return outline if len(tree) == 1 else min(outline, _size(tree, outline, depth))
    total = 1
    for key, value in tree.items():
        if total > limit:
            break
        total += len(dumps(key)) + 2 + _outline_size(value, limit - total, preview, depth + 1)
    return total


# Which members matter most


def _spellings(*words: str) -> frozenset[str]:
    return frozenset(spelling for word in words for spelling in (word, word.title(), word.upper()))


_LONG_MAP_KEYS = 48
_MOST_FAILURES = 200
_STATE_KEYS = frozenset(
    {*ERROR_KEYS, *STATUS_KEYS, *SUCCESS_KEYS, "message", "reason", "code", "exitcode", "content", "text"}
)
_ERROR_SPELLINGS = _spellings(*ERROR_KEYS)
_SUCCESS_SPELLINGS = _spellings(*SUCCESS_KEYS)
_VERDICT_SPELLINGS = _spellings(*STATUS_KEYS) | _ERROR_SPELLINGS | _SUCCESS_SPELLINGS
_FAILED = _spellings(*FAILED_STATUSES)
_FAILED_LINE = re.compile(FAILED_ITEM)


def is_collection(container: _Container) -> bool:
    """Whether the members are items of one kind (an array, or a map by id) and not the fields of a record."""
    if isinstance(container, list) or len(container) > _LONG_MAP_KEYS:
        return True
    if len(container) < 8:
        return False
    first, *others = container.values()
    return isinstance(first, dict) and all(isinstance(item, dict) and item.keys() & first.keys() for item in others)


def _ends_first(count: int) -> Iterator[int]:
    """The indexes below `count`, from both ends inwards."""
    return (count - 1 - step // 2 if step % 2 else step // 2 for step in range(count))


def _headline(fields: dict[str, Any]) -> str | None:
    """The key that best names an object or tells its state."""
    return next((key for key in (*NAMING_KEYS, *STATUS_KEYS, "message") if key in fields), None)


def _field_rank(key: str, value: Any) -> int:
    """Lowest first: what names a record, its state, short values, long or nested ones, then empty ones."""
    if value is None or value in ("", [], {}):
        return 6
    word = key.replace("_", "").lower()
    if word in NAMING_KEYS:
        return 0
    if word not in ERROR_KEYS and isinstance(value, dict) and (inner := _headline(value)):
        return 2 if inner in NAMING_KEYS else 3
    if word in _STATE_KEYS:
        return 1
    return 5 if isinstance(value, dict | list) or (isinstance(value, str) and not is_atomic(value)) else 4


def _reports_failure(item: Any, *, nested: bool = False) -> bool:
    if isinstance(item, str):
        return _FAILED_LINE.search(item, 0, 200) is not None
    if not isinstance(item, dict) or _VERDICT_SPELLINGS.isdisjoint(item):
        return False
    for key in _VERDICT_SPELLINGS.intersection(item):
        value = item[key]
        if key in _ERROR_SPELLINGS:
            failed = bool(value)
        elif key in _SUCCESS_SPELLINGS:
            failed = value is False
        elif isinstance(value, dict):
            failed = not nested and _reports_failure(value, nested=True)
        else:
            failed = isinstance(value, str) and value in _FAILED
        if failed:
            return True
    return False
