"""Tables for a terminal. Every piece is a `Text`, which rich never reads as markup or emoji codes."""

import io
import sys
from collections.abc import Iterator, Sequence
from itertools import groupby

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from tidegate.cli._views.page import Cell, Page, Table
from tidegate.cli._views.wording import NOTHING

_Rows = Sequence[Sequence[Cell]]

_STYLES = {"": "", "good": "green", "bad": "red", "warn": "yellow", "muted": "dim"}
# A log or a file has no width, and a folded identifier could not be searched for.
_UNFOLDED = 10_000
_WIDEST_LOGGED_TABLE = 120
_GUTTER = 3


def render(page: Page, *, every_row: bool, on_screen: bool) -> str:
    """The page as text, coloured and fitted to the window if it is `on_screen` and standard output is a terminal."""
    console = Console(file=sys.stdout) if on_screen else Console(file=io.StringIO(), force_terminal=False)
    room = console.width if console.is_terminal else _WIDEST_LOGGED_TABLE
    if not console.is_terminal:
        console.width = _UNFOLDED
    headline = Text(page.headline, style=f"bold {_STYLES[page.tone]}")
    parts: list[Text | Grid] = [headline, *map(_text, page.notes), Text(), _facts(page)]
    tables = [table for table in page.tables if table.rows]
    for table in tables:
        most_rows = None if every_row else table.most_rows
        title = Text.assemble((table.title, f"bold {_STYLES[table.tone]}"), table.count and f": {table.count}")
        rows = table.rows[:most_rows]
        parts += [Text(), title, _grid(table, rows) if _width(table, rows) <= room else _outline(table, rows, room)]
        if most_rows and len(table.rows) > most_rows:
            parts.append(Text(f"and {len(table.rows) - most_rows:,} more; --all lists them", style="dim"))
    if page.cleared is not None and tables:
        parts += [Text(), headline]  # The end is what stays on the screen.
    with console.capture() as captured:
        for part in parts:
            console.print(part)
    return "".join(f"{line.rstrip(' ')}\n" for line in captured.get().splitlines())


def _text(cell: Cell) -> Text:
    return Text(cell.text, style=_STYLES[cell.tone])


def _facts(page: Page) -> Grid:
    grid = Grid.grid(padding=(0, 2))
    grid.add_column(style="dim", no_wrap=True)
    grid.add_column(overflow="fold")
    for label, cells in page.facts:
        grid.add_row(Text(label), Text(" ").join(map(_text, cells)))
    for tile in page.tiles:
        note = Text(f"({tile.note.text})", style=_STYLES[tile.note.tone or "muted"])
        grid.add_row(Text(tile.label), Text.assemble(tile.value, " ", note))
    return grid


def _width(table: Table, rows: _Rows) -> int:
    columns = zip(map(Cell, [*table.labels, *table.figures]), *rows, strict=True)
    return sum(max(cell_len(cell.text) for cell in column) + _GUTTER for column in columns) - _GUTTER


def _outline(table: Table, rows: _Rows, room: int) -> Text:
    """Rows under their first cell, for a window in which columns would break every identifier in half."""
    lines = []
    for heading, group in groupby(rows, key=lambda row: row[0].text):
        lines.append(Text(heading, style="bold"))
        for row in group:
            first, *rest = _pieces(table, row)
            lines.append(Text.assemble("  ", first))
            for piece in rest:
                if lines[-1].cell_len + 2 + piece.cell_len > room:
                    lines.append(Text("    "))
                lines[-1] += Text.assemble("  ", piece)
    return Text("\n").join(lines)


def _pieces(table: Table, row: Sequence[Cell]) -> Iterator[Text]:
    """What a row says after its first cell. There is always something."""
    if table.count:
        _, evaluator, *outcomes, detail = row
        yield from [_text(evaluator), Text(" -> ").join(map(_text, outcomes))]
        if detail is not NOTHING:
            yield Text(detail.text, style="dim")
        return
    labelled = list(zip([*table.labels, *table.figures], row, strict=True))[1:]
    for label, cell in [each for each in labelled if each[1] is not NOTHING] or labelled:
        yield Text.assemble((label, "dim"), " ", _text(cell))


def _grid(table: Table, rows: _Rows) -> Grid:
    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, header_style="dim", border_style="dim")
    for label in table.labels:
        grid.add_column(Text(label))
    for label in table.figures:
        grid.add_column(Text(label), justify="right")
    for row in rows:
        grid.add_row(*map(_text, row))
    return grid
