"""GitHub-flavoured Markdown, for a pull request comment or a job summary."""

import re
from collections.abc import Iterable, Iterator

from tidegate.cli._views.page import Cell, Page, Table

_BREAKS_A_CODE_SPAN = re.compile(r"[`|\\<&\[]|^ | $")
_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")


def render(page: Page, *, every_row: bool) -> str:
    """The page as Markdown."""
    lines = [f"## {page.title}", "", f"**{page.headline}**", ""]
    for note in page.notes:
        lines += [note.text, ""]
    lines += [f"- {label}: {' '.join(map(_text, cells))}" for label, cells in page.facts]
    lines += [f"- {tile.label}: **{tile.value}** ({tile.note.text})" for tile in page.tiles]
    for table in page.tables:
        if table.rows:
            lines += _table(table, None if every_row else table.most_rows)
    return "\n".join(lines) + "\n"


def _table(table: Table, most_rows: int | None) -> Iterator[str]:
    yield from ["", f"### {table.title}" + (table.count and f": {table.count}"), ""]
    yield _row([*table.labels, *table.figures])
    yield _row(["---"] * len(table.labels) + ["--:"] * len(table.figures))
    yield from (_row(map(_text, row)) for row in table.rows[:most_rows])
    if most_rows and len(table.rows) > most_rows:
        yield from ["", f"And {len(table.rows) - most_rows:,} more; `--all` lists them."]


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _text(cell: Cell) -> str:
    """An identifier is always code, where even a bare URL or an @name stays text."""
    if not cell.identifier:
        return cell.text
    if not _BREAKS_A_CODE_SPAN.search(cell.text):
        return f"`{cell.text}`"
    # Renderers disagree about backslashes and pipes in a table's code spans, but not about character references.
    return f"<code>{_PUNCTUATION.sub(lambda mark: f'&#{ord(mark[0])};', cell.text)}</code>"
