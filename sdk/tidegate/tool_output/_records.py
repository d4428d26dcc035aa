"""A tool's result under a policy: finding its records, and writing the reply that holds their allowed fields."""

from collections.abc import Sequence
from itertools import accumulate, takewhile
from typing import Any

from tidegate.projection._allowlist import Record, project
from tidegate.projection._json import dumps, most_values, parse, unwrap
from tidegate.projection._policy import Policy, Response, empty_response_size, respond
from tidegate.tool_output._budget import largest_cut
from tidegate.tool_output._focus import Focus
from tidegate.tool_output._kinds import standout_records
from tidegate.tool_output._lines import counted
from tidegate.tool_output._output import Output
from tidegate.tool_output._process import READ_TOOL, Shortened, read_back_hints, shorten
from tidegate.tool_output._redaction import Redactor
from tidegate.tool_output._rule import Rule

MOST_CHARS = 64_000_000
MOST_VALUES = 4_000_000
"""Parsed, a value can take 200 bytes however short its text."""

_HANDLE_FROM_BYTES = 256
_SENTENCES_FROM_BYTES = 1_000


class TooLargeError(Exception):
    """A result has more records than can be projected in reasonable time and memory."""


def check_size(texts: Sequence[str]) -> None:
    if sum(map(len, texts)) > MOST_CHARS or sum(map(most_values, texts)) > MOST_VALUES:
        raise TooLargeError


def records_in_value(reply: Any, policy: Policy) -> list[Record] | None:
    """The allowed fields of the reply's records, or None if it has anything but records where they should be."""
    found = unwrap(reply)
    for key in _keys_to_records(policy):
        if not isinstance(found, dict) or key not in found:
            return None
        found = unwrap(found[key])
    if isinstance(found, list) and 2 * len(found) > MOST_VALUES:
        raise TooLargeError
    records = [unwrap(item) for item in found] if isinstance(found, list) else [found]
    if not all(isinstance(item, dict) for item in records):
        return None
    return project(records, policy.include_fields, _exclusions(policy, records))


def _exclusions(policy: Policy, records: list[Any]) -> set[str]:
    """The excluded paths, whether they were written from the record, from the reply, or from a block's content."""
    paths = {*policy.exclude_fields, *(path.removeprefix(f"{policy.records_path}.") for path in policy.exclude_fields)}
    holders = {record["type"] for record in records if _holds_json(record)} if paths else ()
    return paths | {f"{holder}.{path}" for holder in holders for path in paths}


def _holds_json(record: Record) -> bool:
    """Whether a record is a content block of a form that is not known, with JSON in it."""
    if not isinstance(kind := record.get("type"), str):
        return False
    if kind == "text":
        return isinstance(text := record.get("text"), str) and text.lstrip().startswith(("{", "["))
    return kind == "json"


def records_in_structured(value: Any, policy: Policy) -> list[Record] | None:
    """`records_in_value` for MCP's structured content, where servers put what is not an object under `result`."""
    is_wrapped = _is_wrapped(value) and _keys_to_records(policy)[:1] != ["result"]
    return records_in_value(value["result"] if is_wrapped else value, policy)


def for_structured(policy: Policy, value: Any) -> Policy:
    """`policy` with exclusions that hold whether or not they were written with the `result` of `value` in mind."""
    if not _is_wrapped(value):
        return policy
    bare = [path.removeprefix("result.") for path in policy.exclude_fields]
    return policy.model_copy(update={"exclude_fields": (*bare, *(f"result.{path}" for path in bare))})


def _is_wrapped(value: Any) -> bool:
    return isinstance(value, dict) and list(value) == ["result"]


def records_in_text(text: str, policy: Policy) -> list[Record] | None:
    """`records_in_value` for JSON or JSON Lines."""
    try:
        return records_in_value(parse(text), policy)
    except ValueError:
        pass
    try:
        pages = [records_in_value(parse(line), policy) for line in text.split("\n") if line.strip()]
    except ValueError:
        return None
    return None if not pages or None in pages else [record for page in pages for record in page or ()]


def records_as_text(records: list[Record], policy: Policy) -> str:
    """JSON in which `records_in_text` finds these records again."""
    reply: Any = records
    for key in reversed(_keys_to_records(policy)):
        reply = {key: reply}
    return dumps(reply).decode()


def redacted_records(records: list[Record], redact: Redactor) -> list[Record] | None:
    """None if redaction left something other than records."""
    text = dumps(records).decode()
    return records if (redacted := redact(text)) == text else records_in_text(redacted, Policy())


def _keys_to_records(policy: Policy) -> list[str]:
    return policy.records_path.split(".") if policy.records_path else []


def write_reply(records: list[Record], policy: Policy, max_bytes: int, notice: str, first: Sequence[int] = ()) -> str:
    """The response with `notice` as its last key, or "" if `max_bytes` is set and too small for that.

    The records at the indexes `first` are the last to be trimmed or dropped. All keep their order.
    """
    ending = b',"_tidegate":' + dumps(notice) + b"}" if notice else b"}"
    room = max_bytes and max_bytes - len(ending) + 1
    if max_bytes and room < empty_response_size(policy):
        return ""
    policy = policy.model_copy(update={"max_response_bytes": room})
    response = _respond_with_first(records, policy, first) if first else respond(records, policy)
    return (response.to_json()[:-1] + ending).decode()


def _respond_with_first(records: list[Record], policy: Policy, first: Sequence[int]) -> Response:
    order = list(dict.fromkeys([*first, *range(len(records))]))
    response = respond([records[index] for index in order], policy)
    kept = dict(zip(order, response.records, strict=False))
    return response.model_copy(update={"records": [kept[index] for index in sorted(kept)]})


def cut_reply(
    whole: str,
    records: list[Record],
    policy: Policy,
    rule: Rule,
    note: str,
    handle: str | None,
    redact: Redactor | None,
    focus: Focus,
) -> Shortened:
    """The fullest reply within `rule`. `whole` is the uncut one, and `note` says what else was left out."""
    call, brief = read_back_hints(handle or "")
    total = counted(len(records), "record")
    standouts = standout_records(records, Output(whole, rule, focus)) if rule.truncation == "salient" else []

    def cut(max_bytes: int) -> str:
        # Without `_nexus`, only a notice can say that the reply is not whole.
        notices = [f"{note} Cut from {total}.".lstrip(), note] if policy.strip_metadata else [note]
        if handle and max_bytes >= _HANDLE_FROM_BYTES:
            notices = [f"{note} {brief}".lstrip(), brief, f"{READ_TOOL} {handle}"]
        if handle and max_bytes >= _SENTENCES_FROM_BYTES:
            notices = [f"{note} Cut by tidegate from {total}. {call}".lstrip()]
        # Records that stand out take up to half of the room from the leading ones.
        sizes = accumulate(len(dumps(records[index])) for index in standouts)
        first = standouts[: sum(1 for _ in takewhile(lambda size: 2 * size <= max_bytes, sizes))]
        return next(filter(None, (write_reply(records, policy, max_bytes, notice, first) for notice in notices)), "")

    if reply := largest_cut(cut, rule, 4 * len(whole) + _SENTENCES_FROM_BYTES):
        return Shortened(reply, cut=True)
    # A share of a step, or a rule in context, can be too small for even an empty response.
    return shorten(whole, rule.model_copy(update={"truncation": "salient"}), handle=handle, focus=focus, redact=redact)
