"""A tool's result under a policy: finding its records, and writing the reply that holds their allowed fields."""

from typing import Any

from tidegate.projection._allowlist import Record, project
from tidegate.projection._json import dumps, parse, unwrap
from tidegate.projection._policy import Policy, empty_response_size, respond
from tidegate.tool_output._budget import largest_cut
from tidegate.tool_output._process import READ_TOOL, Shortened, read_back_hints, shorten
from tidegate.tool_output._rule import Rule

_HANDLE_FROM_BYTES = 256
_SENTENCES_FROM_BYTES = 1_000


def records_in_value(reply: Any, policy: Policy) -> list[Record] | None:
    """The allowed fields of the reply's records, or None if it has anything but records where they should be."""
    found = unwrap(reply)
    for key in _keys_to_records(policy):
        if not isinstance(found, dict) or key not in found:
            return None
        found = unwrap(found[key])
    records = [unwrap(item) for item in found] if isinstance(found, list) else [found]
    return project(records, policy.include_fields) if all(isinstance(item, dict) for item in records) else None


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


def _keys_to_records(policy: Policy) -> list[str]:
    return policy.records_path.split(".") if policy.records_path else []


def write_reply(records: list[Record], policy: Policy, max_bytes: int, notice: str) -> str:
    """The response with `notice` as its last key, or "" if `max_bytes` is set and too small for that."""
    ending = b',"_tidegate":' + dumps(notice) + b"}" if notice else b"}"
    room = max_bytes and max_bytes - len(ending) + 1
    if max_bytes and room < empty_response_size(policy):
        return ""
    response = respond(records, policy.model_copy(update={"max_response_bytes": room}))
    return (response.to_json()[:-1] + ending).decode()


def cut_reply(
    whole: str, records: list[Record], policy: Policy, rule: Rule, note: str, handle: str | None
) -> Shortened:
    """The fullest reply within `rule`. `whole` is the uncut one, and `note` says what else was left out."""
    call, brief = read_back_hints(handle or "")

    def cut(max_bytes: int) -> str:
        # Without `_nexus`, only a notice can say that the reply is not whole.
        notices = [f"{note} Cut from {len(records)} records.".lstrip(), note] if policy.strip_metadata else [note]
        if handle and max_bytes >= _HANDLE_FROM_BYTES:
            notices = [f"{note} {brief}".lstrip(), brief, f"{READ_TOOL} {handle}"]
        if handle and max_bytes >= _SENTENCES_FROM_BYTES:
            notices = [f"{note} Cut by tidegate from {len(records)} records. {call}".lstrip()]
        return next(filter(None, (write_reply(records, policy, max_bytes, notice) for notice in notices)), "")

    if reply := largest_cut(cut, rule, 4 * len(whole) + _SENTENCES_FROM_BYTES):
        return Shortened(reply, cut=True)
    # A share of a step, or a rule in context, can be too small for even an empty response.
    return shorten(whole, rule.model_copy(update={"truncation": "salient"}), handle=handle)
