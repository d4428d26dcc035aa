"""Puts scored chunks in order. Ties break by chunk id, in code-point order."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_FUSION_OFFSET = 60
_LANES = 512

Positions = NDArray[np.intp]
IdOrder = Callable[[Positions], Positions]
"""Gives numbers that sort as the ids of the chunks at these positions do."""


class Ranking(NamedTuple):
    """Positions in a view, best first, and their scores."""

    positions: Positions
    scores: NDArray[np.floating[Any]]


def in_order(positions: Positions, scores: NDArray[np.floating[Any]], count: int, id_order: IdOrder) -> Ranking:
    """The best `count` of these candidates. Only the ids of tied ones are asked for."""
    order = scores.argsort()[::-1]
    if len(order) > count:
        order = order[: np.count_nonzero(scores >= scores[order[count - 1]])]
    positions, scores = positions[order], scores[order]
    level = scores[1:] == scores[:-1]
    if level.any():
        tied = np.zeros(len(scores), np.bool_)
        tied[1:] = level
        tied[:-1] |= level
        keys = np.zeros(len(scores), np.intp)
        keys[tied] = id_order(positions[tied])
        positions = positions[np.lexsort((keys, -scores))]
    return Ranking(positions[:count], scores[:count])


def best(scores: NDArray[np.floating[Any]], count: int, id_order: IdOrder) -> Ranking:
    """The best `count` positions among those that score above 0."""
    lanes = max(_LANES, 4 * count)
    floor = 0
    if len(scores) >= 2 * lanes:
        # Each lane's maximum is a different chunk, so `count` chunks reach this floor. It is far cheaper than a sort.
        maxima = scores[: len(scores) // lanes * lanes].reshape(-1, lanes).max(axis=0)
        maxima.partition(-count)
        floor = maxima[-count]
    positions = (scores >= floor if floor else scores > 0).nonzero()[0]
    return in_order(positions, scores[positions], count, id_order)


def fuse(rankings: Sequence[Ranking], depth: int) -> tuple[Ranking, Ranking]:
    """Reciprocal rank fusion of the first `depth` of each ranking, then everything else by its best single rank.

    The rest all score below the fused, and their order does not depend on how far the rankings go, so pages of any
    size join up. Neither result is sorted.
    """
    fused: dict[int, float] = {}
    rest: dict[int, float] = {}
    for ranking in rankings:
        for rank, position in enumerate(ranking.positions.tolist(), start=1):
            share = 1 / (_FUSION_OFFSET + rank)
            if rank <= depth:
                fused[position] = fused.get(position, 0) + share
            else:
                rest[position] = max(rest.get(position, 0), share)
    return _ranking(fused), _ranking({position: share for position, share in rest.items() if position not in fused})


def _ranking(scores: dict[int, float]) -> Ranking:
    return Ranking(np.array(list(scores), np.intp), np.array(list(scores.values()), np.float64))
