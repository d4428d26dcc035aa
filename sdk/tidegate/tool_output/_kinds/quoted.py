"""A command's or a server's output inside a `repr`, which is how LangChain hands on bytes or a `CompletedProcess`."""

import re
from typing import Self

from tidegate.projection._json import dumps, to_tree
from tidegate.tool_output._kinds.literals import longest_string, whole_value
from tidegate.tool_output._output import Kind, Output

# Other values stay as they are, since JSON would lose their classes' names. Bytes may come after an exit code.
_OPENS_REPR = re.compile(
    r"""\[?CompletedProcess\(args=|(?:bytearray\(|\((?:-?\d++, )?|\{(?:'\w++': -?\d++, )?'\w++': )?b['"]"""
)


class Quoted(Kind):
    """Bytes are cut as the kind of text that they hold, and a process or its streams as JSON."""

    def __init__(self, output: Output) -> None:
        super().__init__(output)
        self._decoded = output.recognise()

    @classmethod
    def recognise(cls, output: Output) -> Self | None:
        text = output.text
        # An excerpt for the history must keep passages as the model has already seen them.
        if output.outer or output.is_brief or not _OPENS_REPR.match(text):
            return None
        is_binary = r"\x00" in text
        if is_binary or 3 * longest_string(text) < len(text) or not (value := whole_value(text)):
            return None
        return cls(output.derived(value if isinstance(value, str) else dumps(to_tree(value)).decode()))

    def keep(self, room: int) -> bytes:
        return self._decoded.keep(room)

    def cut(self, notice: str, max_bytes: int) -> str:
        return self._decoded.cut(notice, max_bytes)

    def changes(self, cut: str) -> set[str]:
        return self._decoded.changes(cut) | {"decoded from a repr"}

    def view(self) -> str:
        return self._decoded.view() or self.output.cleaned.decode()

    def compact(self) -> bytes:
        return b""
