"""Keeps what a person diagnosing the output would want."""

from tidegate.tool_output._salient.plan import plan_salient

__all__ = ["plan_salient"]
