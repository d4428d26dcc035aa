"""Turns the citation ids in an answer into numbered, linked sources for an end user."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import pairwise
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from pydantic import ValidationError

from tidegate._model import Model
from tidegate.knowledge._citations import Retrieved
from tidegate.knowledge._types import Citation

_ID = r"src-[0-9a-z]{1,32}(?![0-9A-Za-z])"
_REAL_ID = r"src-[0-9a-f]{10}(?![0-9A-Za-z])"
_AND = r"[\s,;，、；]+(?:and\s+)?"
_IDS = rf"{_ID} (?:{_AND}{_ID})*"
_LINK_TARGET = rf"\( (?!{_REAL_ID}) (?: [^\s()] | \([^\s()]*\) )* \)"
_CITATION = rf"""(?:
    # In brackets, with any address that the model linked it to. A word such as [src-layout](...) is an ordinary link.
      (?! \[ (?!{_REAL_ID}) {_ID} \]\( ) \\?[\[【] \^? \s* {_IDS} \s* \\? (?: \] (?:{_LINK_TARGET})? | 】)
    | \( (?={_REAL_ID}) {_IDS} \)
    # Bare, and no part of a path.
    | (?<![0-9A-Za-z/=\#.-]) {_REAL_ID} (?! [/-] | \.[0-9A-Za-z] )
)"""
_CODE_OR_CITATIONS = re.compile(
    rf"""(?<![`\\]) (?P<ticks>`++) .+? (?<!`) (?P=ticks) (?!`)
    | (?P<space>(?<=\S)[ ])? (?P<citations>{_CITATION} (?:,?[ ]?{_CITATION})*)""",
    re.VERBOSE | re.DOTALL,
)
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")

_WEB_ADDRESS = re.compile(r"https?://[^\s/\\?#]", re.IGNORECASE)
_BLANK_OR_CONTROL = re.compile(r"[\s\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]+")
# `>` and `&` are plain before a space, as in "Leave > Parents". The last three are where renderers link bare text.
_MARKUP = re.compile(r"[\\`*\[\]<~|$]|[>&](?! )|(?<![^\W_])_|_(?![^\W_])|@|:(?=//)|(?<=www)\.", re.IGNORECASE)


class NumberedSource(Model):
    """One place in one source. Its texts are as they were indexed, so escape them if you write your own HTML."""

    number: int
    """From 1, in order of first use."""
    label: str
    """The document's title, as a person would say it."""
    locator: str | None = None
    """The section, page or article."""
    version: str | None = None
    """The edition."""
    url: str | None = None
    """The citation's `uri`, percent-encoded, if that is an http or https address."""
    source_id: str | None = None
    """The id of the document. It is None if the history has lost its artifacts."""
    account_id: str | None = None
    """Its account, if that is a shared one and the history still has its artifacts."""
    ids: tuple[str, ...] = ()
    """The citation ids that the number stands for."""
    earlier: bool = False
    """True if it was retrieved only in earlier turns. The source, or access to it, may have changed since."""

    if TYPE_CHECKING:

        def __init__(
            self,
            *,
            number: int,
            label: str,
            locator: str | None = ...,
            version: str | None = ...,
            url: str | None = ...,
            source_id: str | None = ...,
            account_id: str | None = ...,
            ids: Iterable[str] = ...,
            earlier: bool = ...,
        ) -> None: ...


class NumberedAnswer(Model):
    """An answer whose citations are numbers, and the sources that they stand for."""

    text: str
    """The answer with `[1]`, `[2]` in place of its ids.

    The rest is as the model wrote it, its own links and bracketed numbers included, so sanitize it as you would any
    answer.
    """
    sources: tuple[NumberedSource, ...] = ()
    """In order of their numbers."""
    removed: tuple[str, ...] = ()
    """Ids that were taken out of the text: invented ones, and those that survive only in a summary or a read-back."""

    if TYPE_CHECKING:

        def __init__(
            self, *, text: str, sources: Iterable[NumberedSource] = ..., removed: Iterable[str] = ...
        ) -> None: ...

    @property
    def sources_markdown(self) -> str:
        """The sources as a Markdown list. Nothing in a label, a locator or an address can add markup to it."""
        # Bullets, since a numbered list would be renumbered after one that ends the answer.
        return "\n".join(f"- [{source.number}] {_markdown(source)}" for source in self.sources)


def number_sources(answer: str, current: Mapping[str, Retrieved], earlier: Mapping[str, Retrieved]) -> NumberedAnswer:
    """`current` and `earlier` hold what was retrieved, by id."""
    numbers: dict[str, int | None] = {}
    sources: dict[object, dict[str, Any]] = {}

    def number_of(id_: str) -> int | None:
        if id_ not in numbers:
            numbers[id_] = None
            if fields := _fields_of(id_, [turn[id_] for turn in (current, earlier) if id_ in turn]):
                # Without a source_id or an address, equal labels may be different sources.
                place = (*fields.values(), fields["source_id"] or fields["url"] or id_)
                source = sources.setdefault(place, {**fields, "number": len(sources) + 1, "ids": []})
                source["ids"].append(id_)
                numbers[id_] = source["number"]
        return numbers[id_]

    def markers(citations: str) -> str:
        cited = re.findall(_ID, re.sub(_LINK_TARGET, "", citations, flags=re.VERBOSE))
        return "".join(f"[{number}]" for number in sorted(set(filter(None, map(number_of, cited)))))

    text = "".join(block if is_code else _with_markers(block, markers) for block, is_code in _blocks(answer))
    listed = (NumberedSource(**each, earlier=current.keys().isdisjoint(each["ids"])) for each in sources.values())
    removed = (id_ for id_, number in numbers.items() if number is None)
    return NumberedAnswer(text=text, sources=tuple(listed), removed=tuple(removed))


def _blocks(answer: str) -> Iterator[tuple[str, bool]]:
    """The answer cut at the edges of its Markdown blocks, each piece with whether it is code."""
    from markdown_it import MarkdownIt  # Most programs that import this package never number an answer.

    lines = _LINE.findall(answer)
    blocks = [(token.type, token.map) for token in MarkdownIt().disable("inline").parse(answer) if token.map]
    code = {span[0] for kind, span in blocks if kind in ("fence", "code_block")}
    for start, stop in pairwise(sorted({0, len(lines), *(edge for _, span in blocks for edge in span)})):
        yield "".join(lines[start:stop]), start in code


def _with_markers(block: str, markers: Callable[[str], str]) -> str:
    def replacement(match: re.Match[str]) -> str:
        if match["ticks"]:
            return match[0]
        numbered = markers(match["citations"])
        return numbered and (match["space"] or "") + numbered

    return _CODE_OR_CITATIONS.sub(replacement, block)


def _fields_of(id_: str, retrievals: list[Retrieved]) -> dict[str, str | None] | None:
    """From a citation if one is left, or else from the record that the model was shown."""
    found = [(each.citation, each.account_id, True) for each in retrievals]
    for record in filter(None, (each.record for each in retrievals)):
        details = {key: record.get(key) for key in ("uri", "locator", "version")}
        found.append(({"source_id": id_, "label": record.get("source"), **details}, None, False))
    for fields, account_id, has_source_id in found:
        with suppress(ValidationError):
            citation = Citation.model_validate(fields)
            return {
                "label": citation.label,
                "locator": citation.locator,
                "version": citation.version,
                "url": _web_address(citation.uri),
                "source_id": citation.source_id if has_source_id else None,
                "account_id": account_id if isinstance(account_id, str) else None,
            }
    return None


def _web_address(uri: str | None) -> str | None:
    """Other schemes can run code or open local files."""
    uri = (uri or "").strip()
    return quote(uri, safe="%/:?#[]@!$&*+,;=") if _WEB_ADDRESS.match(uri) else None


def _markdown(source: NumberedSource) -> str:
    name = _as_text(source.label) or _as_text(source.source_id) or "Untitled"
    if url := _web_address(source.url):
        name = f"[{name}]({re.sub(r'&(?=[#0-9A-Za-z]+;)', '&amp;', url)})"
    return ", ".join(filter(None, [name, _as_text(source.locator), _as_text(source.version)]))


def _as_text(text: str | None) -> str:
    """One line that renders as itself. Chat interfaces read some backslash escapes as maths, so it uses none."""
    return _MARKUP.sub(lambda mark: f"&#{ord(mark[0])};", _BLANK_OR_CONTROL.sub(" ", text or "").strip())
