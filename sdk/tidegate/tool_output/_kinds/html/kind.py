"""A fetched page, cut as the text that a reader of it sees. Markup that was read as a file is left to other kinds."""

import re
from typing import Self

import numpy as np

from tidegate.tool_output._arrays import Integers, Reals
from tidegate.tool_output._kinds.html.page import read_page
from tidegate.tool_output._kinds.layout import Layout, from_the_top, is_rankable
from tidegate.tool_output._kinds.text import Text
from tidegate.tool_output._output import Output

_WRAPPER_CHARS = 4096
_OPENS_PAGE = re.compile(
    r"(?i)(?:\A|(?<=[\n>])|(?<=: ))[\s\ufeff]*+(?=<(?:!doctype html|html|head|body)[\s>])"
    r"|\A\s*+(?=<(?:div|p|main|article|section|table|ul|h[1-6]|meta|script|style)[\s>])"
)


class Html(Text):
    """The title and the main content come first. The focus can reach the rest, such as comments and the footer."""

    def __init__(self, output: Output, main: list[bool]) -> None:
        super().__init__(output)
        self._main = main

    @classmethod
    def recognise(cls, output: Output) -> Self | None:
        top = output.text[:_WRAPPER_CHARS]
        opening = _OPENS_PAGE.search(top) if "<" in top else None
        if opening is None or output.focus.suffix_read() is not None:
            return None
        # HTTP headers or a harness's lines may stand above a page. Markdown and code only quote one.
        above = top[: opening.end()].strip()
        if any(quote in above for quote in ("```", '"""', "'''")) or (above and output.text.count("<") < 20):
            return None
        if (end := output.text.rfind("</html>")) > 0 and 2 * end < len(output.text):
            return None
        if (page := read_page(output.text[opening.end() :])) is None:
            return None
        above = "" if above.startswith(("<?", "<!")) else "\n".join(above.splitlines())
        text = output.derived(f"{above}\n{page.text}" if above else page.text)
        main = [above.count("\n") < 4 or not place for place in range(above.count("\n") + bool(above))] + page.main
        return cls(text, main) if is_rankable(text.cleaned) and text.cleaned.strip() else None

    def removed(self) -> str:
        return "markup, so lines are those of the page's text"

    def view(self) -> str:
        return self.output.cleaned.decode()

    def compact(self) -> bytes:
        return b""

    def lay_out(self) -> Layout:
        layout = super().lay_out()
        return layout._replace(titles=[title for title in layout.titles if layout.prior[title.unit] > 0])

    def prior(self, starts: Integers, stops: Integers, unit_at: Integers) -> Reals:
        # Redaction may have joined lines, which moves the flags a little and no more.
        is_main = np.resize(self._main, len(unit_at))[unit_at.searchsorted(np.arange(len(starts)), "right") - 1]
        offsets = np.cumsum((stops - starts) * is_main) - (stops - starts) * is_main
        prior = from_the_top(offsets, offsets, self.output.reach, end=False)
        return np.where(is_main, prior + 0.25, prior / 8 - 0.25)
