"""Parses HTML in time that grows with its size and no faster, or refuses it."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, field
from html import unescape
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from selectolax.lexbor import LexborHTMLParser

MAX_CHARACTERS = 8_000_000
MAX_TAGS = 200_000
MAX_ATTRIBUTES = 200
MAX_NESTING = 10_000_000
"""The sum of the depths of all tags, since a parser may search every open element at each one."""
_LONGEST_TITLE = 1000


def word_set(names: str) -> frozenset[str]:
    return frozenset(names.split())


HEADINGS = word_set("h1 h2 h3 h4 h5 h6")
_TABLE_PARTS = word_set("table caption thead tbody tfoot tr td th")
LISTS = word_set("ul ol menu dl")
BLOCKS = (HEADINGS | _TABLE_PARTS | LISTS) | word_set(
    "address article aside blockquote body center dd details dialog div dt fieldset figcaption figure footer form "
    "header hgroup hr legend li main nav p pre section summary"
)
_VOID = word_set("br hr meta")
# Tags that say nothing about the text. The parser implies the first three, and is slow to merge repeated ones.
_IGNORED = word_set("html head body area base col embed img input link param path source track use wbr")
_STRUCK = word_set("del s strike")
_FORMATTING = word_set("a b big code em font i nobr small strong tt u")
_STYLING = frozenset({"span", *(f"{name}-" for name in _FORMATTING - {"a"})})
# Elements that the next of their name ends, unless one of these was opened in between.
_ENDED_BY_NEXT = {"a-": BLOCKS, "p": BLOCKS, "option": BLOCKS}
_ENDED_BY_NEXT |= dict.fromkeys(("li", "dt", "dd"), LISTS | {"table"}) | dict.fromkeys(
    ("tr", "td", "th"), word_set("table")
)

_ATTRIBUTE = r"""[ \t\n\r\f/]*[^ \t\n\r\f/>][^ \t\n\r\f/>=]*(?:_=_(?:"[^"]*"?|'[^']*'?|[^ \t\n\r\f>]*)|)""".replace(
    "_", r"[ \t\n\r\f]*"
)
_MARKUP = re.compile(
    r"<(?:(?P<raw>(?i:script|style|title|textarea|xmp|iframe|noembed|noframes))(?=[\s/>])(?P<options>[^>]*)"
    r"(?:(?<=/)>|>?(?P<body>(?:[^<]*+<(?!/(?i:(?P=raw)))){0,5000}[^<]*+.*?)(?:</(?i:(?P=raw))[^>]*>?|\Z))"
    rf"|(?P<end>/?)(?P<name>[a-zA-Z][^ \t\n\r\f/>]*)(?P<attributes>(?:{_ATTRIBUTE}){{0,{MAX_ATTRIBUTES}}})"
    r"(?P<close>[ \t\n\r\f/]*>|[ \t\n\r\f/]*\Z|)"
    r"|!--(?:-?>|.*?(?:--!?>|\Z))|[!?/][^>]*>?|)",
    re.ASCII | re.DOTALL,
)
_ALTERNATIVE = re.compile(r"""\salt=(?:"([^"]*)"|'([^']*)'|(\S+))""")
_ARTICLE_BODY = re.compile(r'"articleBody"\s*:\s*(?=")')


class Parsed(NamedTuple):
    """A page's tree. Formatting elements have a dash after their names there, as in `a-`."""

    tree: "LexborHTMLParser"
    title: str
    article: str
    """The text that the page states for search engines, if any."""


class _TooCostlyError(Exception):
    """The markup is past a limit."""


def parse(html: str) -> Parsed | None:
    """None past one of this module's limits."""
    from selectolax.lexbor import LexborHTMLParser

    if len(html) > MAX_CHARACTERS:
        return None
    markup = _Markup()
    try:
        tree = LexborHTMLParser(_MARKUP.sub(markup.rewrite, html.removeprefix("\ufeff")).encode(errors="replace"))
    except _TooCostlyError:
        return None
    return Parsed(tree, markup.title, markup.article)


def squeeze(text: str) -> str:
    return " ".join(text.split())


def _hides(attributes: str) -> bool:
    """Whether a tag's unparsed attributes may hide it."""
    attributes = attributes.lower()
    return "hidden" in attributes or "none" in attributes


@dataclass
class _Markup:
    """Rewrites tags so that parsing takes linear time. The parser cannot be stopped once it has begun."""

    title: str = ""
    article: str = ""
    opened: list[str] = field(default_factory=list)
    tags: int = 0
    nesting: int = 0

    def rewrite(self, match: re.Match[str]) -> str:
        raw, options, body, end, name, attributes, close = match.groups()
        opened = self.opened
        self.tags += 1
        self.nesting += len(opened)
        if self.tags > MAX_TAGS or self.nesting > MAX_NESTING or (close == "" and match.end() < len(match.string)):
            raise _TooCostlyError
        if not name:
            return self._raw_text(raw.lower(), options, body or "") if raw else "&lt;" * (match[0] == "<")
        name = name.lower()
        if name in _IGNORED or name in _STRUCK:
            return "~~" if name in _STRUCK else self._alternative(attributes) if name == "img" else ""
        # The parser copies an unclosed formatting element into every later block, and rescans a select for each option.
        if name in _FORMATTING or name == "select":
            name += "-"
        if end:
            if opened and opened[-1] == name:
                return f"</{opened.pop()}>"
            return self._end(name, () if name == "table" else ("table",) if name in BLOCKS else BLOCKS)
        if name in _STYLING and name not in opened and not _hides(attributes):
            return ""  # Its end tag will find nothing open, and go too.
        ended = self._end(name, _ENDED_BY_NEXT[name]) if name in _ENDED_BY_NEXT else ""
        if name not in _VOID:
            if close.endswith("/>"):
                return f"{ended}<{name}{attributes}></{name}>"
            opened.append(name)
        return f"{ended}<{name}{attributes}{close}"

    def _alternative(self, attributes: str) -> str:
        """An image in a table's cell is often its value, such as a tick."""
        found = _ALTERNATIVE.search(attributes) if self.opened[-1:] == ["td"] else None
        return (found[1] or found[2] or found[3] or "").replace("<", "&lt;") if found else ""

    def _end(self, name: str, barriers: frozenset[str] | tuple[str, ...]) -> str:
        """End tags for `name` and all that is open inside it, which keeps the parser no deeper than `opened`."""
        if name in self.opened:
            for at in range(len(self.opened) - 1, -1, -1):
                if self.opened[at] == name:
                    return "".join([f"</{self.opened.pop()}>" for _ in self.opened[at:]])
                if self.opened[at] in barriers:
                    break
                self.nesting += 4  # A step here costs more than one of the parser's.
        return ""

    def _raw_text(self, name: str, options: str, body: str) -> str:
        if name == "title" and not self.title and "svg" not in self.opened:
            self.title = squeeze(unescape(body[:_LONGEST_TITLE]))
        elif name == "script" and "ld+json" in options and (key := _ARTICLE_BODY.search(body)):
            with suppress(ValueError):
                self.article = unescape(json.JSONDecoder(strict=False).raw_decode(body, key.end())[0])
        elif name in ("textarea", "xmp") and not _hides(options):
            return f"<pre>{body.replace('<', '&lt;')}</pre>"
        return ""
