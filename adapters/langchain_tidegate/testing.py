"""Helpers for testing agents that use tidegate."""

from langchain_tidegate._scripted_model import ScriptedChatModel, call_tool
from langchain_tidegate.steering._hidden import acheck_overlay_hidden, check_overlay_hidden

__all__ = ["ScriptedChatModel", "acheck_overlay_hidden", "call_tool", "check_overlay_hidden"]
