"""Scenarios, and reading them from JSON Lines as editors, shells and data frames save it."""

import asyncio
import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from tidegate import ConfigurationError
from tidegate._model import Model, is_unset
from tidegate.evals._errors import MAX_NAME_BYTES, ScenarioFileError, checked_name, is_name

MAX_SCENARIO_FILE_BYTES = 64 * 1024 * 1024

# Allowed between records: white space, commas, comments, Markdown fences, byte-order marks and DOS's end of file.
_GAP = re.compile(r"(?:[\s,\ufeff\x1a]+|(?:#|//|```).*)*+")


def _scenario_id(value: object) -> str:
    return checked_name(str(value) if type(value) is int else value, "A scenario's id")


class Scenario(Model):
    """A case to run: one `input`, or several `turns` on one thread. Only its id reaches a report.

    After the first, a turn `{"resume": value}` answers one interrupt of the turn before it, and `"for": name` keeps it
    for the tool or node of that name. LangGraph's `Command(resume=value)` is stored in that form.

    Example:
        >>> scenario = Scenario(id="deadline", input="How long do I have?", expected="30 days")
        >>> has_expected_text = required_text(lambda scenario: scenario.expected)
        >>> Scenario(id="refund", turns=["Refund order 7.", {"resume": "approve"}, "When will I have it?"]).input
        ['Refund order 7.', 'When will I have it?']
    """

    id: Annotated[str, BeforeValidator(_scenario_id)]
    """Text of at most 256 bytes, or a whole number. Reports are compared by it: keep it stable and content-free."""
    input: Any = Field(default=None, repr=False)
    """What the agent is given: for a LangChain agent a question, a list of messages or a whole input state.

    With `turns`, it is set to the list of those that answer no interrupt, or to the only one. So code that reads
    nothing else sees all that was asked, and cannot take one turn for the whole.
    """
    expected: Any = Field(default=None, repr=False)
    """The reference that evaluators compare with. openevals and agentevals get it as `reference_outputs`."""
    metadata: dict[str, Any] = Field(default_factory=dict, repr=False)
    """Anything else that your evaluators or your context function need."""
    turns: tuple[Any, ...] = Field(default=(), repr=False, exclude_if=is_unset)
    """In place of `input`: what the agent is given, one after another. Each is an input or answers an interrupt."""

    @model_validator(mode="before")
    @classmethod
    def _fill_input(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        turns = checked_turns(given.get("turns"))
        if not turns:
            if "input" not in given:
                raise ConfigurationError('A scenario needs "input", or "turns" with at least one turn.')
            return {key: value for key, value in given.items() if key != "turns"}
        asked = _input_of(turns)
        if given.get("input") is not None and given["input"] != asked:  # A dump holds both.
            raise ConfigurationError('A scenario has "input" or "turns", not both. Make the input the first turn.')
        return {**given, "input": asked, "turns": turns}

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """A copy, in which `input` follows any new `turns`."""
        if update and (turns := checked_turns(update.get("turns"))):
            update = {**update, "input": _input_of(turns), "turns": turns}
        return super().model_copy(update=update, deep=deep)


def checked_turns(turns: object) -> tuple[Any, ...]:
    """The turns as a scenario keeps them, or a `ConfigurationError` that quotes none of them."""
    if turns is None:
        return ()
    if not isinstance(turns, list | tuple):
        raise ConfigurationError('"turns" must be a list, such as ["Hello", "Thanks"].')
    for number, turn in enumerate(turns, 1):
        if turn is None:
            raise ConfigurationError(f'Turn {number} is null. Give it text, or write {{"resume": null}} to resume.')
        if number == 1 and _is_command(turn) and is_resume(turn):
            raise ConfigurationError("Turn 1 answers an interrupt, and there can be none yet. Begin with an input.")
        if number > 1 and isinstance(turn, dict) and is_resume(turn):
            if turn.keys() - {"resume", "for"} or not isinstance(turn.get("for", ""), str):
                raise ConfigurationError(f'Turn {number} may hold only "resume" and, in "for", a tool or node name.')
    return tuple([{"resume": turn.resume} if _only_resumes(turn) else turn for turn in turns])


def is_resume(turn: Any) -> bool:
    """Whether a turn after the first answers an interrupt. An input state may have a key "resume" beside messages."""
    if isinstance(turn, dict):
        return "resume" in turn and "messages" not in turn
    return _is_command(turn) and turn.resume is not None


def _is_command(turn: object) -> bool:
    """Whether `turn` is LangGraph's `Command`, which the SDK does not import."""
    return type(turn).__name__ == "Command" and type(turn).__module__.startswith("langgraph.")


def _only_resumes(turn: Any) -> bool:
    return _is_command(turn) and is_resume(turn) and turn.update is None and not turn.goto and turn.graph is None


def _input_of(turns: tuple[Any, ...]) -> Any:
    later = [turn for turn in turns[1:] if not is_resume(turn)]
    return [turns[0], *later] if later else turns[0]


class _UnreadableError(Exception):
    """A cause and its line. It becomes a `ScenarioFileError` outside the `except`, so that no content is chained."""


def load_scenarios(path: str | os.PathLike[str]) -> list[Scenario]:
    """The scenarios in a JSON Lines file of at most 64 MiB: objects with `id` and `input`, `expected` and `metadata`.

    UTF-8, UTF-16 and UTF-32, any line ending, blank lines, `#` and `//` comments between records, indented records and
    a JSON array all read alike. Anything else raises `ScenarioFileError`, which names the cause and the line.

    Example:
        >>> from pathlib import Path
        >>> _ = Path("returns.jsonl").write_text('{"id": "deadline", "input": "How long?", "expected": "30 days"}')
        >>> load_scenarios("returns.jsonl")
        [Scenario(id='deadline')]
    """
    try:
        return _scenarios(_decode(_read(Path(path))))
    except _UnreadableError as fault:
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
        raise _UnreadableError(f"the file cannot be read ({error.strerror}). Check the path.", None) from None
    if len(data) > MAX_SCENARIO_FILE_BYTES:
        raise _UnreadableError("the file is larger than 64 MiB. Split it.", None)
    if data.startswith((b"\x1f\x8b", b"PK\x03\x04")):
        raise _UnreadableError("this is an archive or a workbook. Unpack it, or export it as JSON Lines.", None)
    return data


def _decode(data: bytes) -> str:
    encoding = json.detect_encoding(data)
    try:
        return _normalize_newlines(data.decode(encoding))
    except UnicodeDecodeError as error:
        line = _normalize_newlines(error.object[: error.start].decode(error.encoding, "replace")).count("\n") + 1
        raise _UnreadableError(f"the text is not valid {error.encoding.upper()}. Save it as UTF-8.", line) from None


def _normalize_newlines(text: str) -> str:
    return re.sub(r"\r\r?\n|\r", "\n", text)


def _scenarios(text: str) -> list[Scenario]:
    scenarios = []
    lines: dict[str, int] = {}
    for record, line in _records(text):
        scenario = _scenario(record, line)
        if scenario.id in lines:
            raise _UnreadableError(f"the id is the same as on line {lines[scenario.id]}. Give each its own.", line)
        lines[scenario.id] = line
        scenarios.append(scenario)
    if not scenarios:
        raise _UnreadableError('there are no scenarios. Add lines such as {"id": "a", "input": "Hello"}.', None)
    return scenarios


def _records(text: str) -> Iterator[tuple[Any, int]]:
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
            raise _UnreadableError(_explain_json_error(error, line), line) from None
        yield record, line
    if in_array:
        raise _UnreadableError("the array is never closed. The file may have been cut short.", line)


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
        raise _UnreadableError('a scenario is an object, such as {"id": "a", "input": "Hello"}.', line)
    for key in ("id", "input"):
        if record.get(key) is None:
            raise _UnreadableError(f'"{key}" is missing or null. Each scenario needs "id" and "input".', line)
    for position, key in enumerate(record, 1):
        if key not in Scenario.model_fields:
            known = '"id", "input", "expected" or "metadata"'
            raise _UnreadableError(f'key number {position} is not {known}. Put your own under "metadata".', line)
    if not isinstance(record["id"], str | int) or isinstance(record["id"], bool) or not is_name(str(record["id"])):
        raise _UnreadableError(f'"id" must be a whole number, or text of 1 to {MAX_NAME_BYTES} bytes.', line)
    # A data frame writes null in the rows that lack a column.
    if record.get("metadata") is None:
        record["metadata"] = {}
    if not isinstance(record["metadata"], dict):
        raise _UnreadableError('"metadata" must be an object.', line)
    return Scenario(**record)
