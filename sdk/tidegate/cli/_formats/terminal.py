"""Tables for a terminal. Every piece is a `Text`, which rich never reads as markup or emoji codes."""

import io
import sys

from rich import box
from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from tidegate.cli._views.page import Cell, Page, Table

_STYLES = {"": "", "good": "green", "bad": "red", "warn": "yellow", "muted": "dim"}
# A log or a file has no width, and a folded identifier could not be searched for.
_UNFOLDED = 10_000


def render(page: Page, *, every_row: bool, on_screen: bool) -> str:
    """The page as text, coloured and fitted to the window if it is `on_screen` and standard output is a terminal."""
    console = Console(file=sys.stdout) if on_screen else Console(file=io.StringIO(), force_terminal=False)
    if not console.is_terminal:
        console.width = _UNFOLDED
    headline = Text(page.headline, style=f"bold {_STYLES[page.tone]}")
    parts: list[Text | Grid] = [headline, *map(_text, page.notes), Text(), _facts(page)]
    tables = [table for table in page.tables if table.rows]
    for table in tables:
        most_rows = None if every_row else table.most_rows
        title = Text.assemble((table.title, f"bold {_STYLES[table.tone]}"), table.count and f": {table.count}")
        parts += [Text(), title, _grid(table, most_rows)]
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


def _grid(table: Table, most_rows: int | None) -> Grid:
    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, header_style="dim", border_style="dim")
    for label in table.labels:
        grid.add_column(Text(label), overflow="fold")
    for label in table.figures:
        grid.add_column(Text(label), overflow="fold", justify="right")
    for row in table.rows[:most_rows]:
        grid.add_row(*map(_text, row))
    return grid
