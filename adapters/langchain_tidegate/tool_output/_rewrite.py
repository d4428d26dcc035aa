"""Applies a limit to a tool's result. The middleware and `limit_tool`, sync and async, all decide here."""

from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from langchain_core.messages import ToolMessage

from langchain_tidegate._runtime import report_counts
from langchain_tidegate.tool_output._blocks import Content, blocks_of, is_media, is_text, texts_of
from langchain_tidegate.tool_output._cuts import Cuts, cut_content
from langchain_tidegate.tool_output._limits import Limit
from langchain_tidegate.tool_output._records import ERROR_WITHHELD, project_artifact, project_content, withheld
from langchain_tidegate.tool_output._results import map_answers
from tidegate._telemetry import Event
from tidegate.tool_output._readback_budgets import fit_together
from tidegate.tool_output._readback_handles import Scope, utf8_size

Result = TypeVar("Result")

_QUICK_CHARS = 32_000
_QUICK_BLOCKS = 16


@dataclass(slots=True)
class Call:
    """One call of a tool."""

    id: str | None
    limit: Limit
    unknown_tool: bool = False
    stage: Literal["validating", "running", "returned"] | None = None
    """How far an intercepted tool got. An error while validating can only describe what the model sent."""


def plainly_fits(result: Any, call: Call) -> bool:
    """Whether `result` needs no work, where that can be told quickly enough for an event loop."""
    if call.limit.policy is not None or not isinstance(result, ToolMessage):
        return False
    blocks = blocks_of(result.content)
    if len(blocks) > _QUICK_BLOCKS or not all(is_text(block) or is_media(block) for block in blocks):
        return False
    texts = texts_of(result.content)
    return sum(map(len, texts)) <= _QUICK_CHARS and fit_together(texts, call.limit.rule)


def rewrite(result: Result, call: Call, scope: Scope | None = None) -> tuple[Result, Cuts]:
    """The result within its limit, and what that took."""
    cuts = Cuts(scope)
    return map_answers(result, call.id, lambda message: _rewrite_message(message, call, cuts)), cuts


def report(cuts: Cuts, callbacks: object = None) -> None:
    if cuts.made:
        report_counts(Event("tool_output", "cut", {"results_cut": 1, "bytes_cut": cuts.bytes_removed}), callbacks)


def _rewrite_message(message: ToolMessage, call: Call, cuts: Cuts) -> ToolMessage:
    rule, policy, argument_errors = call.limit
    content, reply = message.content, None
    if policy is None:
        content = cut_content(content, rule, cuts)
    elif message.status != "error":
        content, reply = project_content(content, policy, rule, cuts)
    elif call.stage == "validating" or (call.unknown_tool and _names_no_tool(message)):
        content = cut_content(content, argument_errors, cuts)
    elif policy.pass_errors or not policy.include_fields:
        content = cut_content(content, rule, cuts)
    else:
        content = withheld(ERROR_WITHHELD, rule)

    artifact = message.artifact
    if policy is not None and (reply is not None or policy.include_fields):
        artifact = project_artifact(artifact, reply)
    if content is message.content and artifact is message.artifact:
        return message
    before, after = _size(message.content), _size(content)
    cuts.bytes_removed += max(before - after, 0)
    metadata = {**message.response_metadata, "tidegate": {"bytes_before": before, "bytes_after": after}}
    return message.model_copy(update={"content": content, "artifact": artifact, "response_metadata": metadata})


def _names_no_tool(message: ToolMessage) -> bool:
    return message.text.startswith(f"Error: {message.name} is not a valid tool")


def _size(content: Content) -> int:
    return sum(map(utf8_size, texts_of(content)))
