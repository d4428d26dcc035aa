"""Reading scenarios from JSON Lines or YAML, as editors, shells and data frames save them."""

import asyncio
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from tidegate.evals._errors import ScenarioFileError, UnreadableError, is_name
from tidegate.evals._scenarios import Scenario
from tidegate.reports._format import MAX_NAME_BYTES

MAX_SCENARIO_FILE_BYTES = 64 * 1024 * 1024

# Allowed between records: white space, commas, comments, Markdown fences, byte-order marks and DOS's end of file.
_GAP = re.compile(r"(?:[\s,\ufeff\x1a]+|(?:#|//|```).*)*+")


def load_scenarios(path: str | os.PathLike[str]) -> list[Scenario]:
    """The scenarios in a JSON Lines or YAML file: objects with the fields of `Scenario`.

    The file may be UTF-8, UTF-16 or UTF-32, with or without a byte-order mark and with any line ending. Blank lines,
    `#` and `//` comments between records, indented records and a JSON array are all read.

    A name that ends in `.yaml` or `.yml` is YAML: each document is a list of scenarios, or one. Aliases and `<<` work.
    Values have JSON's types, and one that could be meant in two ways is refused:

    | Without quotes | Is read as |
    |---|---|
    | `30`, `1.5`, `true`, `null` | As in JSON |
    | `no`, `on`, `007`, `1:30`, `2026-03-04`, and every key | Text |
    | `1.10`, `1e3`, `resume: no`, `order #7`, `!tag`, `{content: Hello, world}` | An error that asks for quotes |

    Raises:
        ScenarioFileError: The file cannot be read or parsed, has another encoding, an unknown or repeated key or a
            repeated id, or is over 64 MiB with its aliases expanded.

    Example:
        >>> from pathlib import Path
        >>> _ = Path("returns.jsonl").write_text('{"id": "deadline", "input": "How long?", "expected": "30 days"}')
        >>> load_scenarios("returns.jsonl")
        [Scenario(id='deadline')]
    """
    try:
        text = _decode(_read(Path(path)))
        return _scenarios(
            _yaml_records(text) if Path(path).suffix.lower() in (".yaml", ".yml") else _json_records(text)
        )
    except UnreadableError as fault:
        cause, line = fault.args
    error = ScenarioFileError(f"{os.fspath(path)}{f', line {line}' if line else ''}: {cause}")
    error.line = line
    raise error


async def aload_scenarios(path: str | os.PathLike[str]) -> list[Scenario]:
    """Like `load_scenarios`, without blocking the event loop."""
    return await asyncio.to_thread(load_scenarios, path)


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_SCENARIO_FILE_BYTES + 1)
    except OSError as error:
        raise UnreadableError(f"the file cannot be read ({error.strerror}). Check the path.", None) from None
    if len(data) > MAX_SCENARIO_FILE_BYTES:
        raise UnreadableError("the file is larger than 64 MiB. Split it.", None)
    if data.startswith((b"\x1f\x8b", b"PK\x03\x04")):
        raise UnreadableError("this is an archive or a workbook. Unpack it, or export it as JSON Lines.", None)
    return data


def _decode(data: bytes) -> str:
    encoding = json.detect_encoding(data)
    try:
        return _normalize_newlines(data.decode(encoding))
    except UnicodeDecodeError as error:
        line = _normalize_newlines(error.object[: error.start].decode(error.encoding, "replace")).count("\n") + 1
        raise UnreadableError(f"the text is not valid {error.encoding.upper()}. Save it as UTF-8.", line) from None


def _normalize_newlines(text: str) -> str:
    return re.sub(r"\r\r?\n|\r", "\n", text)


def _scenarios(records: Iterator[tuple[Any, int]]) -> list[Scenario]:
    scenarios = []
    lines: dict[str, int] = {}
    for record, line in records:
        scenario = _scenario(record, line)
        if scenario.id in lines:
            raise UnreadableError(f"the id is the same as on line {lines[scenario.id]}. Give each its own.", line)
        lines[scenario.id] = line
        scenarios.append(scenario)
    if not scenarios:
        raise UnreadableError('there are no scenarios. Add lines such as {"id": "a", "input": "Hello"}.', None)
    return scenarios


def _yaml_records(text: str) -> Iterator[tuple[Any, int]]:
    from tidegate.evals._yaml import read_records

    return read_records(text, MAX_SCENARIO_FILE_BYTES)


def _json_records(text: str) -> Iterator[tuple[Any, int]]:
    """Each value at the top of `text`, or of the array that it is, with the line on which it starts."""
    decoder = json.JSONDecoder(object_pairs_hook=_reject_duplicate_keys)
    end = _skip_gap(text, 0)
    in_array = text.startswith("[", end)
    end += in_array
    line, counted = 1, 0
    while (start := _skip_gap(text, end)) < len(text):
        line, counted = line + text.count("\n", counted, start), start
        if in_array and text[start] == "]":
            in_array, end = False, start + 1
            continue
        try:
            record, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError, KeyError) as error:
            raise UnreadableError(_explain_json_error(error, line), line) from None
        yield record, line
    if in_array:
        raise UnreadableError("the array is never closed. The file may have been cut short.", line)


def _skip_gap(text: str, position: int) -> int:
    gap = _GAP.match(text, position)
    return gap.end() if gap else position


def _reject_duplicate_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        raise KeyError
    return record


def _explain_json_error(error: Exception, line: int) -> str:
    if isinstance(error, KeyError):
        return "an object has the same key twice. Keep one."
    if not isinstance(error, json.JSONDecodeError):
        return "a value is nested too deeply, or a number has too many digits."
    found = error.doc[error.pos : error.pos + 1]
    if found and found in "'‘’“”":
        fix = "JSON needs straight double quotes"
    elif "trailing comma" in error.msg or (found in ("}", "]") and error.doc[: error.pos].rstrip().endswith(",")):
        fix = "Remove the comma before the closing bracket"
    elif found == "\n" or not found or error.msg.startswith("Unterminated"):
        fix = "Close the text and the object, and write a line break inside text as \\n"
    else:
        fix = "Write one JSON object on each line"
    where = f"column {error.colno}" if error.lineno == line else f"line {error.lineno}, column {error.colno}"
    return f"this is not valid JSON ({error.msg.removesuffix(' at')} at {where}). {fix}."


def _scenario(record: Any, line: int) -> Scenario:
    if not isinstance(record, dict):
        raise UnreadableError('a scenario is an object, such as {"id": "a", "input": "Hello"}.', line)
    if record.keys() == {"scenarios"}:
        raise UnreadableError('the list of scenarios must be at the top. Remove the key "scenarios".', line)
    for key in ("id", "input") if record.get("turns") in (None, []) else ("id",):
        if record.get(key) is None:
            raise UnreadableError(f'"{key}" is missing or null. Each scenario needs "id" and "input" or "turns".', line)
    for position, key in enumerate(record, 1):
        if key not in Scenario.model_fields:
            known = '"id", "input", "turns", "expected" or "metadata"'
            raise UnreadableError(f'key number {position} is not {known}. Put your own under "metadata".', line)
    if not isinstance(record["id"], str | int) or isinstance(record["id"], bool) or not is_name(str(record["id"])):
        raise UnreadableError(f'"id" must be a whole number, or text of 1 to {MAX_NAME_BYTES} bytes.', line)
    # A data frame writes null in the rows that lack a column.
    if record.get("metadata") is None:
        record["metadata"] = {}
    if not isinstance(record["metadata"], dict):
        raise UnreadableError('"metadata" must be an object.', line)
    try:
        return Scenario(**record)
    except ValidationError as error:
        raise UnreadableError(error.errors()[0]["msg"].removeprefix("Value error, "), line) from None
