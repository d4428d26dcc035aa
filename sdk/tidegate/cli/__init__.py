"""The `tidegate` command."""

from tidegate.cli._main import main

__all__ = ["main"]
