"""Documents: prose, source code, markup and tables. They are read from the top, so a cut keeps mostly the start."""

import csv
import re
from collections import Counter
from typing import Self

from tidegate._vocabulary import CLOSING_LINE, FAILURE_LINE, LOG_LINE
from tidegate.tool_output._kinds.output import Kind, Output, has_ci_timestamps
from tidegate.tool_output._select import keep_both

_HEAD_SHARE = 0.85
_WINDOWS = 8
_WINDOW_BYTES = 2048
_LINE_BYTES = 400
_LAST_LINES = 8
_TITLE_LINES = 3
_HEADINGS_WITHIN_BYTES = 1 << 16

_CLOSING_LINE = re.compile(CLOSING_LINE)
_LOG_LINE = re.compile(LOG_LINE)
_FAILURE_LINE = re.compile(FAILURE_LINE)
_SCRIPT_EXIT = re.compile(rb"(?:^\s*+|[;&|{] ?)exit \d{1,3}\W{0,2}$")
_HEADING = re.compile(rb"\n\n(?:#{1,4} \w[^\n]{0,80}+\n\n|(\w[^\n]{2,80}+)\n([-=~^]{3,81}+)\n)")
_NUMBER = re.compile(r" ?[-+]?\d[\d.,eE+-]{0,40}")
_PERIOD = re.compile(r"\d{4}(?:[-/ ]?Q\d|(?:-\d\d){0,2})")
_CODE = re.compile(
    rb"\s*+(?:(?:def|class|import|from|return|raise|throw|if|elif|else|for|while|try|except|catch|finally|with|assert"
    rb"|async|await|func|fn|pub|impl|use|let|var|const|function|export|public|private|static|package|end|fi|done|echo"
    rb"|do|case|local|require|module|SELECT|FROM|WHERE|CREATE|INSERT)\b"
    rb"|//|/\*|\*\*?(?: |$)|\*\*\w|\[!\[|\.\. |=[a-z]|#{1,6} |#[!a-z]"
    rb"|@[\w@]|\"\"\"|```|</?[a-zA-Z!?]|[\w.\[\]]{1,60} [-+:|]?= |- \w"
    rb"|[a-z_][\w-]{0,40}:(?:$| \S{1,200}$)|[A-Z][a-z]{1,20}-[A-Z][\w-]{1,20}: )"
)
_CODE_ENDINGS = (b";", b"{", b"}", b",", b"(", b"):", b"[", b"*/")
_LINE_PREFIX = re.compile(rb" {0,8}\d{1,7}(?:\t|: ?)|[-+](?=\s|$)")
_MARKUP = re.compile(rb"\s{0,200}<(?:!(?i:doctype)|\?xml|(?i:html))|diff --git |commit [0-9a-f]{40}")
_WORD = re.compile(r"[^\W\d_]{1,30}[,.;:!?’'\")]{0,2}(?:\s|$)|[\u0e00-\u0e7f\u3000-\u9fff\uac00-\ud7af\uff00-\uffef]")
_DIGITS = b"0123456789"


class Document(Kind):
    @classmethod
    def recognise(cls, output: Output) -> Self | None:
        from_a_run = b"\x1b[" in output.data or has_ci_timestamps(output.data)
        return cls(output) if _is_document(output.cleaned, from_a_run=from_a_run) else None

    def keep(self, room: int) -> bytes:
        return keep_both(self.output.cleaned, room, self.output.rule.max_lines, head_share=_HEAD_SHARE)


def _is_document(data: bytes, *, from_a_run: bool) -> bool:
    """Whether `data` reads as prose, source code, markup or a table, judging by its end and by samples.

    `from_a_run` says that it came with colour codes or CI timestamps, which prose and code seldom do.
    """
    if _MARKUP.match(data):
        return True
    lines = _sample(data)
    if _is_table(data, lines):
        return not _has_unquoted_failure(data)
    if from_a_run or _closes_a_run(data) or 12 * sum(bool(_LOG_LINE.match(line)) for line in lines) > len(lines):
        return False
    # Under headings, much of a document can be tables, commands and their output.
    if _readable_share(lines) < 0.4 and not _has_headings(data):
        return False
    # Samples can miss a log's one failure. Markdown, though, quotes failures in its code blocks.
    return not _has_unquoted_failure(data)


def _sample(data: bytes) -> list[bytes]:
    lines: list[bytes] = []
    for start in range(0, len(data), max(len(data) // _WINDOWS, _WINDOW_BYTES)):
        window = data[start : start + _WINDOW_BYTES].split(b"\n")
        lines += window[bool(start) : -1] or window
    return [line.rstrip() for line in lines if line.strip()]


def _closes_a_run(data: bytes) -> bool:
    last = [line[:_LINE_BYTES] for line in data[-_WINDOW_BYTES:].split(b"\n") if line.strip()][-_LAST_LINES:]
    return any(_CLOSING_LINE.match(line) and not (_SCRIPT_EXIT.search(line) or _CODE.match(line)) for line in last)


def _has_headings(data: bytes) -> bool:
    """Several titles, marked as in Markdown or underlined to their own length."""
    headings = _HEADING.findall(data, 0, _HEADINGS_WITHIN_BYTES)
    return sum(len(title) == len(underline) for title, underline in headings) >= 3


def _has_unquoted_failure(data: bytes) -> bool:
    fences = counted = 0
    for failure in _FAILURE_LINE.finditer(data):
        fences += data.count(b"\n```", counted, failure.start())
        counted = failure.start()
        if (fences + data.startswith(b"```")) % 2 == 0:
            return True
    return False


def _is_table(data: bytes, lines: list[bytes]) -> bool:
    """As many cells in most rows as in the first, which may stand under a title."""
    top = data[:_WINDOW_BYTES].split(b"\n")[: _TITLE_LINES + 1]
    for delimiter in "\t,;|":
        if 2 * sum(ord(delimiter) in line for line in lines) <= len(lines):
            continue
        first = next((line for line in top if ord(delimiter) in line), b"")
        cells = _cells(first, delimiter)
        if len(cells) > 1 and not first.endswith(b";"):
            rows = [row for line in lines if len(row := _cells(line, delimiter)) == len(cells)]
            if len(rows) >= 0.8 * len(lines) and (_is_header(cells, rows) or all(map(_NUMBER.fullmatch, cells))):
                return True
    return False


def _is_header(cells: list[str], rows: list[list[str]]) -> bool:
    """Names, the first of which does not come again as it would in `web-1 | started` or `Epoch 1, loss 0.3`."""
    if not _is_name(cells[0]) or not all(_is_name(cell) or _PERIOD.fullmatch(cell) for cell in cells):
        return False
    if name := cells[0].strip("0123456789 "):
        return sum(row[0].strip("0123456789 ") == name for row in rows) <= 1
    # An index column may have no name, but a tab that opens every line is only indentation.
    return any(row[0] for row in rows)


def _is_name(cell: str) -> bool:
    return len(cell) <= 60 and not cell.strip()[:1].isdigit()


def _cells(line: bytes, delimiter: str) -> list[str]:
    text = line.decode(errors="ignore").replace("\r", "").removeprefix("|")
    return next(csv.reader([text], delimiter=delimiter), [])


def _readable_share(lines: list[bytes]) -> float:
    """The share of lines that are code, or are sentences which differ from their neighbours in more than numbers."""
    lines = [line[prefix.end() :] if (prefix := _LINE_PREFIX.match(line)) else line for line in lines]
    lines = [line for line in lines if line] or [b""]
    openings = Counter(line.split()[0].translate(None, _DIGITS) for line in lines if line.strip())
    readable = 0
    for line in lines:
        if (len(line) <= _LINE_BYTES and line.endswith(_CODE_ENDINGS)) or _CODE.match(line):
            readable += 1
        elif _is_sentence(line[:_LINE_BYTES]):
            readable += len(line) > 160 or openings[line.split()[0].translate(None, _DIGITS)] <= 1 + len(lines) // 5
    return readable / len(lines)


def _is_sentence(line: bytes) -> bool:
    text = line.decode(errors="ignore").strip()
    words = _WORD.findall(text)
    return len(words) >= 5 and sum(map(len, words)) >= 0.75 * len(text)
