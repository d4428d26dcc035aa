"""Helpers for testing agents that use tidegate."""

from langchain_tidegate._scripted_model import ScriptedChatModel, call_tool

__all__ = ["ScriptedChatModel", "call_tool"]
