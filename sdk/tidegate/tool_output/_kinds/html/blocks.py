"""Reads a page's visible text as blocks of light Markdown: headings, paragraphs, items, rows and code."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, repeat
from typing import TYPE_CHECKING

from tidegate.tool_output._kinds.html.markup import BLOCKS, HEADINGS, LISTS, squeeze, word_set

if TYPE_CHECKING:
    from selectolax.lexbor import LexborNode

_UNSEEN = word_set("annotation audio canvas datalist head select- svg template video")
_HIDDEN = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)
_DOWNLOAD = re.compile(r"\.(?:pdf|zip|gz|tgz|xz|bz2|whl|jar|deb|rpm|dmg|exe|msi|iso|csv|xlsx?|docx?)(?:$|[?#])")
_STRUCTURE = re.compile(r"#+(?: |$)|```|~~~|\||[-=]+$")


def escape(text: str) -> str:
    return f"\\{text}" if _STRUCTURE.match(text) else text


@dataclass(slots=True)
class Block:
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
        if self.kind in HEADINGS:
            return self.text.partition(" ")[2]
        return self.text[1:] if self.text[:1] == "\\" and _STRUCTURE.match(self.text, 1) else self.text.lstrip()

    @property
    def is_link(self) -> bool:
        return self.linked > 0.7 * self.size and self.kind not in ("tr", "pre")


@dataclass(slots=True)
class Box:
    """A block element, and the range of the blocks that it holds."""

    tag: str
    attributes: dict[str, str | None]
    index: int
    start: int
    stop: int = 0

    @property
    def is_main(self) -> bool:
        return self.tag == "main" or self.attributes.get("role") == "main"


class BlockReader:
    """Walks a tree once, turning its text into blocks."""

    def __init__(self) -> None:
        self.blocks: list[Block] = []
        self.boxes: list[Box] = []
        self.links: dict[str, str] = {}
        """The text of each address that is not shown in place."""
        self._parts: list[str] = []
        self._anchors: list[tuple[int, int, str, bool]] = []
        self._anchor: tuple[int, str, bool] | None = None
        self._heading = self._bullet = ""
        self._code = 0
        self._lists: list[Iterator[str]] = []
        """The bullets that each open list has yet to give."""

    def read(self, node: "LexborNode | None") -> None:
        path: list[tuple[LexborNode, str, Box | None]] = []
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

    def _enter(self, tag: str, attributes: dict[str, str | None]) -> Box | None:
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
        if tag not in BLOCKS:
            return None
        self._end_block()
        self._code += tag == "pre"
        if tag in LISTS:
            start = attributes.get("start") or ""
            numbers = count(int(start[:9]) if start.isdecimal() else 1)
            self._lists.append(map("{}. ".format, numbers) if tag == "ol" else repeat("- "))
        if tag in ("li", "dt"):
            self._bullet = "  " * min(len(self._lists) - 1, 3) + (next(self._lists[-1]) if self._lists else "- ")
        elif tag in HEADINGS:
            self._heading = tag
        self.boxes.append(box := Box(tag, attributes, len(self.boxes), len(self.blocks)))
        return box

    def _leave(self, box: Box) -> None:
        tag = box.tag
        self._end_block(ends_code=tag == "pre" and self._code == 1)
        self._code -= tag == "pre"
        del self._lists[len(self._lists) - (tag in LISTS) :]
        if tag in ("li", "dt"):
            self._bullet = ""
        elif tag in HEADINGS:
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
        if size := len(plain := squeeze(text)):
            kind = "pre" if self._code else self._heading or ("li" if self._bullet else "p")
            linked = self._write_links(size, kind) if self._anchors else 0
            if self._code:
                fence = "`" * max([3, *(len(run) + 1 for run in re.findall("```+", text))])
                text = "\n".join((fence, text.rstrip().lstrip("\n"), fence))
            else:
                text = squeeze("".join(parts)) if linked else plain
                text = f"{'#' * int(kind[1])} {text}" if self._heading else self._bullet + escape(text)
            self.blocks.append(Block(text, kind, size, linked))
            self._bullet = ""
        parts.clear()
        self._anchors.clear()

    def _write_links(self, size: int, kind: str) -> int:
        """Writes addresses in place where the links are the point, notes the rest, and counts the linked text."""
        parts = self._parts
        labels = [squeeze("".join(parts[start:stop])) for start, stop, _, _ in self._anchors]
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


def _data_rows(table: Box, boxes: list[Box], blocks: list[Block]) -> list[Block] | None:
    """The rows of a table that has just been read, or None if it only lays out the page."""
    rows: list[list[Box]] = []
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
    return [*written, Block("")]


def _grid(rows: list[list[Box]], header: list[Box] | None, blocks: list[Block]) -> list[Block]:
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
            written.append(Block(text, "tr", sum(b.size for b in held), sum(b.linked for b in held)))
    return written


def _span(cell: Box, name: str) -> int:
    value = cell.attributes.get(name)
    span = int(value[:4]) if value and value.isdecimal() else 1
    return max(span if name == "rowspan" else min(span, 30), 1)
