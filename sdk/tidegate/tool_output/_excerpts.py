"""Cuts a result of a history to an excerpt. The result is often a cut already, and all that is at hand is its text.

The counts and line numbers of that first cut are the original's, and those of a second would not be. So an excerpt has
neither, and only marks its gaps.
"""

import re
from collections.abc import Callable, Sequence

from tidegate.tool_output._budget import utf8_size
from tidegate.tool_output._focus import Focus
from tidegate.tool_output._originals import HANDLE_CHARS
from tidegate.tool_output._output import BRIEF_GAP
from tidegate.tool_output._process import READ_TOOL, shorten
from tidegate.tool_output._rule import Rule

_MOST_TRIES = 4
_NOTICE_CHARS = 2000
_SEAM_CHARS = 24

# What cuts and pages write, as it stands in text and in a string of JSON. A test holds these to every kind and mode.
_HANDLE = rf'{READ_TOOL} (?:with handle \\?"|handle=)?([0-9a-f]{{{HANDLE_CHARS}}})'
_CLOSING_HANDLE = re.compile(rf'{_HANDLE}[^\[\]{{}}\n]{{0,60}}(?:\]\s*(?:-->)?|\]?"[\]}}](?s:.{{0,200}}))\Z')
_CLAIMS_GAPS = re.compile(r"showing parts of \d+ lines?, \d+ bytes\.[^\]]*\]\s*\Z")
_NOTICE = re.compile(rf"\n?\[(?:Cut by tidegate|(?:\w[^\[\]\n]{{0,60}})?{_HANDLE})[^\[\]\n]{{0,400}}\]")
_NOTE = re.compile(r"""^(?:\[|<!-- ?\[|\{"_tidegate":")tidegate's .*\n?""", re.M)
_NOTE_IN_JSON = re.compile(r"\[tidegate's (?:[^\"\\\n\[]|\\[^n]|\[(?!tidegate))*\] ?")
_WAS_NOTICE = "\ufdd0"  # Unicode keeps this code point for a program's own use.
_EMPTIED = re.compile(rf',"{_WAS_NOTICE}"|\n\{{"_tidegate":"{_WAS_NOTICE}"\}}|\n<!-- ?{_WAS_NOTICE} ?-->|{_WAS_NOTICE}')
_FOOTER = re.compile(r"\n\[[^\[\]\n]{1,100}; (?:next \w+=[^\[\]\n]{1,40}|end)\]\Z")
_NUMBERED_GAP = re.compile(r"\[(?:\w+ )?(?:(?:lines?|characters|part of line) [\d-]+|\d+ (?:line|byte)s?) omitted\]")
_NUMBERED_RECORD = re.compile(r'(?<=\{"_tidegate":")lines? [\d-]+ omitted')
_JSON_COUNT = re.compile(r'(?:(?<="…)|(?<=…":")|(?<=…\\":\\")|(?<=…\[))\d+ (item|key|char)s?(?= omitted)')
_LINE_BREAK = re.compile(r"(\n|\\n)")
_GAP_LINE = re.compile(r"(\n|\\n)(?:\[…\]\1)+")
_REPEATED_GAP = re.compile(r'(\[…\]|\{"_tidegate":"…"\}|<!-- ?\[…\] ?-->)(?:(?:\n|\\n| )\1)+')
_FIRST_GAP, _LAST_GAP = f"{BRIEF_GAP}\n", f"\n{BRIEF_GAP}"

_Seam = tuple[str, str]


def handle_in(text: str) -> str | None:
    """The handle of the original, if `text` is the cut of one.

    Of several cuts in a row none is the whole, so they get a handle of their own. A tool's own text that ends with a
    whole cut, gap marks and all, cannot be told from that cut.
    """
    closing = _CLOSING_HANDLE.search(ending := text[-_NOTICE_CHARS:])
    if closing is None or len(set(re.findall(_HANDLE, text))) > 1:
        return None
    only_quotes = _CLAIMS_GAPS.search(ending) and " omitted" not in text and "…" not in text
    return None if only_quotes else closing[1]


def without_notices(text: str) -> str:
    """`text` without the notice, the counts and the outline of a cut, and with gaps that have no line numbers."""
    if not _NOTICE.search(text):
        return _FOOTER.sub("", text)
    bare = _NOTE_IN_JSON.sub("", _NOTICE.sub(_WAS_NOTICE, _NOTE.sub("", text)))
    bare = _NUMBERED_GAP.sub(BRIEF_GAP, _NUMBERED_RECORD.sub("…", _EMPTIED.sub("", bare)))
    notice = text[text.rfind("\n") :]
    return _FIRST_GAP * ("showing the end" in notice) + bare + _LAST_GAP * ("showing the start" in notice)


def excerpt_of_result(
    text: str, max_bytes: int, notice: str, *, keep: Sequence[str], focus: Focus, redact: Callable[[str], str] | None
) -> str | None:
    """A `salient` cut of `text` that holds `notice`, or None if there is no room for both."""
    has_start, has_end = not text.startswith(_FIRST_GAP), not text.rstrip("\n").endswith(_LAST_GAP)
    inner = text.removeprefix(_FIRST_GAP)
    closed, seams = _without_gaps(inner if has_end else inner.rstrip("\n").removesuffix(_LAST_GAP))
    room = max_bytes
    for _ in range(_MOST_TRIES):
        rule = Rule(max_bytes=max(room, 1), truncation="salient", truncation_message=notice, keep=keep)
        cut = shorten(closed, rule, focus=focus, redact=redact, brief=True)
        body, line_break, last = _JSON_COUNT.sub(r"\1s", cut.text).rpartition("\n")
        ends_marked = ("" if has_start else _FIRST_GAP) + body + ("" if has_end or not body else _LAST_GAP)
        shown = _with_gaps(ends_marked + line_break + last, seams)
        if not cut.cut:  # It fits without its white space or colours, and so has no notice.
            room = utf8_size(cut.text) - 1
        elif (excess := utf8_size(shown) - max_bytes) > 0:
            # Among short lines the marks can outweigh the text, and taking off twice the excess would leave no room.
            size = utf8_size(cut.text)
            room = max(size - 2 * excess, size * max_bytes // utf8_size(shown) // 2)
        else:
            return shown if notice in shown else None
    return None


def _without_gaps(text: str) -> tuple[str, set[_Seam]]:
    """`text` without the marks between its lines, and the ends of the lines that now meet.

    A cut keeps each line under its own heading, so it can be read again as its kind once nothing interrupts it.
    """
    pieces = _GAP_LINE.split(text)
    return "".join(pieces), set(map(_seam, pieces[::2], pieces[2::2]))


def _with_gaps(text: str, seams: set[_Seam]) -> str:
    """`text` with a mark at each seam. A run of equal lines gets one, since any two of them look like the seam."""
    pieces = _LINE_BREAK.split(text) if seams else [text]
    for place in range(1, len(pieces), 2):
        above, below = pieces[place - 1], pieces[place + 1]
        within_run = place > 1 and pieces[place - 3] == above == below
        if not within_run and _seam(above, below) in seams:
            pieces[place] += BRIEF_GAP + pieces[place]
    return _REPEATED_GAP.sub(r"\1", "".join(pieces))


def _seam(above: str, below: str) -> _Seam:
    """Only the near ends count, since the rest of a line may be cut away."""
    last = _LINE_BREAK.split(above[-2 * _SEAM_CHARS :])[-1]
    first = _LINE_BREAK.split(below[: 2 * _SEAM_CHARS])[0]
    return last[-_SEAM_CHARS:].strip(), first[:_SEAM_CHARS].strip()
