"""Many lines inside a one-line `repr`, which is how LangChain hands on bytes or a `CompletedProcess`."""

import re
from typing import Self

from tidegate.tool_output._kinds.literals import STRING, unquoted
from tidegate.tool_output._output import Kind, Output

_OPENS_REPR = re.compile(r"""\(?b['"]|\((?:'|-?\d+, )|\{'|[A-Z]\w{0,60}+\(\w+=""")
# An unclosed quote takes the rest of its line, or each quote after it would start a new scan.
_QUOTED = re.compile(rf"""({STRING.pattern})|['"].*""")
_LEAST_LINES = 10


class Quoted(Kind):
    """The lines are taken out of their quotes, and cut as whatever kind they are."""

    def __init__(self, output: Output) -> None:
        super().__init__(output)
        self._lines = output.recognise(as_text=True)

    @classmethod
    def recognise(cls, output: Output) -> Self | None:
        text = output.text
        # An excerpt for the history must keep passages as the model has already seen them.
        if output.outer or output.is_brief or not _OPENS_REPR.match(text):
            return None
        longest = max((quoted[1] or "" for quoted in _QUOTED.finditer(text)), key=len, default="")
        if 3 * len(longest) < len(text) or longest.count(r"\n") < _LEAST_LINES:
            return None
        return cls(output.derived(_QUOTED.sub(_as_lines, text).strip("\n")))

    def keep(self, room: int) -> bytes:
        return self._lines.keep(room)

    def changes(self, cut: str) -> set[str]:
        return self._lines.changes(cut) | {"with Python's escapes decoded"}

    def view(self) -> str:
        return self._lines.view() or self.output.cleaned.decode()

    def compact(self) -> bytes:
        return b""


def _as_lines(quoted: re.Match[str]) -> str:
    if not quoted[1] or r"\n" not in quoted[1]:
        return quoted[0]
    return "\n" + unquoted(quoted[1]).removesuffix("\n") + "\n"
