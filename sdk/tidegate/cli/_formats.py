"""Writes a `Page` for a terminal, a pull request, a CI system or a browser."""

import io
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from jinja2 import Environment, PackageLoader, StrictUndefined
from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from tidegate.cli._page import NOTHING, Cell, Excerpt, Page, Result, Table, Tile

_Rows = Sequence[Sequence[Cell]]

_STYLES = {"": "", "good": "green", "bad": "red", "warn": "yellow", "muted": "dim"}
_UNFOLDED = 10_000  # the width of a log or a file, where a folded identifier could not be searched for
_WIDEST_LOGGED_TABLE = 120
_GUTTER = 3
_SPEAKER = 14  # the width of the column that says who spoke in a transcript
_CONTENT_WARNING = "This output holds content from transcripts. Take care where it is kept or shared."
_BREAKS_A_CODE_SPAN = re.compile(r"[`|\\<&\[]|^ | $")
_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")
# GitHub Actions obeys a line that starts with ::. It, Azure Pipelines and TeamCity obey ##NAME[ anywhere in a line.
_CI_COMMAND = re.compile(r"^[^\S\n]*:(?=:)|#(?=#\w*\[)", re.MULTILINE)
_CHARACTER_REFERENCE = "&#{};"


def to_terminal(page: Page, *, every_row: bool, on_screen: bool) -> str:
    """The page as text, coloured and fitted to the window if it is `on_screen` and standard output is a terminal."""
    console, room = _console(on_screen=on_screen)
    headline = Text(page.headline, style=f"bold {_STYLES[page.tone]}")
    parts: list[Text | Grid] = [headline, *map(_styled, page.notes)]
    if page.holds_content:
        parts.append(Text(_CONTENT_WARNING, style=_STYLES["warn"]))
    parts += [Text(), _facts(page)]
    tables = [table for table in page.tables if table.rows]
    for table in tables:
        most_rows = None if every_row else table.most_rows
        title = Text.assemble((table.title, f"bold {_STYLES[table.tone]}"), table.count and f": {table.count}")
        rows = table.rows[:most_rows]
        parts += [Text(), title, _fitted(table, rows, console, room)]
        if most_rows and len(table.rows) > most_rows:
            parts.append(Text(f"and {len(table.rows) - most_rows:,} more; --all lists them", style="dim"))
        parts += map(_styled, table.notes)
    if page.cleared is not None and tables:
        parts += [Text(), headline]  # The end is what stays on the screen.
    return _printed(console, parts)


def table_to_terminal(table: Table) -> str:
    """Every row of one table, without its title, for standard output."""
    console, room = _console(on_screen=True)
    return _printed(console, [_fitted(table, table.rows, console, room)])


def without_ci_commands(text: str, *, escape: str = "\\x{:02x}") -> str:
    """`text` with the first character of whatever a CI runner would take for a command spelled as an escape."""
    return _CI_COMMAND.sub(lambda start: start[0][:-1] + escape.format(ord(start[0][-1])), text)


def _console(*, on_screen: bool) -> tuple[Console, int]:
    """A console, and the width that a table may take on it."""
    console = Console(file=sys.stdout) if on_screen else Console(file=io.StringIO(), force_terminal=False)
    room = console.width if console.is_terminal else _WIDEST_LOGGED_TABLE
    if not console.is_terminal:
        console.width = _UNFOLDED
    return console, room


def _fitted(table: Table, rows: _Rows, console: Console, room: int) -> Text | Grid:
    fits = _width(table, rows) <= room and not table.excerpts
    return _grid(table, rows) if fits else _outline(table, rows, console, room)


def _printed(console: Console, parts: Iterable[Text | Grid]) -> str:
    # Every piece is a `Text`, which rich never reads as markup or emoji codes.
    with console.capture() as captured:
        for part in parts:
            console.print(part)
    return without_ci_commands("".join(f"{line.rstrip(' ')}\n" for line in captured.get().splitlines()))


def _styled(cell: Cell) -> Text:
    return Text(cell.text, style=_STYLES[cell.tone])


def _facts(page: Page) -> Grid:
    grid = Grid.grid(padding=(0, 2))
    grid.add_column(style="dim", no_wrap=True)
    grid.add_column(overflow="fold")
    for label, cells in page.facts:
        grid.add_row(Text(label), Text(" ").join(map(_styled, cells)))
    for tile in page.tiles:
        note = Text(f"({tile.note.text})", style=_STYLES[tile.note.tone or "muted"])
        grid.add_row(Text(tile.label), Text.assemble(tile.value, " ", note))
        if tile.detail:
            grid.add_row(Text(), Text(tile.detail, style="dim"))
    return grid


def _width(table: Table, rows: _Rows) -> int:
    columns = zip(map(Cell, [*table.labels, *table.figures]), *rows, strict=True)
    return sum(max(cell_len(cell.text) for cell in column) + _GUTTER for column in columns) - _GUTTER


def _outline(table: Table, rows: _Rows, console: Console, room: int) -> Text:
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
        for excerpt in table.excerpts.get(heading, ()):
            lines += _excerpt(excerpt, console)
    return Text("\n").join(lines)


def _excerpt(excerpt: Excerpt, console: Console) -> Iterator[Text]:
    """Every line of content is behind a margin, so that none can pass for one of ours."""
    yield Text.assemble("  ", _styled(excerpt.title))
    for passage in excerpt.passages:
        label = Text(passage.label.text.rjust(_SPEAKER), style=_STYLES[passage.label.tone] or "cyan")
        for line in passage.lines:
            for piece in _styled(line).wrap(console, max(console.width - _SPEAKER - _GUTTER, 20), overflow="fold"):
                yield Text.assemble(label, (" | ", "dim"), piece)
                label = Text(" " * _SPEAKER)


def _pieces(table: Table, row: Sequence[Cell]) -> Iterator[Text]:
    """The parts of an outlined row after its first cell. There is at least one."""
    if table.count:
        _, evaluator, *outcomes, detail = row
        yield from [_styled(evaluator), Text(" -> ").join(map(_styled, outcomes))]
        if detail is not NOTHING:
            yield Text(detail.text, style="dim")
        return
    labelled = list(zip([*table.labels, *table.figures], row, strict=True))[1:]
    for label, cell in [each for each in labelled if each[1] is not NOTHING] or labelled:
        yield Text.assemble((label, "dim"), " ", _styled(cell))


def _grid(table: Table, rows: _Rows) -> Grid:
    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, header_style="dim", border_style="dim")
    for label in table.labels:
        grid.add_column(Text(label))
    for label in table.figures:
        grid.add_column(Text(label), justify="right")
    for row in rows:
        grid.add_row(*map(_styled, row))
    return grid


def to_markdown(page: Page, *, every_row: bool) -> str:
    """The page as GitHub-flavoured Markdown, for a pull request comment or a job summary."""
    lines = [f"## {page.title}", "", f"**{page.headline}**", ""]
    for note in page.notes:
        lines += [note.text, ""]
    lines += [f"- {label}: {' '.join(map(_markdown_text, cells))}" for label, cells in page.facts]
    lines += [_markdown_text(Cell(f"- {tile.label}: **{tile.value}** {_tile_notes(tile)}")) for tile in page.tiles]
    for table in page.tables:
        if table.rows:
            lines += _markdown_table(table, None if every_row else table.most_rows)
    return "\n".join(lines) + "\n"


def _tile_notes(tile: Tile) -> str:
    return f"({tile.note.text})" + (tile.detail and f", {tile.detail}")


def _markdown_table(table: Table, most_rows: int | None) -> Iterator[str]:
    yield from ["", f"### {table.title}" + (table.count and f": {table.count}"), ""]
    yield _markdown_row([*table.labels, *table.figures])
    yield _markdown_row(["---"] * len(table.labels) + ["--:"] * len(table.figures))
    yield from (_markdown_row(map(_markdown_text, row)) for row in table.rows[:most_rows])
    if most_rows and len(table.rows) > most_rows:
        yield from ["", f"And {len(table.rows) - most_rows:,} more; `--all` lists them."]
    for note in table.notes:
        yield from ["", note.text]


def _markdown_row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _markdown_text(cell: Cell) -> str:
    """Identifiers are written as code, so that even a bare URL or an @name stays text."""
    if not cell.identifier:
        return cell.text.replace("$", "\\$")  # GitHub reads what lies between two of them as a formula.
    if not _BREAKS_A_CODE_SPAN.search(cell.text):
        return f"`{cell.text}`"
    # Renderers disagree about backslashes and pipes in a table's code spans, but not about character references.
    return f"<code>{_PUNCTUATION.sub(lambda mark: f'&#{ord(mark[0])};', cell.text)}</code>"


def to_junit(page: Page) -> str:
    """JUnit XML: a suite for each evaluator, a test for each scenario, and one more test for the gate."""
    results = list(page.results)
    if page.cleared is not None:
        # Without it a run with no samples, which clears no gate, would show as green.
        results.append(Result("tidegate", "gate", "passed" if page.cleared else "failure", page.headline))
    suites = defaultdict(list)
    for result in results:
        suites[result.evaluator or "tidegate"].append(result)
    root = Element("testsuites", _junit_totals(page.title, results))
    del root.attrib["skipped"]  # Jenkins' schema allows it only on a suite.
    for name, members in sorted(suites.items()):
        suite = SubElement(root, "testsuite", _junit_totals(name, members))
        for result in members:
            test = SubElement(suite, "testcase", classname=name, name=result.scenario)
            if result.outcome != "passed":
                SubElement(test, result.outcome, message=result.message).text = result.message
    if len(root):
        holder = next((suite for suite in root if suite.get("name") == "tidegate"), root[0])
        SubElement(holder, "system-out").text = "\n".join(_summary(page))
    indent(root)
    document = f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'
    return without_ci_commands(document, escape=_CHARACTER_REFERENCE)


def _summary(page: Page) -> Iterator[str]:
    """The page's figures as lines of text."""
    yield from [page.headline, *(note.text for note in page.notes)]
    yield from (f"{tile.label}: {tile.value} {_tile_notes(tile)}" for tile in page.tiles)
    for table in page.tables:
        if table.in_junit and table.rows:
            yield from ["", table.title]
            for row in table.rows:
                cells = zip([*table.labels, *table.figures], row, strict=True)
                yield "; ".join(f"{label}: {cell.text}" for label, cell in cells if cell is not NOTHING)
            yield from (note.text for note in table.notes)


def _junit_totals(name: str, results: Sequence[Result]) -> dict[str, str]:
    counts = Counter(result.outcome for result in results)
    totals = {"failures": counts["failure"], "errors": counts["error"], "skipped": counts["skipped"]}
    return {"name": name, "tests": str(len(results)), **{key: str(count) for key, count in totals.items()}}


def to_html(page: Page) -> str:
    """One HTML page with every row, which loads nothing and runs no script."""
    templates = Environment(
        loader=PackageLoader("tidegate.cli"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters["css_percent"] = "{:.2%}".format
    return without_ci_commands(templates.get_template("page.html").render(page=page), escape=_CHARACTER_REFERENCE)
