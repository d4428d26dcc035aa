"""An HTML page as light Markdown, with its main content told apart from what surrounds it."""

import re
from collections import Counter
from itertools import accumulate
from typing import NamedTuple

from tidegate.tool_output._kinds.html.blocks import Block, BlockReader, Box, escape
from tidegate.tool_output._kinds.html.markup import HEADINGS, parse, squeeze, word_set

LINKS_HEADING = "# [Links in the text above]"
_LEAST_ARTICLE = 400  # Characters of prose.

_CLASS_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
_ASIDE_TAGS = word_set("nav aside footer dialog figcaption")
_ASIDE_WORDS = word_set(
    "ad ads advert advertisement author banner breadcrumb breadcrumbs byline caption complementary "
    "consent contentinfo cookie cookies credit dialog footer masthead menu modal nav navbar navigation newsletter "
    "popular popup promo recommended related share sharing sidebar signup sponsored subscribe tags toolbar "
    "trending widget"
)


class Page(NamedTuple):
    text: str
    main: list[bool]
    """For each line of `text`, whether it is main content."""


def read_page(html: str) -> Page | None:
    """The title and all the visible text of `html`. None if it has no text, or is too costly to parse."""
    if (parsed := parse(html)) is None:
        return None
    reader = BlockReader()
    reader.read(parsed.tree.body)
    blocks = reader.blocks
    _mark_main(blocks, reader.boxes, parsed.title)

    # A page that scripts would have filled in may still carry its text for search engines.
    meta = parsed.tree.css_first('meta[name="description" i], meta[property="og:description"]')
    description = (meta and meta.attributes.get("content")) or ""
    stated = max(parsed.article, description, key=len)
    if sum(block.size for block in blocks if block.main) < len(stated) / 2:
        blocks[:0] = [Block(escape(text), main=True) for line in stated.split("\n") if (text := squeeze(line))]
    return _write(parsed.title, blocks, reader.links) if blocks else None


def _mark_main(blocks: list[Block], boxes: list[Box], title: str) -> None:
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


def _headline(blocks: list[Block], title: str) -> int:
    """The place of the block that names the page, or -1."""
    like = [at for at, block in enumerate(blocks) if 2 * block.size > len(title) and block.bare in title]
    tops = [at for at, block in enumerate(blocks) if block.kind == "h1" and not block.is_link]
    return [*(at for at in like if blocks[at].kind in HEADINGS), *tops, *like, -1][0]


def _asides(boxes: list[Box], prose: list[int], headline: int, words: frozenset[str]) -> list[bool]:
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


def _write(title: str, blocks: list[Block], links: dict[str, str]) -> Page:
    first = next((block for block in blocks if block.kind in HEADINGS and block.main), None)
    if title:
        repeat = first if first and first.kind == "h1" and first.bare.casefold() in title.casefold() else None
        blocks = [Block(f"# {title}", "h1", main=True), *(block for block in blocks if block is not repeat)]
    if links:
        blocks += [Block(LINKS_HEADING, "h1"), *(Block(f"- [{text}]({href})", "li") for href, text in links.items())]
    last = max((at for at, block in enumerate(blocks) if block.main), default=0)
    texts: list[str] = []
    main: list[bool] = []
    previous = ""
    for at, block in enumerate(blocks):
        text = block.text
        if block.kind in HEADINGS and not block.main and at < last:
            text = escape(block.bare)  # Main content must not stand under the heading of a menu.
        if text:
            if texts and not (block.kind == previous and previous in ("li", "tr")):
                texts.append("")
                main.append(block.main)
            texts.append(text)
            main += [block.main] * (text.count("\n") + 1)
        previous = block.kind
    # Titles and JSON bypass the parser, so they may still hold lone surrogates.
    return Page("\n".join(texts).encode(errors="replace").decode(), main)
