"""Fits JSON of any shape into a byte budget.

Each container first chooses the members that stay, at the least size that makes each worth reading, and then shares
what is left among them. Only what could reach the result is measured, so most of a large input is barely looked at.
"""

from typing import Any

from tidegate.projection._choosing import SCRAP_BYTES, choose_fields, choose_items, least_size
from tidegate.projection._fit_string import Shorten, fit_string, gap
from tidegate.projection._json import dumps
from tidegate.projection._members import Members
from tidegate.projection._ranking import is_collection
from tidegate.projection._values import MAX_DEPTH, TOO_DEEP, size_up_to, to_tree
from tidegate.projection._words import escaped_size

NOTICE_KEY = "_tidegate"

_REFIT_DEPTH = 3


def fit_json(value: Any, max_bytes: int) -> str:
    """`value` as compact JSON that parses and takes at most `max_bytes` of UTF-8. `max_bytes <= 0` is no limit.

    A value that fits loses nothing. Otherwise the outline stays, items shrink before they are dropped, both ends of
    long arrays and maps stay along with items that report a failure, and each place says how much is missing.
    Numbers and short identifiers stay whole or are left out. Nesting past 100 levels is elided.
    A budget too small for any count gives an empty container or string, and a single byte gives `0`.
    """
    return fit_value(to_tree(value), max_bytes)


def fit_value(tree: Any, max_bytes: int, *, shorten: Shorten | None = None, notice: str | None = None) -> str:
    """`fit_json` for a tree, as `parse` gives it.

    `shorten` cuts strings of several lines. If anything is cut and there is room, `notice` becomes an object's
    `_tidegate` key, an array's last element or a string's suffix.
    """
    if max_bytes <= 0 or size_up_to(tree, max_bytes) <= max_bytes:
        return dumps(tree).decode()
    if notice:
        if isinstance(tree, dict) and NOTICE_KEY in tree:
            tree = {key: value for key, value in tree.items() if key != NOTICE_KEY}
        room = max_bytes - escaped_size(notice) - (len(NOTICE_KEY) + 6 if isinstance(tree, dict) else 3)
        if room >= 2:
            return dumps(_with_notice(fit_tree(tree, room, shorten), notice)).decode()
    return dumps(fit_tree(tree, max_bytes, shorten)).decode() if max_bytes > 1 else "0"


def fit_tree(tree: Any, max_bytes: int, shorten: Shorten | None = None) -> Any:
    """A tree that takes at most `max_bytes`, which is at least 2. It shares unchanged parts with `tree`."""
    if least_size(tree, 0) <= max_bytes:
        return _fit(tree, max_bytes, 0, shorten)[0]
    if isinstance(tree, dict | list):
        count = f"…{len(tree)}"
        terse: Any = {"…": count[1:]} if isinstance(tree, dict) else [count]
    else:
        mark = gap(len(tree) if isinstance(tree, str) else len(dumps(tree)))
        terse = mark if escaped_size(mark) + 2 <= max_bytes else "…"
    return terse if len(dumps(terse)) <= max_bytes else type(terse)()


def _with_notice(tree: Any, notice: str) -> Any:
    if isinstance(tree, dict):
        return {**tree, NOTICE_KEY: notice}
    return [*tree, notice] if isinstance(tree, list) else f"{tree} {notice}"


def _fit(tree: Any, budget: int, depth: int, shorten: Shorten | None) -> tuple[Any, int]:
    """The fitted tree and its size, for a budget of at least `least_size`."""
    if depth >= MAX_DEPTH and isinstance(tree, dict | list):
        return TOO_DEEP, len(dumps(TOO_DEEP))
    size = size_up_to(tree, budget, depth)
    if size <= budget:
        return tree, size
    if isinstance(tree, str):
        text = fit_string(tree, budget, shorten)
        return text, len(dumps(text))
    members = Members(tree)
    collection = is_collection(tree)
    floors = (choose_items if collection else choose_fields)(members, budget, depth + 1)
    kept, size = _share(members.values, floors, budget - members.frame, depth + 1, shorten)
    return members.assemble(kept, mark_last=not collection), members.frame + size


def _share(
    values: list[Any], floors: dict[int, int], budget: int, depth: int, shorten: Shorten | None
) -> tuple[dict[int, Any], int]:
    """Fit the chosen values, the least needy first, so that what one does not use goes to the rest."""
    spare = budget - sum(floors.values())
    wants = {index: size_up_to(values[index], floor + spare, depth) - floor for index, floor in floors.items()}
    kept: dict[int, Any] = {}
    sizes: dict[int, int] = {}
    unused: dict[int, int] = {}
    for place, index in enumerate(sorted(floors, key=lambda index: min(wants[index], spare + 1))):
        share = floors[index] + spare // (len(floors) - place)
        kept[index], sizes[index] = _fit(values[index], share, depth, shorten)
        spare -= sizes[index] - floors[index]
        if kept[index] is not values[index]:
            unused[index] = share - sizes[index]
    # A log can come back far below its share. Only the top levels try again, or the work would double at each.
    if len(unused) > 1 and depth <= _REFIT_DEPTH and spare > max(budget // 16, SCRAP_BYTES):
        hungry = min(unused, key=unused.__getitem__)
        kept[hungry], sizes[hungry] = _fit(values[hungry], sizes[hungry] + spare, depth, shorten)
    return kept, sum(sizes.values())
