"""XML, and HTML that was read as source: relevant and odd elements inside their ancestors."""

import re
from typing import Self

import numpy as np

from tidegate.tool_output._kinds.layout import MAX_RANKED_UNITS, Layout, is_rankable
from tidegate.tool_output._kinds.strays import worth_of_strays
from tidegate.tool_output._kinds.tree import MOST_DEPTH, Tree
from tidegate.tool_output._lines import ELLIPSIS, encode, excerpt
from tidegate.tool_output._output import Output

_TOP_BYTES = 2048
_SHORTEST_VALUE = 24

_OPENS_XML = re.compile(rb"(?m)^[ \t]*+<(?:\?xml|[A-Za-z][\w:.-]*+(?:\s[^<>]*+)?>\s*+<)")
_PIECE = re.compile(
    rb"(?:(?m:^)[ \t]*+)?(?:"
    rb"<([A-Za-z_][\w:.-]*+)((?:[^<>\"']++|\"[^\"<]*+\"|'[^'<]*+')*+)>(?:([^<\n]{0,400}+)</\1>)?"  # with any short text
    rb"|(</[^<>]*+>)|<!--(?:(?!<!--)(?s:.)){0,2000}?-->|<!\[CDATA\["
    rb"|\S[^<\n]{0,400}+[\x80-\xbf]*+(?:[#\w]{0,8}+;)?)"  # text, up to the end of a character or an entity
)
_ATTRIBUTE = re.compile(rb"\s([\w:.-]++)=[\"']([^\"']*+)")
_VALUE = re.compile(rb"(?<==\")[^\"]++|(?<==')[^']++|(?<=>)[^<]++|\A[^<]++")
_SPLIT_ENTITY = re.compile(rb"&[#\w]*+(?=%b)" % ELLIPSIS)
_LINE = re.compile(rb"[^\n]+")
_VOID = frozenset(b"br hr img input meta".split())
"""HTML does not close these."""


class Xml(Tree):
    """An element is kept with the tags that open and close its ancestors, and our own words are comments."""

    @classmethod
    def recognise(cls, output: Output) -> Self | None:
        data, sample = output.cleaned, output.sample
        if not _OPENS_XML.search(data, 0, _TOP_BYTES) or not is_rankable(data) or data.count(b"<") > MAX_RANKED_UNITS:
            return None
        tagged = sum(len(line) for line in sample if line.lstrip().startswith(b"<") or b"><" in line)
        declared = b"<?xml" in data[:_TOP_BYTES].partition(b"\n\n")[0] and data.rstrip().endswith(b">")
        return cls(output) if declared or 2 * tagged > sum(map(len, sample)) else None

    def mark(self, words: str) -> bytes:
        return encode(_comment(super().mark(words).decode()))

    def cut(self, notice: str, max_bytes: int) -> str:
        return super().cut(_comment(notice) if notice and max_bytes > 2 * len(notice) else notice, max_bytes)

    def lay_out(self) -> Layout:
        layout = super().lay_out()
        tops = np.flatnonzero(np.array(self.nodes.parents) < 0).tolist()
        strays = [top for top in tops if not layout.data[layout.starts[top] : layout.stops[top]].endswith(b">")]
        layout.prior[strays] = worth_of_strays(
            layout.data, layout.starts[strays], layout.stops[strays], self.output.reach
        )
        return layout

    def excerpt(self, text: bytes, max_bytes: int, mention: int, line: int) -> bytes:
        """Values and text are shortened, so that the markup stays whole."""
        longest = max_bytes
        while (longest := longest * 3 // 4) >= _SHORTEST_VALUE:
            part = _SPLIT_ENTITY.sub(b"", _VALUE.sub(lambda value: excerpt(value[0], longest), text))
            if len(part) <= max_bytes:
                return part
        return excerpt(text, max_bytes)

    def read(self, data: bytes) -> None:
        opened, names = [-1], [b""]
        position = 0
        while piece := _PIECE.search(data, position):
            name, attributes, text, closing = piece.groups()
            position = piece.end()
            if piece[0].endswith(b"<![CDATA["):
                position = self._read_section(data, piece.start(), opened[-1])
            elif closing and (name := closing[2:-1].strip()) in names[1:]:
                depth = len(names) - 1 - names[::-1].index(name)
                self.companions.setdefault(opened[depth], []).append(self.add(*piece.span(), opened[depth], b"", b""))
                del opened[depth:], names[depth:]
            elif closing or not name:
                self.add(*piece.span(), opened[-1], b"", b"")
            else:
                index = self.add(*piece.span(), opened[-1], name, (text or b"").strip())
                for key, value in _ATTRIBUTE.findall(attributes):
                    self.describe(index, key, value)
                if len(opened) == 1 and data.startswith(b"<?xml"):
                    self.companions[index] = [0]
                if text is None and not attributes.endswith(b"/") and name not in _VOID and len(opened) <= MOST_DEPTH:
                    opened.append(index)
                    names.append(name)

    def _read_section(self, data: bytes, start: int, parent: int) -> int:
        """Add the lines of a CDATA section, of which the first and the last go with any other, and give its end."""
        stop = end + 3 if (end := data.find(b"]]>", start)) >= 0 else len(data)
        first = last = -1
        for line in _LINE.finditer(data, start, stop):
            last = self.add(*line.span(), parent if first < 0 else first, b"", b"")
            first = last if first < 0 else first
        self.companions[first] = [last]
        return stop


def _comment(words: str) -> str:
    return f"<!-- {re.sub('-(?=-)', '- ', words)} -->"
