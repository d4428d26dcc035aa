"""Source code in any language, numbered or not. Its definitions are found by indentation and a few common words."""

import re
from array import array
from pathlib import PurePosixPath
from typing import ClassVar, NamedTuple, Self

import numpy as np

from tidegate.tool_output._arrays import Integers
from tidegate.tool_output._focus import Focus
from tidegate.tool_output._kinds.log.signs import is_from_a_run, reports_a_failure
from tidegate.tool_output._kinds.ranked import Layout, Ranked, Scales, Title, from_the_top, is_rankable, lines_of
from tidegate.tool_output._output import Output

_LINE_BYTES = 400
_SIGNATURE_LINES = 6

_SUFFIXES = frozenset(
    "py pyi js jsx mjs ts tsx vue go rs java kt scala cs c h cc cpp hpp m swift rb php pl lua sh bash ps1 sql r jl ex "  # noqa: SIM905
    "exs erl hs ml clj el dart zig tf proto css scss html htm toml ini".split()
)
_NUMBER = re.compile(rb" {0,8}(\d{1,7})(?:\t|[:|] ?|\xe2\x86\x92|$)")
_CODE = re.compile(
    rb"\s*+(?:(?:def|class|import|from \S+ import|return|raise|throw|elif|else|try|except|catch|finally|assert"
    rb"|async|await|func|fn|pub|impl|let|var|const|function|export|public|private|static|package|end|fi|done|echo"
    rb"|local|require|module|SELECT|FROM|WHERE|CREATE|INSERT)\b|(?:if|for|while|with)\b.{0,200}(?::|then|do)$"
    rb"|//|/\*|\*(?:/|$| @)|#[!a-z]|>>> |@[\w@]|\"\"\"|</?[a-zA-Z!?]|[\w.\[\]]{1,60} [-+:|]?= |[\w.]{1,60}\(.*\)$|\(def)"
)
_ENDINGS = (b";", b"{", b"}", b"(", b"):", b"),", b"[", b"*/")
_FENCED_OR_TITLED = re.compile(rb"\n(?:```|#{2,4} \w[^\n]*+\n\n|\.\. [a-z-]++::)")

_KEYWORD = re.compile(
    rb"(?:[a-z]+(?:\(\w+\))? ){0,4}?(?:(class|interface|trait|impl|struct|enum|module|mod|namespace|object|defmodule)"
    rb"|def|defp|\(defn?-?|\(defun|func|fun|fn|function|sub|proc|procedure)(?:<[^>]*>)?\*? +(?:\([^)]*\) *(?=\w+[(\[]))?"
    rb"([\w$.:?!<>-]*[\w?!])(?= *(?:[(:{<\[;=]|$)| +(?:extends|implements|for|do|where)\b)"
)
_CALLABLE = re.compile(
    rb"(?:[\w$<>\[\],*&:.?~]+ +)*+[*&]*([\w$:~]+) ?\((?:.*\{$|[^;]*\)[\w ,]*$|[^;]*[,(]$|$)"
    rb"|(?:[a-z]+ +)*+([\w$.]+) ?[=:].*(?:=>|function\b.*) ?[{(]$"
)
_CONTROL = re.compile(
    rb"(?:if|else|elif|elsif|unless|for|foreach|while|do|switch|case|match|when|try|catch|except|finally|with|using"
    rb"|return|raise|throw|yield|await|new|assert|from|import|go|defer)\b|[^\w(<\[.#@$]"
)
_NAME = re.compile(rb"[^=({]{1,60}")
_CLOSERS = (b")", b"]", b"}", b"{", b"</", b"where")
_PREAMBLES = (b"@", b"//", b"/*", b"*", b"#", b"--")


class Code(Ranked):
    """Definitions are kept whole where they fit, under the signatures that enclose them."""

    scales: ClassVar[Scales] = {"unit": 0.3, "definition": 1, "name": 0.5, 600: 1}
    longest = 600
    outline_share = 0.12

    @classmethod
    def recognise(cls, output: Output) -> Self | None:
        data = output.cleaned
        if not is_rankable(data):
            return None
        lines = [line for line in _unnumbered(output.sample) if line.strip()]
        share = sum(line.endswith(_ENDINGS) or bool(_CODE.match(line, 0, _LINE_BYTES)) for line in lines) / (
            len(lines) or 1
        )
        named = suffix_read(output.focus)
        if named in _SUFFIXES and share >= 0.1:
            return None if b"\x1b[" in output.data else cls(output)
        is_document = named in ("md", "rst", "txt") or len(_FENCED_OR_TITLED.findall(data, 0, 1 << 16)) > 3
        return cls(output) if share >= 0.25 and not is_document and not _ran(output) else None

    def lay_out(self) -> Layout:
        data = self.output.cleaned
        starts, stops = lines_of(data)
        raw = data.split(b"\n")[: len(starts)]
        lines = _unnumbered(raw)
        found = _definitions(lines)
        numbers = {line: _NUMBER.match(raw[line]) if lines is not raw else None for line, _, _ in found.titles}
        titles = [
            Title(line, level, name, int(n[1]) if (n := numbers[line]) else 0) for line, level, name in found.titles
        ]
        parents, owners = np.array(found.parents), np.array(found.owners)
        blocks = {"definition": owners + 1, "name": _signatures(owners, titles)}
        prior = from_the_top(starts, stops, self.output.reach)
        return Layout(data, starts, stops, prior, parents, found.signatures, blocks, titles)


def suffix_read(focus: Focus) -> str:
    """The suffix of the file that the call reads, by a path among its arguments or a command such as `cat`."""
    for _, text in focus.texts_of_arguments():
        words = text[:1000].rpartition("&&")[2].partition("|")[0].split()
        if (
            words
            and "://" not in text
            and (len(words) == 1 or words[0] in ("cat", "nl", "head", "tail", "sed", "type"))
        ):
            if suffix := PurePosixPath(words[-1].strip("'\"")).suffix:
                return suffix[1:].lower()
    return ""


def _ran(output: Output) -> bool:
    return is_from_a_run(output) or reports_a_failure(output.cleaned)


def _unnumbered(lines: list[bytes]) -> list[bytes]:
    """`lines` without their numbers, or the same list if few have one."""
    sample = lines[:: len(lines) // 32 + 1]
    if 2 * sum(bool(_NUMBER.match(line)) for line in sample) <= len(sample):
        return lines
    return [line[number.end() :] if (number := _NUMBER.match(line)) else line for line in lines]


def _signatures(owners: Integers, titles: list[Title]) -> Integers:
    return owners + 1


class _Definitions(NamedTuple):
    parents: "array[int]"
    """For each line, the first line of the definition that encloses it, or -1."""
    owners: "array[int]"
    """The same, except that a signature, its decorators and its comment belong to their own definition."""
    signatures: dict[int, list[int]]
    """The further lines of a signature."""
    titles: list[tuple[int, int, str]]


def _definitions(lines: list[bytes]) -> _Definitions:
    found = _Definitions(array("q"), array("q"), {}, [])
    texts = [line.strip()[:_LINE_BYTES] for line in lines]
    indents = [len(line) - len(line.lstrip()) for line in lines]
    stack = [(-1, -1, True)]  # The line and indentation of each open definition, and whether it holds others.
    in_string = False
    for place, text in enumerate(texts):
        keyword = _KEYWORD.match(text) if not in_string or text.endswith(b"):") else None
        in_string &= keyword is None
        counts = bool(text) and not in_string and not (text.startswith(b"#") and not indents[place])
        if counts:
            stays = text.startswith(_CLOSERS) or text == b"end"
            while indents[place] + stays <= stack[-1][1]:
                stack.pop()
        found.parents.append(stack[-1][0])
        if counts and (name := keyword[2] if keyword else _unmarked(texts, indents, place, len(stack), stack[-1][2])):
            found.titles.append((place, len(stack), name.decode(errors="ignore").strip()))
            stack.append((place, indents[place], not keyword or bool(keyword[1])))
            _claim_edges(found, texts, place)
        found.owners.append(stack[-1][0])
        in_string ^= text.count(b'"""') % 2 == 1
    return found


def _unmarked(texts: list[bytes], indents: list[int], place: int, depth: int, holds_others: bool) -> bytes:
    """The name of a definition that has no keyword: a function as C or Java writes it, or any block at the top."""
    below = place + 1 + (place + 1 < len(texts) and not texts[place + 1])
    if below >= len(texts) or not holds_others or (indents[below] <= indents[place] and texts[below] != b"{"):
        return b""
    text = texts[place]
    if _CONTROL.match(text) or text.startswith(_PREAMBLES):
        return b""
    if (callable_ := _CALLABLE.match(text)) and (text.endswith(b"{") or b" " in text.partition(b"(")[0] or depth == 1):
        return callable_[1] or callable_[2]
    return name[0] if depth == 1 and not indents[place] and (name := _NAME.match(text)) else b""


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
