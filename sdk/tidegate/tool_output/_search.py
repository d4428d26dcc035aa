"""Searches an original for literal text or a pattern, and shows each match with its place and its neighbours."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from typing import NamedTuple

from tidegate.projection._json import dumps
from tidegate.tool_output._budget import utf8_size
from tidegate.tool_output._forms import Form
from tidegate.tool_output._kinds import nearest_passages
from tidegate.tool_output._pages import largest_reply, leading, offset_start, remark
from tidegate.tool_output._rule import Rule

_CONTEXT_CHARS = 240
_CONTEXT_LINES = 2
_PIECE_CHARS = 1 << 20
_MOST_MATCHES = 10_000
_COMPARE_FORMS_CHARS = 1 << 21
_PASSAGES = 3
_PASSAGE_BYTES = 1_200
_QUERY_CHARS = 1_000

Span = tuple[int, int]


class SearchHits(NamedTuple):
    """What a search found in one form of a text."""

    form: Form
    total: int
    spans: Callable[[int], Iterable[Span]]
    """The start and stop of each match from an offset on."""
    counted_all: bool = True


def literal(needle: str) -> Callable[[Form], SearchHits]:
    """A search for `needle`. One in lower case ignores case.

    Failing that, it is for the needle without the ellipsis of a cut, and then for its spelling inside a JSON string.
    """
    fold = _folded if needle.islower() else str
    bare = needle.strip("…") or needle
    *first, last = dict.fromkeys(map(fold, (needle, bare, dumps(bare).decode()[1:-1])))

    def find(form: Form) -> SearchHits:
        haystack = fold(form.text)
        sought = next((spelling for spelling in first if spelling in haystack), last)

        def spans(start: int) -> Iterator[Span]:
            while (found := haystack.find(sought, start)) >= 0:
                start = found + len(sought)
                yield found, start

        return SearchHits(form, haystack.count(sought), spans)

    return find


def pattern(source: str) -> Callable[[Form], SearchHits]:
    """A search for a regular expression. It stops counting at `_MOST_MATCHES`."""
    from tidegate.tool_output._patterns import Pattern  # Imports regex.

    compiled = Pattern(source)

    def find(form: Form) -> SearchHits:
        first = list(islice(compiled.spans(form.text, 0), _MOST_MATCHES))
        if len(first) < _MOST_MATCHES:
            return SearchHits(form, len(first), lambda start: (span for span in first if span[0] >= start))
        return SearchHits(form, len(first), partial(compiled.spans, form.text), counted_all=False)

    return find


def most_matches(forms: Iterable[Form], find: Callable[[Form], SearchHits]) -> SearchHits | None:
    """The matches of the first form that has the most, or in a large text of the first that has any."""
    best = None
    for matches in map(find, forms):
        if matches.total > (best.total if best else 0):
            best = matches
        if best and len(best.form.text) > _COMPARE_FORMS_CHARS:
            break
    return best


def show_matches(matches: SearchHits, offset: int, line: int, max_lines: int, rule: Rule) -> str:
    """The matches from `offset` and `line` on that fit the rule, and beyond the first fit `max_lines` if it is set."""
    form, total = matches.form, matches.total
    start = max(offset_start(form.text, offset), form.line_start(line))
    spans = list(islice(matches.spans(start), _MOST_MATCHES))
    count = f"{total} match{'es' * (total != 1)} in all" if matches.counted_all else f"{total} matches or more"
    if not spans:
        return remark(f"No match from that {'offset' if offset else 'line'} on; {count}.", rule)

    def footer(following: int | None) -> str:
        ending = "end" if following is None else f"next offset={following}{' with the same search' * form.derived}"
        return f"[{count}{form.name and f', in {form.name}'}; {ending}]"

    def page(max_bytes: int) -> str:
        room, lines_left = max_bytes - len(footer(len(form.text))), max_lines or max_bytes
        shown: list[str] = []
        following = spans[-1][1] if len(spans) == _MOST_MATCHES else None
        for found, excerpt in _excerpts(form, spans, max_bytes, max_lines):
            room -= utf8_size(excerpt)
            lines_left -= excerpt.count("\n") - 1
            if room < 0 or (shown and lines_left < 0):
                following = max(found, start + 1)
                break
            shown.append(excerpt)
        return "".join(shown) + footer(following) if shown else ""

    place = footer(max(spans[0][1], start + 1))[1:-1]
    if not form.derived:
        place = f"match at offset {spans[0][0]}; next offset={max(spans[0][1], start + 1)}"
    return largest_reply(page, rule, len(form.text)) or remark(place, rule)


def show_nearest(form: Form, needle: str, rule: Rule) -> str:
    """The reply to a search with no match: the passages that share the most with it, best first."""
    missed = "No match. The search is for literal text; regex takes a pattern."
    spans = nearest_passages(form.text, needle[:_QUERY_CHARS], _PASSAGES)

    def page(max_bytes: int) -> str:
        reply = opening = f"[{missed} The nearest passages{form.name and f' in {form.name}'}:]"
        for start, stop in spans:
            heading = f"\n{form.headings()(start)}\n"
            room = min(max_bytes - utf8_size(reply + heading + "…"), _PASSAGE_BYTES)
            if room < min(stop - start, _CONTEXT_CHARS):
                break
            passage = leading(form.text[start:stop], 0, room)
            reply += heading + passage.rstrip("\n") + "…" * (len(passage) < stop - start)
        return "" if reply == opening else reply

    return largest_reply(page, rule, len(form.text)) or remark(missed, rule)


def _folded(text: str) -> str:
    # İ is the one letter that grows when lowered, which would shift offsets, and how Σ lowers depends on its place.
    pieces = (text[start : start + _PIECE_CHARS] for start in range(0, len(text), _PIECE_CHARS))
    return "".join(piece.replace("İ", "i").lower().replace("ς", "σ") for piece in pieces)


def _excerpts(form: Form, spans: list[Span], max_bytes: int, max_lines: int) -> Iterator[tuple[int, str]]:
    """The start of each match that no earlier excerpt shows whole, and its own excerpt under a heading."""
    text, heading = form.text, form.headings()
    context = min(_CONTEXT_CHARS, max_bytes // 16)
    lines = min((max_lines - 1) // 2, _CONTEXT_LINES) if max_lines else _CONTEXT_LINES
    shown = -1
    for found, end in spans:
        if end <= shown:
            continue
        whole = text[found:end]
        match = leading(whole, 0, max_bytes // 2)
        before = "\n".join(text[max(found - context, 0) : found].split("\n")[-lines - 1 :])
        after = "\n".join(text[end : end + context].split("\n")[: lines + 1])
        if "\n" in after and _splits_a_matching_line(text, end + len(after), spans):
            after = after.rpartition("\n")[0]
        start = max(found - len(before), min(shown + text.startswith("\n", shown), found))
        ending = after if match == whole else "\n[the match goes on]"
        shown = end + len(after) * (match == whole)
        # Where lines were joined, the lines before a match are no guide to its place.
        place = heading(found if form.line_starts else start)
        yield found, f"{place}\n{text[start:found]}{match}{ending}\n"


def _splits_a_matching_line(text: str, offset: int, spans: list[Span]) -> bool:
    """Whether `offset` lies within a line that holds a match, which is better shown in an excerpt of its own."""
    following = bisect_left(spans, (text.rfind("\n", 0, offset) + 1,))
    if following == len(spans) or offset == len(text):
        return False
    return text.find("\n", offset, max(spans[following][0], offset + 1)) < 0
