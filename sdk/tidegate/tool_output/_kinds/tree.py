"""YAML, browser snapshots, XML and rows as Python writes them: relevant and odd nodes under their ancestors."""

import re
from abc import abstractmethod
from array import array
from typing import ClassVar, Self

import numpy as np

from tidegate.tool_output._arrays import Integers, closeness
from tidegate.tool_output._kinds.code import suffix_read
from tidegate.tool_output._kinds.columns import Nodes, Survey
from tidegate.tool_output._kinds.log.signs import is_a_run, is_coloured
from tidegate.tool_output._kinds.ranked import MAX_RANKED_UNITS, Layout, Ranked, Scales, from_the_top, is_rankable
from tidegate.tool_output._lines import encode
from tidegate.tool_output._output import Output

_TOP_BYTES = 2048
_MOST_DEPTH = 100
_VALUE_BYTES = 200


class Tree(Ranked):
    """A kind whose units are the nodes of a tree."""

    scales: ClassVar[Scales] = {"unit": 1, "record": 1, "outer": 0.5, 400: 0.3}
    longest = 800

    def __init__(self, output: Output) -> None:
        super().__init__(output)
        self.nodes = Nodes()
        self.starts, self.stops = array("q"), array("q")
        self.companions: dict[int, list[int]] = self.nodes.names
        self._survey: Survey | None = None

    @abstractmethod
    def read(self, data: bytes) -> None:
        """`add` each node."""

    def add(self, start: int, stop: int, parent: int, key: bytes, value: bytes) -> int:
        self.starts.append(start)
        self.stops.append(stop)
        return self.nodes.add(parent, key.decode(), value[:_VALUE_BYTES].decode(errors="ignore"))

    def lay_out(self) -> Layout:
        data = self.output.cleaned
        self.read(data)
        starts, stops, parents = np.array(self.starts), np.array(self.stops), np.array(self.nodes.parents)
        self._survey = self.nodes.survey()
        prior = np.maximum(from_the_top(starts, stops, self.output.reach), self._outer_levels(parents, stops - starts))
        prior += self.nodes.prior(self._survey)
        return Layout(data, starts, stops, prior, parents, self.companions, self.nodes.blocks())

    def _outer_levels(self, parents: Integers, sizes: Integers) -> "np.ndarray":
        """The outer levels show what there is, as far down as all of a level takes little room."""
        depths, above = np.zeros(len(parents), np.intp), parents
        for _ in range(6):
            depths += above >= 0
            above = np.append(parents, -1)[above]
        down_to = np.cumsum(np.bincount(depths, sizes + 24))
        return closeness(down_to, self.output.reach / 8 + 1)[depths] * (down_to[depths] < self.output.reach / 2) / 2

    def counts(self, max_bytes: int) -> list[str]:
        lead = "tidegate's counts over all of it: "
        found = self._survey.counts(max_bytes - len(lead)) if self._survey else ""
        return [lead + found] if found else []


# Indented lines


_INDENTED = re.compile(
    r"(?m)^((?:[ \t]|│|├──|└──|\xa0)*+)(-(?: |$))?(?:uid=\S+ )?".encode()
    + rb"(?:(\"[^\"\n]{1,99}\"|[\w./@$-]{1,99}(?: [A-Z]\w+){0,3}):(?: ++|$)|(?<=[-\d] )([a-zA-Z]++)(?: (?=[\"\[])|$))?(.*)"
)
_KEYED = re.compile(rb"\s*+(?:- )?(?:\"[^\"]{1,99}\"|[\w./@$-]{1,99}(?: [A-Z]\w+){0,3}):(?: |$)")
_IN_SNAPSHOT = re.compile(rb"\s*+(?:- [a-z]++(?: \"| \[\w+=)|uid=\S+ )")
_BRANCH = re.compile("(?:│|\u00a0| )*+(?:├|└)─".encode())
_REFERENCE = re.compile(rb" ?\[ref=\w+\]")


class Indented(Tree):
    """YAML, a browser's accessibility snapshot, `tree`, or JSON that does not parse."""

    @classmethod
    def recognise(cls, output: Output) -> Self | None:
        sample = output.sample
        if not is_rankable(output.cleaned) or not sample or is_coloured(output):
            return None
        if 3 * sum(map(bool, map(_IN_SNAPSHOT.match, sample))) > len(sample):
            return cls(output)
        if 2 * sum(map(bool, map(_BRANCH.match, sample))) > len(sample):
            return None if is_a_run(output) else cls(output)
        keyed = sum(bool(_KEYED.match(line)) and not line.endswith((b";", b"):")) for line in sample) / len(sample)
        nested = sum(line.startswith((b" ", b"- ")) for line in sample) / len(sample)
        if suffix_read(output.focus) in ("yaml", "yml") and keyed > 0.1:
            return cls(output)
        is_yaml = nested > 0.4 and (keyed > 0.5 or (keyed > 0.25 and all(map(_KEYED.match, sample[:2]))))
        return cls(output) if is_yaml and not is_a_run(output) else None

    def read(self, data: bytes) -> None:
        stack = [(-1, -1)]
        has_documents = b"\n---\n" in data
        for line in _INDENTED.finditer(data):
            margin, dash, key, role, value = line.groups(b"")
            if not (dash or key or role or value.strip()):
                continue
            # A list may stand at its key's own indentation, and `---` opens a record of its own.
            indent = (
                0
                if has_documents and (line[0] == b"---" or not self.starts)
                else 1 + 2 * len(margin.decode()) + bool(dash)
            )
            while stack[-1][1] >= indent or len(stack) > _MOST_DEPTH:
                stack.pop()
            value = _REFERENCE.sub(b"", value) if role else value.rstrip(b", ").strip(b"\"'")
            if dash and key:
                index = self.add(*line.span(), stack[-1][0], b"", b"")
                self.nodes.describe(index, key.decode().strip('"'), value[:_VALUE_BYTES].decode(errors="ignore"))
            else:
                index = self.add(
                    *line.span(), stack[-1][0], (key or role).strip(b'"') * bool(indent), value * bool(indent)
                )
            stack.append((index, indent))


# XML


_OPENS_XML = re.compile(rb"(?m)^\s*+<(?:\?xml|[A-Za-z][\w:.-]*+(?:\s[^<>]*+)?>\s*+<)")
_TAG = rb"<([A-Za-z_][\w:.-]*+)((?:[^<>\"']++|\"[^\"<]*+\"|'[^'<]*+')*+)>"
_XML_PIECE = re.compile(
    rb"(?:(?m:^)[ \t]*+)?(?:%b(?:([^<\n]{0,400}+)</\1>)?|(</[^<>]*+>)|<!--(?s:.){0,2000}?-->|<!\[CDATA\[|[^\s][^<\n]{0,400}+[\x80-\xbf]*+)"
    % _TAG
)
_VOID = frozenset(b"br hr img input meta".split())
"""HTML that was read as source does not close these."""
_ATTRIBUTE = re.compile(rb"([\w:.-]++)=[\"']([^\"']*+)")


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
        return b"<!-- %b -->" % super().mark(words).replace(b"--", b"- -")

    def cut(self, notice: str, max_bytes: int) -> str:
        return super().cut(f"<!-- {notice} -->" if notice and max_bytes > 2 * len(notice) else notice, max_bytes)

    def read(self, data: bytes) -> None:
        stack: list[tuple[int, bytes]] = [(-1, b"")]
        position = 0
        while piece := _XML_PIECE.search(data, position):
            name, attributes, text, closing = piece.groups()
            position = piece.end()
            if piece[0].endswith(b"<![CDATA["):
                position = self._read_section(data, piece.start(), stack[-1][0])
                continue
            names = [each for _, each in stack] if closing else []
            if closing and (closed := closing[2:-1].strip()) in names[1:]:
                del stack[len(names) - names[::-1].index(closed) :]
                opened = stack.pop()[0]
                self.companions.setdefault(opened, []).append(self.add(*piece.span(), opened, b"", b""))
                continue
            index = self.add(*piece.span(), stack[-1][0], name or b"", (text or b"").strip())
            if name and index and len(stack) == 1 and data.startswith(b"<?xml"):
                self.companions[index] = [0]
            for key, value in _ATTRIBUTE.findall(attributes or b""):
                self.nodes.describe(index, key.decode(), value[:_VALUE_BYTES].decode(errors="ignore"))
            if (
                name
                and text is None
                and not attributes.endswith(b"/")
                and name not in _VOID
                and len(stack) <= _MOST_DEPTH
            ):
                stack.append((index, name))

    def _read_section(self, data: bytes, start: int, parent: int) -> int:
        """Add the lines of a CDATA section, of which the first and the last go with any other, and give its end."""
        stop = end + 3 if (end := data.find(b"]]>", start)) >= 0 else len(data)
        first = last = -1
        for line in re.compile(rb"[^\n]+").finditer(data, start, stop):
            last = self.add(*line.span(), parent if first < 0 else first, b"", b"")
            first = last if first < 0 else first
        self.companions[first] = [last]
        return stop


# Python's repr


def _nested(depth: int) -> bytes:
    """What may stand between brackets, to some depth."""
    inner = rb"|[(\[{]%b[)\]}]" % _nested(depth - 1) if depth else b""
    return rb"(?:[^'\"()\[\]{}]++|%b%b)*+" % (_STRING, inner)


_STRING = rb"'(?:[^'\\\n]++|\\.)*+'|\"(?:[^\"\\\n]++|\\.)*+\""
_ROW = re.compile(rb"(?:[A-Za-z_][\w.]{0,60}+)?[(\[{](%b)[)\]}],?" % _nested(6))
_CELL = re.compile(
    rb"\s*+(?:(%b|\w++)(?:: |=))?((?:[^'\"()\[\]{},]++|%b|[(\[{]%b[)\]}])++)" % (_STRING, _STRING, _nested(5))
)
_FIRST_ROW = re.compile(rb"(?:\[\s*+|(?m:^))(?=(?:[A-Z][\w.]{0,60}+)?\(|\{'|\[['\d])")
_SPACE = re.compile(rb"\s*+")
_LEAST_ROWS = 4


class Rows(Tree):
    """A list of tuples, dicts or objects, on one line or many, as `str` writes what a query returned."""

    scales: ClassVar[Scales] = {"unit": 1}

    def __init__(self, output: Output, rows: list[tuple[int, int]]) -> None:
        super().__init__(output)
        self._rows = rows

    @classmethod
    def recognise(cls, output: Output) -> Self | None:
        data = output.cleaned
        for opening in list(_FIRST_ROW.finditer(data, 0, _TOP_BYTES))[:4] if len(data) < 40 * MAX_RANKED_UNITS else ():
            rows, position = [], opening.end()
            while len(rows) <= MAX_RANKED_UNITS and (row := _ROW.match(data, position)):
                rows.append(row.span())
                position = space.end() if (space := _SPACE.match(data, row.end())) else len(data)
            if _LEAST_ROWS <= len(rows) <= MAX_RANKED_UNITS and position - opening.end() > 0.75 * len(data):
                return cls(output, rows)
        return None

    def records(self) -> list[dict[str, str]]:
        return [self._cells(start, stop) for start, stop in self._rows]

    def read(self, data: bytes) -> None:
        top = self.add(0, self._rows[0][0], -1, b"", b"") if data[: self._rows[0][0]].strip() else -1
        if top >= 0:
            self.stops[top] = len(data[: self._rows[0][0]].rstrip())
        for start, stop in self._rows:
            index = self.add(start, stop, top, b"", b"")
            for key, value in self._cells(start, stop).items():
                self.nodes.describe(index, key, value[:_VALUE_BYTES])
        if rest := data[self._rows[-1][1] :].strip():
            start = data.index(rest[:1], self._rows[-1][1])
            self.companions[max(top, 0)] = [self.add(start, start + len(rest), -1, b"end", b"")]

    def counts(self, max_bytes: int) -> list[str]:
        lead = f"tidegate's counts of all {len(self._rows)} rows: "
        found = self._survey.counts(max_bytes - len(encode(lead))) if self._survey else ""
        return [lead + found] if found else []

    def _cells(self, start: int, stop: int) -> dict[str, str]:
        row = _ROW.match(self.output.cleaned, start, stop)
        cells = _CELL.findall(row[1]) if row else []
        return {
            key.decode().strip("'\"") or f"column {place}": value.decode()
            .strip()
            .removeprefix("Decimal(")
            .strip("'\")" if value.startswith(b"Decimal(") else "'\"")
            for place, (key, value) in enumerate(cells, 1)
        }
