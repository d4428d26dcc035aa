"""Finds the vocabulary's signals in every line of a log."""

import re
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from tidegate.tool_output._salient.series import Flags
from tidegate.tool_output._salient.vocabulary import MARKS, OPENINGS, PHRASES
from tidegate.tool_output._utf8 import blocks

Signals = dict[str, Flags]
"""For each signal's name, which lines have it."""

NAMES = (*PHRASES, *OPENINGS, *MARKS, "shout")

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


def find_signals(data: bytes) -> Signals:
    """The signals of each line of `data`, whose last line ends with LF like the rest."""
    signals = dict(zip(NAMES, np.zeros((len(NAMES), data.count(b"\n")), np.bool_), strict=True))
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
    for name, pattern in _MARKS:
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
