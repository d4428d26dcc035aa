"""Lines that are no part of a kind's structure: a harness's words, a total, or the failure that ended the command."""

import numpy as np

from tidegate.tool_output._arrays import Integers, Reals, closeness
from tidegate.tool_output._kinds.log.ranking import has_trouble, rank_lines, read_lines

_LINE_BYTES = 300
_MOST_RANKED = 5000


def worth_of_strays(data: bytes, starts: Integers, stops: Integers, reach: int) -> Reals:
    """A prior for each such line. If any reports a failure, they are ranked as a log and go before all else."""
    sizes = (stops - starts).clip(0, _LINE_BYTES)
    before = np.cumsum(sizes) - sizes
    from_the_ends = np.minimum(before, sizes.sum() - sizes - before)
    worth = 0.8 * closeness(from_the_ends, reach / 24 + 1)
    ranked = np.sort(np.argsort(from_the_ends, kind="stable")[:_MOST_RANKED])
    lines = [data[start:stop].replace(b"\n", b" ") for start, stop in zip(starts[ranked], stops[ranked], strict=True)]
    if any(map(bytes.strip, lines)) and has_trouble(log := read_lines(lines)):
        order = ranked[list(dict.fromkeys(rank_lines(log)))]
        worth[order] = 2 * closeness(np.cumsum(sizes[order]), reach / 8 + 1)
    return worth
