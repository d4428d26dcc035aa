"""Finds the tables in a text, and reads their cells: CSV and its like, Markdown, boxes, and aligned columns."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice, pairwise
from typing import NamedTuple

_TRIED_LINES = 12
"""How many lines may stand above the first header, as a title or a harness's preamble does."""
_TRIED_ROWS = 24
_LONGEST_ROW_LINES = 64
_LONGEST_HEADER_CHARS = 8000

_RULE = re.compile(r"(?=.*[-=─━]{2}[-=─━+:| ]|.*[|+]--|\| ?:?-)[-=+|: \t─-╿]+")
_BAR = re.compile(r"(?<!\\)[|│┃]")
# A quote opens a cell only at its start, so `5" disk` is plain text.
_ENDS_IN_QUOTES = re.compile(r'(?:(?:"(?:[^"]++|"")*+"|(?!")[^,;\t]*+)[,;\t] *+)*+"(?:[^"]++|"")*+')
_WIDE_GAP = re.compile(r" {2,}")
_ALIGNED_NAME = re.compile(r"\S+(?: \S+)*")
_NUMBER = re.compile(r" ?[-+$€£]?\d[\d.,eE+%-]{0,40}")
_PERIOD = re.compile(r"\d{4}(?:[-/ ]?Q\d|(?:-\d\d){0,2})")
_TOTAL = re.compile(r"(?i)\W*(?:(?:grand |sub)?totals?|sum|summe|gesamt)\W*")
_DIGIT = re.compile(r"\d")
_MISSING = ("null", "none", "nan", "na", "unknown", "total")
_CAPITALS = re.compile(r"[A-Z%#][^a-z]*")

Split = Callable[[str], list[str]]


class Table(NamedTuple):
    """A table among the lines of a text. A row is one line, or in CSV several."""

    top: int
    header_lines: int
    """With the rules above and below. 0 if there is no header."""
    names: list[str]
    rows: list[int]
    """The first line of each."""
    continued: list[int]
    """The other lines of rows."""
    cells: list[str]
    """Row after row."""
    stop: int

    def records(self) -> list[dict[str, str]]:
        """A column whose name is empty or taken gets its number."""
        names = [name.strip() for name in self.names]
        names = [
            name if name and name not in names[:place] else f"column {place + 1}" for place, name in enumerate(names)
        ]
        return [
            dict(zip(names, self.cells[start : start + len(names)], strict=True))
            for start in range(0, len(self.cells), len(names))
        ]


def find_tables(lines: Sequence[str], *, ruled_only: bool = False) -> list[Table]:
    """The tables in `lines`. Only the first few lines of the text, and those after a table, can open an unruled one."""
    tables: list[Table] = []
    top, patience = 0, 0 if ruled_only else _TRIED_LINES
    while top < len(lines) - 1:
        table = None
        if (patience > 0 and lines[top].strip()) or ("|" in lines[top] and _is_rule(lines[top + 1])):
            table = next(filter(None, (_read(lines, top, split) for split in _formats(lines, top))), None)
            patience -= 1
        if table:
            tables.append(table)
            patience = 0 if ruled_only else _TRIED_LINES
        top = table.stop if table else top + 1
    return tables


def _formats(lines: Sequence[str], top: int) -> Iterator[Split]:
    """The ways of splitting a row under which the line at `top` heads the lines below it."""
    header = lines[top]
    if len(header) > _LONGEST_HEADER_CHARS or _is_rule(header):
        return
    splits: list[Split] = [_barred] if _BAR.search(header) else []
    splits += [partial(_delimited, delimiter) for delimiter in "\t,;" if delimiter in header]
    if "  " in header.strip():
        splits.append(partial(_aligned, [name.start() for name in _ALIGNED_NAME.finditer(header)]))
    if header.startswith("  "):
        splits.append(partial(_right_aligned, [name.end() for name in re.finditer(r"\S+", header)]))
    if len(header.split()) > 2 and _CAPITALS.fullmatch(header.strip()):
        splits.append(partial(_spaced, len(header.split())))
    yield from (split for split in splits if _heads_rows(lines, top, split))


def _heads_rows(lines: Sequence[str], top: int, split: Split) -> bool:
    rows = (cells for _, _, cells in _rows(lines, top, split) if cells)
    names = next(rows, [])
    # A line of code may end as a row with an empty cell does.
    if len(names) < 2 + lines[top].endswith(";") or lines[top].endswith("{"):
        return False
    if _is_rule(lines[top + 1]):
        return len(next(rows, [])) == len(names)
    has_names = _are_names(names)
    if not has_names and not all(map(_NUMBER.fullmatch, names)):
        return False
    alike: list[list[str]] = []
    misses = 0
    for cells in islice(rows, _TRIED_ROWS):
        if len(cells) == len(names):
            alike.append(cells)
        elif (misses := misses + 1) > 2 + len(alike) // 3:
            return False
    return len(alike) >= max(3, 2 * misses) and (not has_names or _differs(names[0], alike))


def _read(lines: Sequence[str], top: int, split: Split) -> Table | None:
    """The table that opens at `top`. It ends at another header, or where lines cease to be rows."""
    found = _rows(lines, top, split)
    _, stop, names = next(found)
    rows: list[int] = []
    continued: list[int] = []
    cells: list[str] = []
    shared: dict[str, str] = {}
    if all(map(_NUMBER.fullmatch, names)) and not _is_rule(lines[stop]):
        rows, cells, names = [top], names, [f"column {place + 1}" for place in range(len(names))]
    strays = 0
    for first, after, row in found:
        if row and (not any(row) or (_TOTAL.fullmatch(row[0]) and not all(row))):
            continue  # A spreadsheet's spacer or sum is no record.
        is_row = len(row) == len(names) or (not strays and 1 < len(row) < 2 * len(names))
        is_header = (
            bool(rows)
            and is_row
            and (
                row == names
                or _is_ruled_header(lines, after)
                or _opens_another(lines[first], row, cells[-len(names) :], after_break=bool(strays))
            )
        )
        if is_row and not is_header:
            rows.append(first)
            continued += range(first + 1, after)
            cells += (
                map(shared.setdefault, row, row) if len(row) == len(names) else (row + [""] * len(names))[: len(names)]
            )
            stop, strays = after, 0
        elif is_row or (strays := strays + 1) > 3 or lines[first].startswith("#"):
            break
    return Table(top, rows[0] - top, names, rows, continued, cells, stop) if rows else None


def _rows(lines: Sequence[str], first: int, split: Split) -> Iterator[tuple[int, int, list[str]]]:
    """The first line, the line after, and the cells of each row. Rules are passed over."""
    is_csv = getattr(split, "func", None) is _delimited
    while first < len(lines):
        text, after = lines[first], first + 1
        if is_csv and '"' in text and _ENDS_IN_QUOTES.fullmatch(text):
            below = range(after, min(after + _LONGEST_ROW_LINES, len(lines)))
            after = next((line for line in below if lines[line].count('"') % 2), first) + 1
            text = "\n".join(lines[first:after])
        if is_csv or not _is_rule(text):
            yield first, after, split(text) if text.strip() else []
        first = after


def _is_rule(line: str) -> bool:
    return line[:1] in "-=+|: ┌├└┏┡╭╰─" and _RULE.fullmatch(line) is not None and not line.startswith("| - |")


def _is_ruled_header(lines: Sequence[str], below: int) -> bool:
    """Whether a Markdown table's rule follows. Boxes have rules between rows, too."""
    return below < len(lines) and lines[below].startswith(("|-", "| -", "|:", "| :")) and _is_rule(lines[below])


def _opens_another(line: str, row: list[str], previous: list[str], *, after_break: bool) -> bool:
    """Whether a row is a header: names where the row before had numbers, or after a break all capitals."""
    if not after_break and (row[0][:1].isdigit() or any(map(_DIGIT.search, row))):
        return False
    if len(set(row)) < len(row) or not all(cell and _is_name(cell) for cell in row):
        return False
    numbers = [place for place, cell in enumerate(previous) if _NUMBER.match(cell)]
    if after_break:
        return bool(numbers or _CAPITALS.fullmatch(line))
    # With no break, it might be a row whose figures are missing, or a total.
    return (len(numbers) > 1 or numbers == [0]) and all(
        cell.replace(" ", "_").isidentifier() and cell.lower() not in _MISSING for cell in row
    )


def _are_names(cells: list[str]) -> bool:
    """A title above a table, as a spreadsheet saves it, has empty cells after the first."""
    names = sum(bool(cell) and (_is_name(cell) or bool(_PERIOD.fullmatch(cell))) for cell in cells[1:])
    return _is_name(cells[0]) and names >= (len(cells) - 1) * (1 if len(cells) < 4 else 0.4)


def _differs(first_name: str, rows: list[list[str]]) -> bool:
    """Whether a header's first name does not come again, as it would in `web-1 | started` or `Epoch 1, loss 0.3`."""
    if name := first_name.strip("0123456789 "):
        return sum(row[0].strip("0123456789 ") == name for row in rows) <= 1
    # An index column may have no name, but a tab that opens every line is only indentation.
    return any(row[0] for row in rows)


def _is_name(cell: str) -> bool:
    return len(cell) <= 60 and not cell.strip()[:1].isdigit() and not cell.startswith(("{", "'", "(", "<", "/", "./"))


# Splitting a row


def _delimited(delimiter: str, row: str) -> list[str]:
    if '"' not in row and f"{delimiter} " not in row:
        return row.split(delimiter)
    try:
        return next(csv.reader([row], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        return [row]


def _barred(row: str) -> list[str]:
    cells = [cell.strip() for cell in _BAR.split(row.strip())]
    return cells[1:-1] if len(cells) > 2 and not cells[0] and not cells[-1] else cells


def _aligned(offsets: list[int], row: str) -> list[str]:
    """Cells lie between wide gaps. Where one is empty or full to its edge, the header's offsets tell."""
    cells = _WIDE_GAP.split(row.strip())
    if len(cells) == len(offsets):
        return cells
    if len(words := row.split()) == len(offsets) and len(cells) > 1:
        return words
    if len(cells) > 1 and all(row[offset - 1 : offset] in " " for offset in offsets[1:]):
        return [row[start:stop].strip() for start, stop in zip([0, *offsets[1:]], [*offsets[1:], None], strict=True)]
    return [row]


def _right_aligned(ends: list[int], row: str) -> list[str]:
    """A data frame's cells end where their names do, after an index that has no name."""
    if len(row) != ends[-1] or any(row[end - 1] == " " or row[end : end + 1].strip() for end in ends):
        return [row]
    return [row[: ends[0]].split(None, 1)[-1], *(row[start:stop].strip() for start, stop in pairwise(ends))]


def _spaced(count: int, row: str) -> list[str]:
    return row.split(None, count - 1)
