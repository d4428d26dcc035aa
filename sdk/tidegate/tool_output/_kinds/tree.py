"""Trees, cut to their relevant and odd nodes under their ancestors. `Indented` reads one from indentation."""

import re
from abc import abstractmethod
from array import array
from typing import ClassVar, Self

import numpy as np

from tidegate.tool_output._arrays import Integers, Reals, closeness
from tidegate.tool_output._kinds.code import has_definitions
from tidegate.tool_output._kinds.columns import Survey
from tidegate.tool_output._kinds.layout import Layout, from_the_top, is_rankable
from tidegate.tool_output._kinds.log.signs import is_coloured, looks_like_log
from tidegate.tool_output._kinds.nodes import Nodes
from tidegate.tool_output._kinds.ranked import Ranked
from tidegate.tool_output._kinds.scoring import Scales
from tidegate.tool_output._output import COUNTS, Output

MOST_DEPTH = 100
_VALUE_BYTES = 200
_CELLS = (b"cell", b"gridcell", b"td", b"Cell")


class Tree(Ranked):
    """A kind whose units are the nodes of a tree."""

    scales: ClassVar[Scales] = {"unit": 1, "record": 1, "outer": 0.5, 400: 0.3}
    longest = 800

    def __init__(self, output: Output) -> None:
        super().__init__(output)
        self.nodes = Nodes()
        self.starts, self.stops = array("q"), array("q")
        self.companions: dict[int, list[int]] = {}
        self._survey: Survey | None = None
        self._cell = -1, 0
        self._values: dict[str, str] = {}

    @abstractmethod
    def read(self, data: bytes) -> None:
        """`add` each node."""

    def add(self, start: int, stop: int, parent: int, key: bytes, value: bytes) -> int:
        self.starts.append(start)
        self.stops.append(stop)
        if key in _CELLS:  # A row's cells belong to different columns.
            self._cell = parent, self._cell[1] + 1 if self._cell[0] == parent else 1
            key += b" %d" % self._cell[1]
        return self.nodes.add(parent, key.decode(), self._shared(value))

    def describe(self, index: int, key: bytes, value: bytes) -> None:
        """Give a node a value that has no unit of its own, such as an attribute."""
        self.nodes.describe(index, key.decode(), self._shared(value))

    def _shared(self, value: bytes) -> str:
        """Most values repeat, so one text serves them all."""
        text = value[:_VALUE_BYTES].decode(errors="ignore")
        return self._values.setdefault(text, text)

    def counts_scope(self) -> str:
        """The words that say what the counts cover."""
        return "over all of it"

    def lay_out(self) -> Layout:
        data = self.output.cleaned
        self.read(data)
        if not self.starts:  # Nothing but margins
            self.add(0, len(data.rstrip(b"\n")), -1, b"", b"")
        starts, stops, parents = np.array(self.starts), np.array(self.stops), np.array(self.nodes.parents, np.intp)
        self._survey = self.nodes.survey()
        self._values.clear()
        prior = np.maximum(from_the_top(starts, stops, self.output.reach), self._outer_levels(parents, stops - starts))
        prior += self.nodes.prior(self._survey)
        return Layout(data, starts, stops, prior, parents, self._companions_of, self.nodes.blocks())

    def _companions_of(self, index: int) -> list[int]:
        return self.companions.get(index, []) + self.nodes.names(index)

    def _outer_levels(self, parents: Integers, sizes: Integers) -> Reals:
        """The outer levels show what there is, as far down as all of a level takes little room."""
        depths, above = np.zeros(len(parents), np.intp), parents
        for _ in range(6):
            depths += above >= 0
            above = np.append(parents, -1)[above]
        down_to = np.cumsum(np.bincount(depths, sizes + 24))
        worth: Reals = closeness(down_to, self.output.reach / 8 + 1) * (down_to < self.output.reach / 2) / 2
        return worth[depths]

    def counts(self, max_bytes: int) -> list[str]:
        lead = f"{COUNTS} {self.counts_scope()}: "
        found = self._survey.counts(max_bytes - len(lead)) if self._survey else ""
        return [lead + found] if found else []


# Indented lines


_KEY = rb"\"[^\"\n]{1,99}\"|[\w./@$-]{1,99}(?: [A-Z]\w+){0,3}"
_INDENTED = re.compile(
    rb"(?m)^((?:%b)*+)(-(?: |$))?(?:uid=\S+ )?" % "[ \t]|│|├──|└──|\xa0".encode()
    + rb"(?:(%b):(?: ++|$)|(?<=[-\d] )([a-zA-Z]++)(?: (?=[\"\[])|$))?(.*)" % _KEY  # a key or a role, and its value
)
_KEYED = re.compile(rb"\s*+(?:- )?(?:%b):(?: |$)" % _KEY)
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
            return None if looks_like_log(output) else cls(output)
        keyed = sum(bool(_KEYED.match(line)) and not line.endswith((b";", b"):")) for line in sample) / len(sample)
        nested = sum(line.startswith((b" ", b"- ")) for line in sample) / len(sample)
        if output.focus.file_suffix() in ("yaml", "yml") and keyed > 0.1:
            return cls(output)
        is_yaml = nested > 0.4 and (keyed > 0.5 or (keyed > 0.25 and all(map(_KEYED.match, sample[:2]))))
        return cls(output) if is_yaml and not has_definitions(output.cleaned) and not looks_like_log(output) else None

    def read(self, data: bytes) -> None:
        stack = [(-1, -1)]
        has_documents = b"\n---\n" in data
        for line in _INDENTED.finditer(data):
            margin, dash, key, role, value = line.groups(b"")
            if not (dash or key or role or value.strip()):
                continue
            # A list may stand at its key's own indentation, and `---` opens a record of its own.
            opens_document = has_documents and (line[0] == b"---" or not self.starts)
            indent = 0 if opens_document else 1 + 2 * len(margin.decode()) + bool(dash)
            while stack[-1][1] >= indent or len(stack) > MOST_DEPTH:
                stack.pop()
            value = _REFERENCE.sub(b"", value) if role else value.rstrip(b", ").strip(b"\"'")
            if opens_document or (dash and key):  # A record, whose first field shares its line
                index = self.add(*line.span(), stack[-1][0], b"", b"")
                self.describe(index, key.strip(b'"'), value * bool(key))
            else:
                index = self.add(*line.span(), stack[-1][0], (key or role).strip(b'"'), value)
            stack.append((index, indent))
