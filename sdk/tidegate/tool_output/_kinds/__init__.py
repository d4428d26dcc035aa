"""The kinds of output that `salient` tells apart. A new kind is a subclass of `Kind` and a row in this table."""

from tidegate.tool_output._kinds.json import Json, JsonLines
from tidegate.tool_output._kinds.log.kind import Log
from tidegate.tool_output._kinds.output import Ends, Output
from tidegate.tool_output._kinds.text import Document

KINDS = (Json, JsonLines, Document, Log)
"""The first that recognises a text cuts it. The last takes anything."""

__all__ = ["KINDS", "Ends", "Output"]
