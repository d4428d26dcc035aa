"""Source code in any language, numbered or not. Its definitions are found by indentation and a few common words."""

import re
from array import array
from itertools import compress, count, pairwise
from typing import ClassVar, NamedTuple, Self

import numpy as np

from tidegate.tool_output._kinds.layout import Layout, Title, from_the_top, is_rankable, lines_of
from tidegate.tool_output._kinds.log.signs import is_coloured, looks_like_log
from tidegate.tool_output._kinds.ranked import Ranked
from tidegate.tool_output._kinds.scoring import Scales
from tidegate.tool_output._output import Output

_LINE_BYTES = 400
_SIGNATURE_LINES = 6
_DOCUMENTATION_DISCOUNT = 0.5

_SUFFIXES = frozenset(
    "py pyi js jsx mjs ts tsx vue go rs java kt scala cs c h cc cpp hpp m swift rb php pl lua sh bash "  # noqa: SIM905
    "ps1 sql r jl ex exs erl hs ml clj el dart zig tf proto css scss html htm toml ini".split()
)
_NUMBER = re.compile(rb" {0,8}(\d{1,7})(?:\t|: ?| ?\| ?|\xe2\x86\x92|$)")
_CODE = re.compile(
    rb"\s*+(?:(?:def|class|import|from \S+ import|return|raise|throw|elif|else|try|except|catch|finally|assert"
    rb"|async|await|func|fn|pub|impl|let|var|const|function|export|public|private|static|package|end|fi|done|echo"
    rb"|local|require|module|SELECT|FROM|WHERE|CREATE|INSERT)\b|(?:if|for|while|with)\b.{0,200}(?::|then|do)$"
    rb"|//|/\*|\*(?:/|$| @)|#[!a-z]|>>> |@[\w@]|\"\"\"|</?[a-zA-Z!?]"
    rb"|[\w.\[\]]{1,60} [-+:|]?= |[\w.]{1,60}\(.*\)$|\(def)"
)
_ENDINGS = (b";", b"{", b"(", b"):", b"),", b"[", b"*/")
_FENCED_OR_TITLED = re.compile(rb"\n(?:```|#{2,4} \w[^\n]*+\n\n|\.\. [a-z-]++::)")

_KEYWORD = re.compile(
    rb"(?:[a-z]+(?:\(\w+\))? ){0,4}?(?:(class|interface|trait|impl|struct|enum|module|mod|namespace|object|defmodule)"
    rb"|CREATE(?: OR REPLACE)?(?: UNIQUE| MATERIALIZED)? [A-Z]+(?: IF NOT EXISTS)?"
    rb"|def|defp|\(defn?-?|\(defun|func|fun|fn|function|sub|proc|procedure)(?:<[^>]*>)?\*? +"
    rb"(?:\([^)]*\) *(?=\w+[(\[]))?"
    rb"(?=[\w$])([\w$.:?!<>-]*[\w?!])(?= *(?:[(:{<\[;=]|$)| +(?:extends|implements|for|do|where|AS|ON)\b)"
)
_CALLABLE = re.compile(
    rb"(?:[\w$<>\[\],*&:.?~]+ +)*+[*&]*([\w$:~]+) ?\((?:.*\{$|[^;]*\)[\w ,]*$|[^;]*[,(]$|$)"
    rb"|(?:[a-z]+ +)*+([\w$.]+) ?[=:].*(?:=>|function\b.*) ?[{(]$"
)
_CONTROL = re.compile(
    rb"(?:if|else|elif|elsif|unless|for|foreach|while|do|switch|case|match|when|try|catch|except|finally|with|using"
    rb"|return|raise|throw|yield|await|new|assert|from|import|go|defer|SELECT|FROM|WHERE)\b|[^\w(\[.$]"
)
_NAME = re.compile(rb"[^=({]{1,60}")
_STRING = re.compile(rb"(\"{3}|'{3})|\"(?:[^\"\\]++|\\.)*+\"?|'(?:[^'\\]++|\\.)*+'?|#.*")
_BEFORE_STRING = (b":", b"=", b"(", b"[", b",", b"+", b"return")
_PART_OF_OUTPUT = re.compile(rb"==> |</?\w+_\w+>$|[\[.(<].{0,60}\b(?:truncated|omitted|clipped)\b")
_FILE_NAME = re.compile(rb"(==>) (.+) <==")
_DEFINED = re.compile(rb"\n {0,4}(?:(?:async )?def \w++\(|class \w++[(:]|from [\w.]++ import )")
_COMMON_KEYWORDS = (b"def ", b"class ", b"func ", b"fn ", b"function ")
_CLOSERS = (b")", b"]", b"}", b"{", b"</", b"where")
_PREAMBLES = (b"@", b"//", b"/*", b"*", b"#", b"--")


class Code(Ranked):
    """Definitions are kept whole where they fit, under the signatures that enclose them."""

    scales: ClassVar[Scales] = {"title": 0.5, "outer titles": 0.4, 400: 0.3, 1200: 0.7}
    needs_neighbours = True
    longest = 600

    _is_renumbered = False

    @classmethod
    def recognise(cls, output: Output) -> Self | None:
        data = output.cleaned
        if not is_rankable(data) or is_coloured(output):
            return None
        lines = [line for line in _unnumbered(output.sample) if line.strip()]
        share = sum(map(_looks_like_code, lines)) / max(len(lines), 1)
        suffix = output.focus.file_suffix()
        if suffix in _SUFFIXES and share >= 0.1:
            return cls(output)
        if share >= 0.03 and has_definitions(data) and b"\n```" not in data and b"\n.. " not in data:
            is_code = True
        else:
            is_code = share >= 0.25 and len(_FENCED_OR_TITLED.findall(data, 0, 1 << 16)) <= 3
        if not is_code or suffix in ("md", "rst", "txt"):
            return None
        return None if looks_like_log(output) else cls(output)

    def lay_out(self) -> Layout:
        data = self.output.cleaned
        starts, stops = lines_of(data)
        raw = data.split(b"\n")[: len(starts)]
        lines = _unnumbered(raw)
        found = _definitions(lines)
        shown = np.flatnonzero(found.is_shown)
        unit_of = np.append(np.cumsum(found.is_shown) - 1, -1)
        titles = []
        for line, level, name in found.titles:
            number = int(match[1]) if lines is not raw and (match := _NUMBER.match(raw[line])) else 0
            titles.append(Title(int(unit_of[line]), level, name, number))
            self._is_renumbered |= number not in (0, line + 1)
        parents, owners = unit_of[np.array(found.parents)[shown]], unit_of[np.array(found.owners)[shown]]
        # A class is too much to keep whole for the sake of one of its lines.
        wholes = np.where(np.isin(owners, parents[[title.unit for title in titles]]), 0, owners + 1)
        signatures = {int(unit_of[line]): unit_of[rest].tolist() for line, rest in found.signatures.items()}
        starts, stops = starts[shown], stops[shown]
        prior = from_the_top(starts, stops, self.output.reach, end=False)
        prior[-1] += (parents[-1] < 0) / 2  # The last line may be a harness's note.
        emphasis = 1 - _DOCUMENTATION_DISCOUNT * np.array(found.documents)[shown]
        return Layout(data, starts, stops, prior, parents, signatures.get, {"whole": wholes}, titles, emphasis)

    def mark(self, words: str) -> bytes:
        """The file's own line numbers must not be taken for those of the result, which read-back counts."""
        is_ambiguous = self._is_renumbered and words.startswith("line") and not self.output.in_string
        return super().mark(f"output {words}" if is_ambiguous else words)


def has_definitions(data: bytes) -> bool:
    """Python can be mostly docstrings, or fields that look like YAML."""
    return len(_DEFINED.findall(data, 0, 1 << 16)) >= 3


def _looks_like_code(line: bytes) -> bool:
    closes_block = line.endswith(b"}") and b"{" not in line
    return closes_block or line.endswith(_ENDINGS) or bool(_CODE.match(line, 0, _LINE_BYTES))


def _unnumbered(lines: list[bytes]) -> list[bytes]:
    """`lines` without their numbers, or the same list if few have one."""
    sample = lines[:: len(lines) // 32 + 1]
    if 2 * sum(bool(_NUMBER.match(line)) for line in sample) <= len(sample):
        return lines
    return [line[number.end() :] if (number := _NUMBER.match(line)) else line for line in lines]


class _Definitions(NamedTuple):
    parents: "array[int]"
    """For each line, the first line of the definition that encloses it, or -1."""
    owners: "array[int]"
    """The same, except that a signature, its decorators and its comment belong to their own definition."""
    documents: "array[int]"
    """Whether the line is documentation, which gives way before the code that it describes."""
    is_shown: list[bool]
    """False for a blank line, which is shown only between two others."""
    signatures: dict[int, list[int]]
    """The further lines of a signature."""
    titles: list[tuple[int, int, str]]


def _definitions(lines: list[bytes]) -> _Definitions:
    texts = [line.strip()[:_LINE_BYTES] for line in lines]
    found = _Definitions(array("q"), array("q"), array("b"), list(map(bool, texts)), {}, [])
    indents = [len(line) - len(line.lstrip()) for line in lines]
    stack = [(-1, -2, True)]  # The line and indentation of each open definition, and whether it holds others.
    quotes = above = b""
    opens = [False] * len(lines)
    for place, below in pairwise(compress(count(), texts)):
        opens[place] = indents[below] > indents[place] or texts[below] == b"{"
    for place, text in enumerate(texts):
        if _PART_OF_OUTPUT.match(text):  # Quotes do not pair up across another file's name, or a part left out.
            quotes = b""
        in_string = bool(quotes)
        keyword = (
            _KEYWORD.match(text) if not in_string and (opens[place] or text.startswith(_COMMON_KEYWORDS)) else None
        )
        if text.startswith(b"==> "):
            keyword, indents[place], stack[1:] = _FILE_NAME.match(text), -1, []
        is_statement = bool(text) and not in_string and not (text.startswith(b"#") and not indents[place])
        if is_statement:
            stays = text.startswith(_CLOSERS) or text == b"end"
            while indents[place] + stays <= stack[-1][1]:
                stack.pop()
        found.parents.append(stack[-1][0])
        name = keyword[2] if keyword else b""
        if is_statement and not name and opens[place] and stack[-1][2]:
            name = _unmarked(text, indents[place], len(stack))
        if name:
            found.titles.append((place, len(stack), name.decode(errors="ignore").strip()))
            stack.append((place, indents[place], not keyword or bool(keyword[1])))
            _claim_edges(found, texts, place)
        found.owners.append(stack[-1][0])
        found.documents.append(in_string or text.startswith((b'"""', b"* ", b"*/", b"/**")) or text == b"*")
        if b'"""' in text or b"'''" in text:
            quotes = _open_quotes(quotes, lines[place].strip(), above)
        above = text or above
    return found


def _open_quotes(quotes: bytes, text: bytes, above: bytes) -> bytes:
    """The triple quotes that are open after a line, given those that were open before it."""
    position = 0
    while True:
        if quotes:
            if (end := text.find(quotes, position)) < 0:
                return quotes
            quotes, position = b"", end + 3
        if not (token := _STRING.search(text, position)):
            return b""
        quotes, position = token[1] or b"", token.end()
        # A listing can start inside a string. Quotes that end a line then close it, unless code leads up to them.
        leading = text[: token.start()].rstrip(b"rfbu ") or above
        if (
            position == len(text)
            and leading
            and not (leading.endswith(_BEFORE_STRING) or leading.startswith((b"#", b"<")))
        ):
            return b""


def _unmarked(text: bytes, indent: int, depth: int) -> bytes:
    """The name of a definition that has no keyword: a function as C or Java writes it, or any block at the top."""
    if _CONTROL.match(text) or text.startswith(_PREAMBLES):
        return b""
    if (callable_ := _CALLABLE.match(text)) and (text.endswith(b"{") or b" " in text.partition(b"(")[0] or depth == 1):
        return callable_[1] or callable_[2]
    return name[0] if depth == 1 and not indent and (name := _NAME.match(text)) else b""


def _claim_edges(found: _Definitions, texts: list[bytes], place: int) -> None:
    above = place - 1
    while above >= 0 and texts[above].startswith(_PREAMBLES):
        found.owners[above], above = place, above - 1
    unclosed = 0
    for below in range(place, min(place + _SIGNATURE_LINES, len(texts))):
        unclosed += texts[below].count(b"(") - texts[below].count(b")")
        if unclosed <= 0:
            if below > place:
                found.signatures[place] = list(range(place + 1, below + 1))
            break
