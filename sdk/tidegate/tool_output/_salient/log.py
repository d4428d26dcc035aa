"""A log, measured line by line."""

import re
from collections.abc import Sequence
from itertools import compress
from operator import itemgetter

import numpy as np

from tidegate.tool_output._salient.series import FAR, Flags, groups, latest, lines_until, shifted
from tidegate.tool_output._salient.shape import shape
from tidegate.tool_output._salient.signals import find_signals

_FAMILY_BYTES = 6
_SAMPLE_LINES = 64
_TIME = re.compile(
    rb"\[?(?:\d{4}[-/]\d\d[-/]\d\d[T ]|[A-Z][a-z]{2} [ \d]\d )?\d\d:\d\d:\d\d[\d.,:+Z-]{0,16}+\]?[ \t](?=\s*+\S)"
)


class Log:
    """The lines of a log that are not blank, of which there must be some. Each array has an element for each."""

    def __init__(self, lines: Sequence[bytes]) -> None:
        lines = _without_times(lines)
        stripped = list(map(bytes.lstrip, lines))
        widths = np.fromiter(map(len, stripped), np.intp, len(lines))
        self.index = np.flatnonzero(widths)
        """Where each is in `lines`."""
        self.width = widths[self.index]
        self.indent = np.fromiter(map(len, lines), np.intp, len(lines))[self.index] - self.width
        self.after_blank: Flags = np.diff(self.index, prepend=-1) > 1
        self.copies = groups(filter(None, stripped))
        """Groups of equal lines."""

        data = b"\n".join([*compress(lines, stripped), b""])
        shapes = shape(data).split(b"\n")[:-1]
        self.repeats = groups(shapes)
        """Groups of lines that differ only in numbers."""
        self.family = groups(map(itemgetter(slice(_FAMILY_BYTES)), shapes))
        """Groups of lines that begin alike."""
        self.novel: Flags = self.repeats == np.arange(len(shapes))
        del stripped, shapes

        self.signals = find_signals(data)
        self.echoed = self._echoed()
        """A CI server's copy of a step's script and environment, whose words report nothing."""
        for name, flags in self.signals.items():
            if name != "script":
                flags &= ~self.echoed

        plain = self.having("error_label", "shout", "exception", "crash", "cross", "annotation")
        self.alarms: Flags = plain | self.having("failure", "error")
        """Lines that speak of a failure."""
        self.alarms &= ~self.having("tick", "passing", "verdict", "marker")
        self.reports: Flags = self.alarms & plain
        """Those of them that are worded as tools report one."""
        self.commands = self.signals["script" if self.signals["script"].any() else "prompt"]
        self.failed = self._failed()
        """The steps that a CI server says have failed, or every line if none does."""

    def __len__(self) -> int:
        return len(self.index)

    def having(self, *names: str) -> Flags:
        """The lines that have any of these signals."""
        flags: Flags = np.logical_or.reduce([self.signals[name] for name in names])
        return flags

    def _echoed(self) -> Flags:
        ends = self.signals["script_end"]
        opened = latest(self.signals["script"]) > shifted(latest(ends), 1, -FAR)
        echoed: Flags = opened & (ends | (lines_until(ends) < FAR))
        return echoed

    def _failed(self) -> Flags:
        verdicts = self.having("verdict", "annotation")
        if not verdicts.any():
            return np.ones(len(self), np.bool_)
        steps = self.commands | self.signals["clean_up"]
        failed: Flags = verdicts | (lines_until(verdicts) < lines_until(steps).clip(0, FAR))
        return failed


def _without_times(lines: Sequence[bytes]) -> Sequence[bytes]:
    """A time at the start of most lines would hide how each opens, and make them all look alike."""
    sample = lines[:: len(lines) // _SAMPLE_LINES + 1]
    if 2 * sum(bool(_TIME.match(line)) for line in sample) <= len(sample):
        return lines
    return [line[time.end() :] if (time := _TIME.match(line)) else line for line in lines]
