"""Applies a policy to a message's content. With an allowlist, whatever is not understood is withheld."""

import json
from functools import partial
from typing import Any

from langchain_core.messages.tool import ToolOutputMixin

from langchain_tidegate.tool_output._blocks import (
    Content,
    are_records,
    blocks_of,
    is_media,
    is_text,
    text_of,
    with_one_text,
)
from langchain_tidegate.tool_output._cuts import Cuts, cut_content
from tidegate.projection import Policy
from tidegate.projection._allowlist import Record
from tidegate.projection._apply import respond
from tidegate.projection._json import dumps
from tidegate.projection._policy import empty_response_size
from tidegate.projection._replies import as_reply, records_in_text, records_in_value
from tidegate.tool_output import Rule, process
from tidegate.tool_output._ceilings import largest_cut
from tidegate.tool_output._process import Shortened, fits, shorten
from tidegate.tool_output._readback_handles import READ_TOOL

RESULT_WITHHELD = "[Withheld by tidegate: the tool ran, but its result is not records that its allowlist can check.]"
ERROR_WITHHELD = "[The tool failed. Its error text was withheld by tidegate, since its allowlist cannot check it.]"
_PART_WITHHELD = "Parts that are not records were withheld."

_HANDLE_FROM_BYTES = 256
_SENTENCES_FROM_BYTES = 1_000


def project_value(value: Any, policy: Policy) -> Any:
    """What a tool returned, as JSON of the allowed fields, before LangChain can turn it into a repr.

    The budget is applied later, to the message, so that other middleware redacts whole values.
    """
    items = value if isinstance(value, list | tuple) else [value]
    if isinstance(value, str) or any(isinstance(item, ToolOutputMixin) for item in items):
        return value
    if items is value and items and all(is_text(item) or is_media(item) for item in items):
        return value
    records = records_in_value(value, policy)
    if records is None:
        return RESULT_WITHHELD if policy.include_fields else value
    return as_reply(records, policy)


def project_content(content: Content, policy: Policy, rule: Rule, cuts: Cuts) -> tuple[Content, str | None]:
    """The new content, and the JSON reply in it if there is one."""
    guarded = bool(policy.include_fields)
    pages = _pages(content, policy)
    if not guarded and (None in pages or (content and not pages)):
        return cut_content(content, rule, cuts), None
    if pages and all(page is None for page in pages):
        return withheld(RESULT_WITHHELD, rule), None
    records = [record for page in pages for record in page or ()]
    note = _PART_WITHHELD if None in pages else ""
    reply = _reply(records, policy, 0, note)
    if not fits(reply, rule):
        reply = cuts.cut(reply, partial(_cut_reply, reply, records, policy, rule, note))
    return with_one_text(content, reply, keep_media=not guarded), reply


def withheld(notice: str, rule: Rule) -> str:
    return process(notice, rule.model_copy(update={"truncation": "head", "truncation_message": "…"}))


def project_artifact(artifact: Any, reply: str | None) -> Any:
    """MCP tools put a full copy of the result in their artifact."""
    if not isinstance(artifact, dict) or "structured_content" not in artifact:
        return artifact
    try:
        structured = json.loads(reply or "null")
    except ValueError:
        structured = None
    return {**artifact, "structured_content": structured}


def _pages(content: Content, policy: Policy) -> list[list[Record] | None]:
    """The records of each block, or None for a block that has something else."""
    blocks = blocks_of(content)
    if are_records(blocks):
        from_text = [records_in_text(text_of(block), policy) for block in blocks] if all(map(is_text, blocks)) else []
        return from_text if from_text and None not in from_text else [records_in_value(blocks, policy)]
    return [
        records_in_text(text_of(block), policy) if is_text(block) else None
        for block in blocks
        if policy.include_fields or not is_media(block)
    ]


def _cut_reply(
    whole: str, records: list[Record], policy: Policy, rule: Rule, note: str, *, handle: str | None
) -> Shortened:
    def cut(max_bytes: int) -> str:
        # Without `_nexus`, only a notice can say that the reply is not whole.
        notices = [f"{note} Cut from {len(records)} records.".lstrip(), note] if policy.strip_metadata else [note]
        if handle and max_bytes >= _HANDLE_FROM_BYTES:
            brief = f"{READ_TOOL} handle={handle}"
            notices = [f"{note} {brief}".lstrip(), brief, f"{READ_TOOL} {handle}"]
        if handle and max_bytes >= _SENTENCES_FROM_BYTES:
            call = f'Call {READ_TOOL} with handle "{handle}" to read or search the rest.'
            notices = [f"{note} Cut by tidegate from {len(records)} records. {call}".lstrip()]
        return next(filter(None, (_reply(records, policy, max_bytes, notice) for notice in notices)), "")

    if reply := largest_cut(cut, rule, 4 * len(whole) + _SENTENCES_FROM_BYTES):
        return Shortened(reply, cut=True)
    # A share of a step, or a rule in context, can be too small for even an empty response.
    return shorten(whole, rule.model_copy(update={"truncation": "salient"}), handle=handle)


def _reply(records: list[Record], policy: Policy, max_bytes: int, notice: str) -> str:
    """The response with `notice` as its last key, or "" if `max_bytes` is set and too small for that."""
    ending = b',"_tidegate":' + dumps(notice) + b"}" if notice else b"}"
    room = max_bytes and max_bytes - len(ending) + 1
    if max_bytes and room < empty_response_size(policy):
        return ""
    response = respond(records, policy.model_copy(update={"max_response_bytes": room}))
    return (response.to_json()[:-1] + ending).decode()
