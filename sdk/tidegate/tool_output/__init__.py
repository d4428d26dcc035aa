"""Shortens a tool's result before the model reads it. The same text and rule always give the same result."""

from tidegate.tool_output._budget import rule_for_tool, rules_from_context, with_rules
from tidegate.tool_output._decoding import decode_output
from tidegate.tool_output._process import process
from tidegate.tool_output._rule import Rule

__all__ = ["Rule", "decode_output", "process", "rule_for_tool", "rules_from_context", "with_rules"]
