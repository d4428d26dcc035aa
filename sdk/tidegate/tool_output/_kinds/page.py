"""An HTML page as light Markdown, with its main content told apart from what surrounds it."""

import json
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from html import unescape
from itertools import accumulate
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from selectolax.lexbor import LexborNode

MAX_CHARACTERS = 8_000_000
MAX_TAGS = 200_000
MAX_ATTRIBUTES = 200
MAX_NESTING = 10_000_000
"""The sum of the depths of all tags, since a parser may search every open element at each one."""
LINKS_HEADING = "# [Links in the text above]"
_LONGEST_TITLE = 1000
_LEAST_ARTICLE = 400  # Characters of prose.


def _names(names: str) -> frozenset[str]:
    return frozenset(names.split())


_HEADINGS = _names("h1 h2 h3 h4 h5 h6")
_TABLE_PARTS = _names("table caption thead tbody tfoot tr td th")
_LISTS = _names("ul ol menu dl")
_BLOCKS = (_HEADINGS | _TABLE_PARTS | _LISTS) | _names(
    "address article aside blockquote body center dd details dialog div dt fieldset figcaption figure footer form "
    "header hgroup hr legend li main nav p pre section summary"
)
_VOID = _names("br hr meta")
# Tags that say nothing about the text. The parser implies the first three, and is slow to merge repeated ones.
_IGNORED = _names("html head body area base col embed img input link param path source track use wbr")
_FORMATTING = _names("a b big code em font i nobr s small strike strong tt u")
_STYLING = frozenset({"span", *(f"{name}-" for name in _FORMATTING - {"a"})})
_UNSEEN = _names("annotation audio canvas datalist head select- svg template video")
# Elements that the next of their name ends, unless one of these was opened in between.
_ENDED_BY_NEXT = {"a-": _BLOCKS, "p": _BLOCKS, "option": _BLOCKS}
_ENDED_BY_NEXT |= dict.fromkeys(("li", "dt", "dd"), _LISTS | {"table"}) | dict.fromkeys(
    ("tr", "td", "th"), _names("table")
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
_HIDDEN = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)
_CLASS_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
_ASIDE_TAGS = _names("nav aside footer dialog figcaption")
_ASIDE_WORDS = _names(
    "ad ads advert advertisement author banner breadcrumb breadcrumbs byline caption complementary "
    "consent contentinfo cookie cookies credit dialog footer masthead menu modal nav navbar navigation newsletter "
    "popular popup promo recommended related share sharing sidebar signup sponsored subscribe tags toolbar "
    "trending widget"
)
_DOWNLOAD = re.compile(r"\.(?:pdf|zip|gz|tgz|xz|bz2|whl|jar|deb|rpm|dmg|exe|msi|iso|csv|xlsx?|docx?)(?:$|[?#])")
_STRUCTURE = re.compile(r"#+(?: |$)|```|~~~|\||[-=]+$")
_ARTICLE_BODY = re.compile(r'"articleBody"\s*:\s*(?=")')


class Page(NamedTuple):
    text: str
    main: list[bool]
    """For each line of `text`, whether it is main content."""


class _TooCostlyError(Exception):
    """The markup is past a limit."""


def read_page(html: str) -> Page | None:
    """The title and all the visible text of `html`. None if it has no text, or is past one of this module's limits."""
    from selectolax.lexbor import LexborHTMLParser

    if len(html) > MAX_CHARACTERS:
        return None
    markup = _Markup()
    try:
        tree = LexborHTMLParser(_MARKUP.sub(markup.rewrite, html.removeprefix("\ufeff")).encode(errors="replace"))
    except _TooCostlyError:
        return None
    reader = _Reader()
    reader.read(tree.body)
    blocks = reader.blocks
    _mark_main(blocks, reader.boxes, markup.title)

    # A page that scripts would have filled in may still carry its text for search engines.
    meta = tree.css_first('meta[name="description" i], meta[property="og:description"]')
    description = (meta and meta.attributes.get("content")) or ""
    stated = max(markup.article, description, key=len)
    if sum(block.size for block in blocks if block.main) < len(stated) / 2:
        blocks[:0] = [_Block(_escape(text), main=True) for line in stated.split("\n") if (text := _squeeze(line))]
    return _write(markup.title, blocks, reader.links) if blocks else None


def _squeeze(text: str) -> str:
    return " ".join(text.split())


def _hides(attributes: str) -> bool:
    """Whether a tag's unparsed attributes may hide it."""
    attributes = attributes.lower()
    return "hidden" in attributes or "none" in attributes


def _escape(text: str) -> str:
    return f"\\{text}" if _STRUCTURE.match(text) else text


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
        if name in _IGNORED:
            return ""
        # The parser copies an unclosed formatting element into every later block, and rescans a select for each option.
        if name in _FORMATTING or name == "select":
            name += "-"
        if end:
            if opened and opened[-1] == name:
                return f"</{opened.pop()}>"
            return self._end(name, () if name == "table" else ("table",) if name in _BLOCKS else _BLOCKS)
        if name in _STYLING and name not in opened and not _hides(attributes):
            return ""  # Its end tag will find nothing open, and go too.
        ended = self._end(name, _ENDED_BY_NEXT[name]) if name in _ENDED_BY_NEXT else ""
        if name not in _VOID:
            if close.endswith("/>"):
                return f"{ended}<{name}{attributes}></{name}>"
            opened.append(name)
        return f"{ended}<{name}{attributes}{close}"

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
            self.title = _squeeze(unescape(body[:_LONGEST_TITLE]))
        elif name == "script" and "ld+json" in options and (key := _ARTICLE_BODY.search(body)):
            with suppress(ValueError):
                self.article = unescape(json.JSONDecoder(strict=False).raw_decode(body, key.end())[0])
        elif name in ("textarea", "xmp") and not _hides(options):
            return f"<pre>{body.replace('<', '&lt;')}</pre>"
        return ""


@dataclass(slots=True)
class _Block:
    text: str
    kind: str = "p"
    """A heading's tag, "li", "tr", "pre" or "p"."""
    size: int = 0
    linked: int = 0
    """How many of its `size` visible characters are in links."""
    main: bool = False

    @property
    def bare(self) -> str:
        """The text without a heading's marks or an escape."""
        if self.kind in _HEADINGS:
            return self.text.partition(" ")[2]
        return self.text[1:] if self.text[:1] == "\\" and _STRUCTURE.match(self.text, 1) else self.text.lstrip()

    @property
    def is_link(self) -> bool:
        return self.linked > 0.7 * self.size and self.kind not in ("tr", "pre")


@dataclass(slots=True)
class _Box:
    """A block element, and the range of the blocks that it holds."""

    tag: str
    attributes: dict[str, str | None]
    index: int
    start: int
    stop: int = 0

    @property
    def is_main(self) -> bool:
        return self.tag == "main" or self.attributes.get("role") == "main"


class _Reader:
    """Walks a tree once, turning its text into blocks."""

    def __init__(self) -> None:
        self.blocks: list[_Block] = []
        self.boxes: list[_Box] = []
        self.links: dict[str, str] = {}
        """The text of each address that is not shown in place."""
        self._parts: list[str] = []
        self._anchors: list[tuple[int, int, str, bool]] = []
        self._anchor: tuple[int, str, bool] | None = None
        self._heading = self._bullet = ""
        self._lists = self._code = 0

    def read(self, node: "LexborNode | None") -> None:
        path: list[tuple[LexborNode, str, _Box | None]] = []
        while node is not None or path:
            if node is None:
                node, tag, box = path.pop()
                if box:
                    self._leave(box)
                elif tag == "a-":
                    self._end_link()
                    self._anchor = None
            elif (tag := node.tag or "") == "-text":
                self._parts.append(node.text_content or "")
            elif tag not in _UNSEEN and tag[0] != "-":
                attributes = node.attributes
                style = attributes.get("style")
                if attributes.get("hidden", "until-found") == "until-found" and not (style and _HIDDEN.search(style)):
                    path.append((node, tag, self._enter(tag, attributes)))
                    node = node.first_child
                    continue
            node = node.next

    def _enter(self, tag: str, attributes: dict[str, str | None]) -> _Box | None:
        if tag == "a-" and (href := attributes.get("href")):
            wanted = "download" in attributes or attributes.get("rel") == "next" or bool(_DOWNLOAD.search(href))
            self._end_link()
            self._anchor = (len(self._parts), href, wanted)
        elif tag == "br" and (self._code or self._heading):
            self._parts.append("\n")
        elif tag == "br":
            self._flush()
        elif tag in ("button", "label") or (tag == "sup" and self._parts and self._parts[-1][-1:].isdigit()):
            self._parts.append("^" if tag == "sup" else " ")
        if tag not in _BLOCKS:
            return None
        self._end_block()
        self._code += tag == "pre"
        self._lists += tag in _LISTS
        if tag in ("li", "dt"):
            self._bullet = "  " * min(self._lists - 1, 3) + "- "
        elif tag in _HEADINGS:
            self._heading = tag
        self.boxes.append(box := _Box(tag, attributes, len(self.boxes), len(self.blocks)))
        return box

    def _leave(self, box: _Box) -> None:
        tag = box.tag
        self._end_block(ends_code=tag == "pre" and self._code == 1)
        self._code -= tag == "pre"
        self._lists -= tag in _LISTS
        if tag in ("li", "dt"):
            self._bullet = ""
        elif tag in _HEADINGS:
            self._heading = ""
        elif tag == "table" and (rows := _data_rows(box, self.boxes, self.blocks)):
            self.blocks[box.start :] = rows
            del self.boxes[box.index + 1 :]
        box.stop = len(self.blocks)

    def _end_block(self, *, ends_code: bool = False) -> None:
        if ends_code or not self._code:
            self._flush()
        elif self._parts and not self._parts[-1].endswith("\n"):
            self._parts.append("\n")

    def _end_link(self) -> None:
        if self._anchor:
            start, href, wanted = self._anchor
            label = "".join(self._parts[start:]).strip()
            if href[0] == "#" and len(label) == 1 and not label.isalnum() and not self._code:
                del self._parts[start:]  # The mark of a permalink.
            elif label and not (self._heading and href[0] == "#"):
                self._anchors.append((start, len(self._parts), href, wanted))
                href = "#"  # A link around several blocks gives its address once.
            self._anchor = (0, href, wanted)

    def _flush(self) -> None:
        parts = self._parts
        if not parts:
            return
        self._end_link()
        text = "".join(parts)
        if size := len(plain := _squeeze(text)):
            kind = "pre" if self._code else self._heading or ("li" if self._bullet else "p")
            linked = self._write_links(size, kind) if self._anchors else 0
            if self._code:
                fence = "`" * max([3, *(len(run) + 1 for run in re.findall("```+", text))])
                text = "\n".join((fence, text.rstrip().lstrip("\n"), fence))
            else:
                text = _squeeze("".join(parts)) if linked else plain
                text = f"{'#' * int(kind[1])} {text}" if self._heading else self._bullet + _escape(text)
            self.blocks.append(_Block(text, kind, size, linked))
            self._bullet = ""
        parts.clear()
        self._anchors.clear()

    def _write_links(self, size: int, kind: str) -> int:
        """Writes addresses in place where the links are the point, notes the rest, and counts the linked text."""
        parts = self._parts
        labels = [_squeeze("".join(parts[start:stop])) for start, stop, _, _ in self._anchors]
        linked = sum(map(len, labels))
        leads = kind != "p" and not "".join(parts[: self._anchors[0][0]]).strip()
        for (start, stop, href, wanted), label in zip(self._anchors, labels, strict=True):
            href = "%20".join(href.split())
            if href and not href.lower().startswith(("#", "javascript:", "data:")):
                if kind != "pre" and (wanted or leads or linked >= 0.7 * size):
                    whole = "".join(parts[start:stop])
                    link = f"{' ' * whole[0].isspace()}[{label}]({href}){' ' * whole[-1].isspace()}"
                    parts[start:stop] = [link, *[""] * (stop - start - 1)]
                else:
                    self.links.setdefault(href, label)
            leads = False
        return linked


def _data_rows(table: _Box, boxes: list[_Box], blocks: list[_Block]) -> list[_Block] | None:
    """The rows of a table that has just been read, or None if it only lays out the page."""
    rows: list[list[_Box]] = []
    for at in range(table.index + 1, len(boxes)):
        box = boxes[at]
        if box.tag in ("table", "pre"):
            return None
        if box.tag == "tr":
            rows.append([])
        elif box.tag in ("td", "th") and rows:
            rows[-1].append(box)
    cells = [cell for row in rows for cell in row]
    filled = [row for row in rows if sum(cell.stop > cell.start for cell in row) > 1]
    if len(filled) < 2 or table.attributes.get("role") in ("presentation", "none"):
        return None
    header = filled[0] if all(cell.tag == "th" or cell.stop == cell.start for cell in filled[0]) else None
    if not header and any(cell.stop - cell.start > 3 for cell in cells):
        return None

    written = blocks[table.start : cells[0].start] + _grid(rows, header, blocks)
    if sum(block.size for block in written) != sum(block.size for block in blocks[table.start :]):
        return None  # Some text is not in the grid, and would be lost.
    # The empty block keeps these rows apart from those of a table that follows.
    return [*written, _Block("")]


def _grid(rows: list[list[_Box]], header: list[_Box] | None, blocks: list[_Block]) -> list[_Block]:
    """A block for each row, with each cell in its column. Empty if spans would leave the grid mostly empty."""
    written = []
    above: dict[int, tuple[int, str]] = {}
    room = 4 * sum(map(len, rows)) + 100
    for number, row in enumerate(rows):
        line = {column: text for column, (until, text) in above.items() if until > number}
        column = 0
        for cell in row:
            text = " ".join([block.bare for block in blocks[cell.start : cell.stop]]).replace("|", "\\|")
            while column in line:
                column += 1
            until = number + _span(cell, "rowspan")
            for _ in range(_span(cell, "colspan")):
                # A row may be shown without the one above it, so a short cell is repeated downwards.
                line[column], above[column] = text, (until, text if len(text) <= 40 else "")
                column, text = column + 1, ""
            if column > room:
                return []
        if (room := room - len(above)) < 0:
            return []
        if held := [block for cell in row for block in blocks[cell.start : cell.stop]]:
            text = f"| {' | '.join([line.get(column, '') for column in range(max(line) + 1)])} |"
            text += f"\n|{' --- |' * len(line)}" if row is header else ""
            written.append(_Block(text, "tr", sum(b.size for b in held), sum(b.linked for b in held)))
    return written


def _span(cell: _Box, name: str) -> int:
    value = cell.attributes.get(name)
    span = int(value[:4]) if value and value.isdecimal() else 1
    return max(span if name == "rowspan" else min(span, 30), 1)


def _mark_main(blocks: list[_Block], boxes: list[_Box], title: str) -> None:
    """Marks the blocks of the smallest element that holds most of the text, less its asides and stray links."""
    boxes = [box for box in boxes if box.stop > box.start]
    # Short scraps and linked text are what menus and labels are made of.
    prose = [max(block.size - 2 * block.linked - (20 if block.kind == "p" else 0), 0) for block in blocks]
    headline = _headline(blocks, title)

    aside = _asides(boxes, prose, headline, _ASIDE_WORDS | {"comment", "comments"})
    if sum(size for size, out in zip(prose, aside, strict=True) if not out) < _LEAST_ARTICLE:
        aside = _asides(boxes, prose, headline, _ASIDE_WORDS)  # With no article, the comments are a discussion.
    worth = [0 if out else size + block.size / 10 for block, size, out in zip(blocks, prose, aside, strict=True)]
    sums = [0.0, *accumulate(worth)]
    # One of several like elements is a post or a section, however long it is, and not the whole.
    alike = Counter((box.tag, box.attributes.get("class")) for box in boxes)
    start, stop = 0, len(blocks)
    for box in boxes:
        if sums[box.stop] - sums[box.start] >= 0.8 * sums[-1] > 0:
            if box.tag == "article" or box.is_main:
                start, stop = box.start, box.stop
                break
            if alike[box.tag, box.attributes.get("class")] == 1 and not 0 <= headline < box.start:
                start, stop = box.start, box.stop
    if start < headline and sum(prose[at] for at in range(start, headline) if not aside[at]) < 0.2 * sums[-1]:
        start = headline
    inside = [blocks[at] for at in range(start, stop) if not aside[at] or at == headline] or blocks
    listing = 3 * sum(block.linked for block in inside) > sum(block.size for block in inside)
    # A link that text follows may name that text, as in search results. A run of links is a menu.
    links = [False, *(block.is_link for block in inside), True]
    naming = {at for at in range(len(inside)) if links[at : at + 3] == [False, True, False]}
    for at, block in enumerate(inside):
        names = at in naming and (block.kind != "p" or 8 * len(naming) > len(inside))
        block.main = listing or names or not block.is_link


def _headline(blocks: list[_Block], title: str) -> int:
    """The place of the block that names the page, or -1."""
    like = [at for at, block in enumerate(blocks) if 2 * block.size > len(title) and block.bare in title]
    tops = [at for at, block in enumerate(blocks) if block.kind == "h1" and not block.is_link]
    return [*(at for at in like if blocks[at].kind in _HEADINGS), *tops, *like, -1][0]


def _asides(boxes: list[_Box], prose: list[int], headline: int, words: frozenset[str]) -> list[bool]:
    """For each block, whether it is in an element whose tag, or a name among `words`, sets it apart."""
    before = [0, *accumulate(prose)]
    main = next((box for box in boxes if box.is_main), None)
    aside = [False] * len(prose)
    for box in boxes:
        if aside[box.start]:
            continue
        get = box.attributes.get
        # The id of a section or a heading comes from its subject, which may well be menus or cookies.
        own_id = get("id") if box.tag in ("div", "ul", "ol", "table") and get("class") != "section" else ""
        names = _CLASS_WORD.findall(f"{get('class') or ''} {own_id or ''} {get('role') or ''}")
        if box.tag in _ASIDE_TAGS or not words.isdisjoint(map(str.lower, names)):
            # The content's own wrapper is often named for the sidebar that it makes room for.
            share = (before[box.stop] - before[box.start]) / (before[-1] or 1)
            wraps = box.start <= headline < box.stop and share > 0.1
            leads = before[box.start] - before[max(headline, 0)] < _LEAST_ARTICLE and share > 0.5
            if not (wraps or leads or (main and box.index <= main.index and box.stop >= main.stop)):
                aside[box.start : box.stop] = [True] * (box.stop - box.start)
    return aside


def _write(title: str, blocks: list[_Block], links: dict[str, str]) -> Page:
    first = next((block for block in blocks if block.kind in _HEADINGS and block.main), None)
    if title:
        repeat = first if first and first.kind == "h1" and first.bare.casefold() in title.casefold() else None
        blocks = [_Block(f"# {title}", "h1", main=True), *(block for block in blocks if block is not repeat)]
    if links:
        blocks += [_Block(LINKS_HEADING, "h1"), *(_Block(f"- [{text}]({href})", "li") for href, text in links.items())]
    last = max((at for at, block in enumerate(blocks) if block.main), default=0)
    texts: list[str] = []
    main: list[bool] = []
    previous = ""
    for at, block in enumerate(blocks):
        text = block.text
        if block.kind in _HEADINGS and not block.main and at < last:
            text = _escape(block.bare)  # Main content must not stand under the heading of a menu.
        if text:
            if texts and not (block.kind == previous and previous in ("li", "tr")):
                texts.append("")
                main.append(block.main)
            texts.append(text)
            main += [block.main] * (text.count("\n") + 1)
        previous = block.kind
    # Titles and JSON bypass the parser, so they may still hold lone surrogates.
    return Page("\n".join(texts).encode(errors="replace").decode(), main)
