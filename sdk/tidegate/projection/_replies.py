"""Finds the records in a tool's reply."""

from typing import Any

from tidegate.projection._allowlist import Record, project
from tidegate.projection._json import dumps, parse
from tidegate.projection._policy import Policy
from tidegate.projection._values import unwrap


def records_in_value(reply: Any, policy: Policy) -> list[Record] | None:
    """The allowed fields of the reply's records, or None if it has anything but records where they should be."""
    found = unwrap(reply)
    for key in _steps(policy):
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


def as_reply(records: list[Record], policy: Policy) -> str:
    """JSON in which `records_in_text` finds these records again."""
    reply: Any = records
    for key in reversed(_steps(policy)):
        reply = {key: reply}
    return dumps(reply).decode()


def _steps(policy: Policy) -> list[str]:
    return policy.records_path.split(".") if policy.records_path else []
