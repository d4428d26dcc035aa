"""The kinds of output that `salient` tells apart. A new kind is a subclass of `Ranked` and an entry in `kinds`.

Most kinds need numpy, so each is imported when it is first tried.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from tidegate._imports import lazy_exports
from tidegate.tool_output._focus import Focus
from tidegate.tool_output._kinds.json import Json
from tidegate.tool_output._kinds.literals import map_leaves
from tidegate.tool_output._kinds.quoted import Quoted
from tidegate.tool_output._output import Kind, Output
from tidegate.tool_output._rule import Rule

if TYPE_CHECKING:
    from tidegate.tool_output._kinds.data import DataReader
else:
    __getattr__ = lazy_exports(__name__, data=["DataReader"])

__all__ = ["DataReader", "is_json", "kinds", "map_leaves", "nearest_passages", "standout_records"]


def kinds(rule: Rule) -> Iterator[type[Kind]]:
    """The first that recognises a text cuts it. The last takes anything."""
    if rule.truncation == "salient":
        yield from (Quoted, Json)
    from tidegate.tool_output._kinds import code, diff, hits, json_lines, ranked, rows, text, tree, xml
    from tidegate.tool_output._kinds.html.kind import Html
    from tidegate.tool_output._kinds.log.kind import Log

    if rule.truncation != "salient":
        yield ranked.MarkedEnds
    yield from (json_lines.JsonLines, Html, diff.Diff, xml.Xml, rows.Rows, hits.Hits, text.Tables)
    yield from (tree.Indented, code.Code, text.Text, Log)


# What policies and read-back need of the kinds


def is_json(text: str) -> bool:
    """Whether `text` is JSON, also within a harness's lines, or JSON Lines."""
    from tidegate.tool_output._kinds.json_lines import JsonLines

    output = Output(text, Rule())
    return bool(Json.recognise(output) or JsonLines.recognise(output))


def standout_records(records: list[Any], output: Output) -> list[int]:
    """The indexes of the records that are odd or match the focus, the best first. `output` holds them as JSON."""
    from tidegate.tool_output._kinds.values import Values

    return Values(output, records).worthy_members() if records and not Values.are_too_many(output.data) else []


def nearest_passages(text: str, query: str, count: int) -> list[tuple[int, int]]:
    """The characters of the lines or sentences that match `query` best, the best first."""
    from tidegate.tool_output._kinds.prose import best_passages

    return best_passages(Output(text, Rule(), Focus((query,))), count)
