"""A log, measured line by line."""

import numpy as np

from tidegate.tool_output._salient.series import Flags, groups, latest, shifted
from tidegate.tool_output._salient.shape import shape
from tidegate.tool_output._salient.signals import find_signals

_FAMILY_BYTES = 6


class Log:
    """The lines of a log that are not blank. Every array has one element for each of them."""

    def __init__(self, lines: list[bytes]) -> None:
        stripped = [line.lstrip() for line in lines]
        widths = np.fromiter(map(len, stripped), np.intp, len(lines))
        self.index = np.flatnonzero(widths)
        """Where each is in `lines`."""
        self.width = widths[self.index]
        self.indent = np.fromiter(map(len, lines), np.intp, len(lines))[self.index] - self.width
        self.after_blank: Flags = np.diff(self.index, prepend=-1) > 1
        self.copies = groups(filter(None, stripped))
        """Groups of equal lines."""
        del stripped

        data = b"\n".join([*(lines[index] for index in self.index.tolist()), b""])
        shapes = shape(data).split(b"\n")[:-1]
        self.repeats = groups(shapes)
        """Groups of lines that differ only in numbers."""
        self.family = groups(line[:_FAMILY_BYTES] for line in shapes)
        """Groups of lines that begin alike."""
        del shapes

        self.signals = find_signals(data)
        opened = latest(self.signals["script"])
        self.echoed: Flags = opened > shifted(latest(self.signals["script_end"]), 1, -1).clip(-1)
        """A CI server's copy of a step's script and environment, whose words report nothing."""
        self.echoed &= opened <= np.flatnonzero(self.signals["script_end"]).max(initial=-1)
        for name, flags in self.signals.items():
            if name != "script":
                flags &= ~self.echoed

    def __len__(self) -> int:
        return len(self.index)

    def having(self, *names: str) -> Flags:
        """The lines that have any of these signals."""
        flags: Flags = np.logical_or.reduce([self.signals[name] for name in names])
        return flags
