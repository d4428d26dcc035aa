"""Arithmetic along the lines, or other units, of a text.

It uses only sums, products, quotients and comparisons of single elements. IEEE 754 fixes their results, where `log`,
`exp` and matrix products differ in the last bit from one processor to the next and could reorder lines.
"""

from collections.abc import Hashable, Iterable
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

Flags = NDArray[np.bool_]
Integers = NDArray[np.intp]
Reals = NDArray[np.float64]

FAR = 1 << 20
"""The distance to a line that does not exist."""


def log2(values: NDArray[Any]) -> Reals:
    """The base-2 logarithm, exact at powers of two and straight between them."""
    mantissa, exponent = np.frexp(values.astype(np.float64))
    result: Reals = 2 * mantissa + (exponent - 2)
    return result


def last_flagged(flags: Flags) -> Integers:
    """For each line, the index of the nearest flagged line at or above it, or `-FAR`."""
    return np.maximum.accumulate(np.where(flags, np.arange(len(flags)), -FAR))


def lines_since(flags: Flags) -> Integers:
    """How far each line is below the nearest flagged line above it. At least `FAR` where there is none."""
    distances: Integers = np.arange(len(flags)) - shifted(last_flagged(flags), 1, -FAR)
    return distances


def lines_until(flags: Flags) -> Integers:
    return lines_since(flags[::-1])[::-1]


def closeness(distance: NDArray[Any], half: float) -> Reals:
    """1 at no distance, and a half at `half` lines."""
    result: Reals = half / (half + distance)
    return result


def shifted(values: NDArray[Any], by: int, fill: float) -> NDArray[Any]:
    """Each line gets the value of the line `by` above it, or below it when `by` is negative."""
    result = np.full_like(values, fill)
    if by > 0:
        result[by:] = values[:-by]
    else:
        result[:by] = values[-by:]
    return result


def fading_down(values: Reals, slope: float) -> Reals:
    """The best value at or above each line, less `slope` for every line between."""
    ramp = np.arange(len(values)) * slope
    faded: Reals = np.maximum.accumulate(values + ramp) - ramp
    return faded


def fading_up(values: Reals, slope: float) -> Reals:
    return fading_down(values[::-1], slope)[::-1]


def best_of_run(values: Reals, starts: Flags) -> Reals:
    """The best value in each line's run. A run begins at the first line and at each flagged one."""
    starts = np.concatenate(([True], starts[1:]))
    result: Reals = np.maximum.reduceat(values, np.flatnonzero(starts))[np.cumsum(starts) - 1]
    return result


def groups_of(keys: Iterable[Hashable]) -> Integers:
    """For each key, the index of the first one that equals it."""
    first: dict[Hashable, int] = {}
    return np.fromiter(map(first.setdefault, keys, count()), np.intp)


def group_sizes(group: Integers) -> Integers:
    return np.bincount(group)[group]


def rank_in_group(group: Integers, values: Reals) -> Integers:
    """How many lines of the same group have a higher value. Of equals, the earlier line ranks first."""
    shared = np.flatnonzero(group_sizes(group) > 1)
    small = group[shared].astype(np.min_scalar_type(group.max(initial=0)))  # Integers of 16 bits sort by radix.
    order = shared[np.lexsort((-values[shared], small))]
    rank = np.zeros_like(group)
    rank[order] = np.arange(len(order)) - last_flagged(np.diff(group[order], prepend=-1) != 0)
    return rank


def count_around(flags: Flags, reach: int) -> Integers:
    """How many lines within `reach` of each line are flagged."""
    totals = np.cumsum(np.pad(flags, (reach + 1, reach)))
    counts: Integers = totals[2 * reach + 1 :] - totals[: len(flags)]
    return counts
