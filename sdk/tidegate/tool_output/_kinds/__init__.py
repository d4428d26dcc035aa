"""The kinds of output that `salient` tells apart. A new kind is a subclass of `Ranked` and an entry in `kinds`.

Most kinds need numpy, so each is imported when it is first tried.
"""

from collections.abc import Iterator
from typing import Any

from tidegate.tool_output._focus import Focus
from tidegate.tool_output._kinds.json import Json
from tidegate.tool_output._output import Kind, Output
from tidegate.tool_output._rule import Rule

__all__ = ["json_in", "kinds", "nearest_passages", "table_records"]


def kinds(rule: Rule) -> Iterator[type[Kind]]:
    """The first that recognises a text cuts it. The last takes anything."""
    if rule.truncation == "salient":
        yield Json
    from tidegate.tool_output._kinds import code, diff, hits, json_lines, ranked, rows, text, tree, xml
    from tidegate.tool_output._kinds.html.kind import Html
    from tidegate.tool_output._kinds.log.kind import Log

    if rule.truncation != "salient":
        yield ranked.MarkedEnds
    yield from (json_lines.JsonLines, Html, diff.Diff, xml.Xml, rows.Rows, hits.Hits, text.Tables)
    yield from (tree.Indented, code.Code, text.Text, Log)


# What read-back needs of the kinds


def json_in(text: str) -> Any:
    """The tree of JSON, also within a harness's lines, or the records of JSON Lines. None for anything else."""
    from tidegate.tool_output._kinds.json_lines import JsonLines

    output = Output(text, Rule())
    if found := Json.recognise(output):
        return found.tree
    return lines.records() if (lines := JsonLines.recognise(output)) else None


def table_records(text: str) -> list[dict[str, str]] | None:
    """The rows of a text's tables, each by its own header. None if it has no table."""
    from tidegate.tool_output._kinds.rows import Rows
    from tidegate.tool_output._kinds.text import Tables, Text

    output = Output(text, Rule())
    return (Rows.recognise(output) or Tables.recognise(output) or Text(output)).records() or None


def nearest_passages(text: str, query: str, count: int) -> list[tuple[int, int]]:
    """The characters of the lines or sentences that match `query` best, the best first."""
    from tidegate.tool_output._kinds.prose import best_passages

    return best_passages(Output(text, Rule(), Focus((query,))), count)
