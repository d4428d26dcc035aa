"""A fetched page, cut as the text that a reader of it sees. Markup that was read as a file is left to other kinds."""

import re
from typing import Self

import numpy as np

from tidegate.tool_output._arrays import Integers, Reals
from tidegate.tool_output._kinds.html.page import read_page
from tidegate.tool_output._kinds.layout import Layout, from_the_top, is_rankable
from tidegate.tool_output._kinds.strays import worth_of_strays
from tidegate.tool_output._kinds.text import Text
from tidegate.tool_output._output import Output

_WRAPPER_CHARS = 4096
_MAIN, _ASIDE, _STRAY = range(3)
_MARKDOWN = re.compile(r"\n\n(?:#{1,3} \S|```)")
_OPENS_PAGE = re.compile(
    r"(?i)(?:\A|(?<=[\n>])|(?<=: ))[\s\ufeff]*+(?=(?P<whole><(?:!doctype html|html|head|body)[\s>]))"
    r"|\A\s*+(?=<(?:div|p|main|article|section|table|ul|h[1-6]|meta|script|style)[\s>])"
)


class Html(Text):
    """The title and the main content come first. The focus can reach the rest, such as comments and the footer."""

    def __init__(self, output: Output, roles: list[int]) -> None:
        super().__init__(output)
        self._roles = roles

    @classmethod
    def recognise(cls, output: Output) -> Self | None:
        top = output.text[:_WRAPPER_CHARS]
        opening = _OPENS_PAGE.search(top) if "<" in top else None
        if opening is None or output.focus.file_suffix() is not None:
            return None
        # HTTP headers or a harness's lines may stand above a page. Markdown and code only quote one.
        above = top[: opening.end()].strip()
        if any(quote in above for quote in ("```", '"""', "'''")) or (above and output.text.count("<") < 20):
            return None
        # A failure may follow a page, or end one that is cut short.
        stop = end + len("</html>") if (end := output.text.rfind("</html>")) > 0 else output.text.rfind(">") + 1
        if 2 * stop < len(output.text) or (not opening["whole"] and _MARKDOWN.search(output.text)):
            return None
        if (page := read_page(output.text[opening.end() : stop])) is None:
            return None
        before = [] if above.startswith(("<?", "<!")) else above.split("\n") * bool(above)
        after = [
            line for line in output.text[stop:].split("\n") if line.strip() and not line.lstrip().startswith("<!--")
        ]
        text = output.derived("\n".join([*before, page.text, *after]))
        roles = [_STRAY] * len(before) + [_MAIN if is_main else _ASIDE for is_main in page.main] + [_STRAY] * len(after)
        return cls(text, roles) if is_rankable(text.cleaned) and text.cleaned.strip() else None

    def changes(self, cut: str) -> set[str]:
        if self.output.in_string:
            return {"without markup"}  # The notice counts the lines of the JSON.
        return {"without markup, so lines are those of the page's text"}

    def view(self) -> str:
        return self.output.cleaned.decode()

    def compact(self) -> bytes:
        return b""

    def lay_out(self) -> Layout:
        layout = super().lay_out()
        return layout._replace(titles=[title for title in layout.titles if layout.prior[title.unit] > 0])

    def prior(self, starts: Integers, stops: Integers, unit_at: Integers) -> Reals:
        # Redaction may have joined lines, which moves the roles a little and no more.
        roles = np.resize(self._roles, len(unit_at))[unit_at.searchsorted(np.arange(len(starts)), "right") - 1]
        is_main, is_stray = roles == _MAIN, roles == _STRAY
        offsets = np.cumsum((stops - starts) * is_main) - (stops - starts) * is_main
        prior = from_the_top(offsets, offsets, self.output.reach, end=False)
        prior = np.where(is_main, prior + 0.25, prior / 8 - 0.25)
        prior[is_stray] = worth_of_strays(self.output.cleaned, starts[is_stray], stops[is_stray], self.output.reach)
        return prior
