"""A log measured line by line: each line's signals and repeats."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from operator import itemgetter

import numpy as np
from numpy.typing import NDArray

from tidegate._vocabulary import MARKS, OPENINGS, PHRASES
from tidegate.tool_output._arrays import FAR, Flags, groups_of, last_flagged, lines_until, shifted
from tidegate.tool_output._lines import TO_LOWER, blocks, count_lines

_FAMILY_BYTES = 6
_SAMPLE_LINES = 64
_VARYING = b"0123456789abcdefABCDEF \t"
_TIME = re.compile(
    rb"\[?(?:\d{4}[-/]\d\d[-/]\d\d[T ]|[A-Z][a-z]{2} [ \d]\d )?\d\d:\d\d:\d\d[\d.,:+Z-]{0,16}+\]?[ \t](?=\s*+\S)"
)


class LogLines:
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
        self.copies = groups_of(filter(None, stripped))
        """Groups of equal lines."""

        # Much of a log is copies, and each line is read once.
        firsts = np.flatnonzero(self.copies == np.arange(len(self)))
        as_first = firsts.searchsorted(self.copies)
        data = b"\n".join([*map(lines.__getitem__, self.index[firsts].tolist()), b""])
        shapes = shape(data).split(b"\n")[:-1]
        self.repeats = firsts[groups_of(shapes)][as_first]
        """Groups of lines that differ only in numbers."""
        self.family = firsts[groups_of(map(itemgetter(slice(_FAMILY_BYTES)), shapes))][as_first]
        """Groups of lines that begin alike."""
        self.novel: Flags = self.repeats == np.arange(len(self))
        del stripped, shapes

        self.signals = {name: flags[as_first] for name, flags in find_signals(data).items()}
        self.echoed = self._echoed()
        """A CI server's copy of a step's script and environment, whose words report nothing."""
        for name, flags in self.signals.items():
            if name != "script":
                flags &= ~self.echoed

        plain = self.having("error_label", "shout", "exception", "crash", "cross", "annotation")
        self.alarms: Flags = plain | self.having("failure", "error")
        """Lines that mention a failure."""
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
        opened = last_flagged(self.signals["script"]) > shifted(last_flagged(ends), 1, -FAR)
        echoed: Flags = opened & (ends | (lines_until(ends) < FAR))
        return echoed

    def _failed(self) -> Flags:
        verdicts = self.having("verdict", "annotation")
        if not verdicts.any():
            return np.ones(len(self), np.bool_)
        steps = self.commands | self.signals["clean_up"]
        failed: Flags = verdicts | (lines_until(verdicts) < lines_until(steps).clip(0, FAR))
        return failed


def shape(data: bytes) -> bytes:
    """What stays the same when a message comes again with another count, time, address or hash."""
    return data.translate(TO_LOWER, _VARYING)


def _without_times(lines: Sequence[bytes]) -> Sequence[bytes]:
    """A time at the start of most lines would hide how each opens, and make them all look alike."""
    sample = lines[:: len(lines) // _SAMPLE_LINES + 1]
    if 2 * sum(bool(_TIME.match(line)) for line in sample) <= len(sample):
        return lines
    return [line[time.end() :] if (time := _TIME.match(line)) else line for line in lines]


# Finding signals


_SIGNAL_NAMES = (*PHRASES, *OPENINGS, *MARKS, "shout")

_BLOCK = 1 << 17
_STEM = 4
_SHOUTED = frozenset(("error_label", "error", "failure"))
# A word within a name or a path, as in `test_error_page` or `lib/error.js`, reports nothing.
_IN_NAME = bytes(chr(byte).isalnum() or chr(byte) in "_/\\-$" for byte in range(128)) + bytes(128)
_WORD_END = r"(?![\w/-]|\.\w|\((?!s\)))"
_ALTERNATIVE = re.compile(r"(?:\((?:\\.|\((?:\\.|[^()])*\)|[^()])*\)|\\.|[^|])+")


def _named(patterns: dict[str, str]) -> str:
    # With the group last, the engine rules a branch out by its first byte.
    return "|".join(f"(?:{pattern})(?P<{name}>)" for name, pattern in patterns.items())


def _phrases_by_stem() -> dict[int, re.Pattern[bytes]]:
    found: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for name, pattern in PHRASES.items():
        for phrase in _ALTERNATIVE.findall(pattern):
            found[phrase[:_STEM]][name].append(phrase)
    return {
        int.from_bytes(stem.encode(), "little"): re.compile(
            f"(?:{_named({name: '|'.join(phrases) for name, phrases in by_name.items()})}){_WORD_END}".encode()
        )
        for stem, by_name in found.items()
    }


_PHRASES = _phrases_by_stem()
_STEM_SLOTS = 65521
_MAY_BE_STEM = np.zeros(_STEM_SLOTS, np.bool_)
_MAY_BE_STEM[[stem % _STEM_SLOTS for stem in _PHRASES]] = True
_OPENING = re.compile(rf"\n[ \t]*+(?:{_named(OPENINGS)})".encode())
_MARKS = [(name, re.compile(pattern.encode())) for name, patterns in MARKS.items() for pattern in patterns]
_OTHER_MARKS = [mark for mark in _MARKS if not mark[1].pattern.startswith(rb"##\[")]


def find_signals(data: bytes) -> dict[str, Flags]:
    """For each signal, the lines of `data` that have it. The last line must end with LF like the rest."""
    signals = dict(zip(_SIGNAL_NAMES, np.zeros((len(_SIGNAL_NAMES), count_lines(data)), np.bool_), strict=True))
    first = 0
    for start, stop in blocks(data, _BLOCK):
        block = b"\n" + data[start:stop]
        line_feeds = np.flatnonzero(np.frombuffer(block, np.uint8) == ord("\n"))
        for name, offsets in _scan(block).items():
            signals[name][first + np.searchsorted(line_feeds, offsets, "right") - 1] = True
        first += len(line_feeds) - 1
    return signals


def _scan(block: bytes) -> dict[str, list[int]]:
    offsets: dict[str, list[int]] = defaultdict(list)
    for name, offset in _find_phrases(block):
        offsets[name].append(offset)
        if name in _SHOUTED and block[offset : offset + _STEM].isupper():
            offsets["shout"].append(offset)
    for opening in _OPENING.finditer(block):
        offsets[opening.lastgroup or ""].append(opening.start())
    for name, pattern in _MARKS if b"##[" in block else _OTHER_MARKS:
        offsets[name] += [mark.start() for mark in pattern.finditer(block)]
    return offsets


def _find_phrases(block: bytes) -> Iterator[tuple[str, int]]:
    """One numpy pass looks up how each word begins, so that patterns run only where they can match."""
    lowered = block.lower() + bytes(_STEM)
    in_name = np.frombuffer(block.translate(_IN_NAME), np.bool_)
    starts = np.flatnonzero(in_name[1:] > in_name[:-1]) + 1
    stems: NDArray[np.uint32] = np.ndarray(len(block), "<u4", lowered, strides=(1,))[starts]
    likely = _MAY_BE_STEM[stems % _STEM_SLOTS]
    for offset, stem in zip(starts[likely].tolist(), stems[likely].tolist(), strict=True):
        if (pattern := _PHRASES.get(stem)) and (phrase := pattern.match(lowered, offset)):
            yield phrase.lastgroup or "", offset
