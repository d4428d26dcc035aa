"""Finds restrictions that a document states where they would not be obeyed."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from tidegate.knowledge._metadata import is_empty, spelling_of

# Other systems' names for access and validity

_WHO = (
    "(users?|groups?|roles?|teams?|principals?|identities|departments?|members|people|emails|tenants?|orgs?)"
    "(ids?|names?|emails?)?"
)
_RESTRICTS = re.compile(
    rf"""
    .*acls? | acl(entries|list|{_WHO}) | rbac
    | (read)?access(control(list)?|level|list|policy|rights|scope|tags?|{_WHO})? | accessible(by|to)
    | (allow(ed)?|deny|denied|authori[sz]ed|permitted|required|restricted|read|reader|viewer|security){_WHO}
    | (allow|deny)list | (user)?(roles|groups) | (role|group)ids | principals | readers | viewers
    | visibility | visibleto | sharedwith | restrictedto | restrictions? | entitlements | .+permissions?
    | permissions?(level|tags?|{_WHO}) | (data|security)?classification | (security)?clearance(level)?
    | security(level|label) | sensitivity(level|label) | confidentiality(level)? | privacy
    | (is)?(confidential|private|restricted|secret|draft|hidden|internal)
    | (is)?(internal|staff|employee|admin|agent|manager|member)s?only | audiences?
    | (valid|effective)(from|since|to|until|till|through|thru|date|start|end)(date)?
    | (expires?|expired|expiry|expiration)(at|on|date|time)? | embargo(ed)?(until|date)? | not(before|after)
    """,
    re.VERBOSE,
)
_OPENS = re.compile("(is)?(public|published)")


def looks_restricting(key: str, value: object) -> bool:
    """Whether a key that is not one of our fields seems to say who may read a document, or until when."""
    when = restricts_if(key)
    if when is None or is_empty(value):
        return False
    return when is (str(value).strip("\"' ").casefold() not in ("false", "no", "0"))


@lru_cache(maxsize=1024)
def restricts_if(key: str) -> bool | None:
    """True for a key like `private`, False for one like `public`, and None for any other."""
    spellings = spelling_of(key), spelling_of(key.rpartition(".")[2])  # flattening leaves keys like `fields.roles`
    return (
        True if any(map(_RESTRICTS.fullmatch, spellings)) else False if any(map(_OPENS.fullmatch, spellings)) else None
    )


# Front matter

CUT_OFF = "\0"
"""In place of a value that is in the next piece. No field can be read from it."""

_LONGEST_HEAD = 16_384
_START = r"(?:\s|\ufeff|ï»¿)*+"  # the last is a byte order mark that was read as Windows-1252
_KEY = r"""["']?([^\W\d][\w.-]{0,40}(?: [\w-]{1,20}){0,2})["']?"""
_ENTRY = re.compile(rf"[ \t]*+(?:- )?{_KEY}[ \t]*+[:=](.*)")
_FLAT_KEY = re.compile(r"(?:^|(?<= ))([a-z][\w-]{0,40})(?::| =)(?= |$)")
_FENCE = re.compile(r"(?:-{3,}|\+{3}|\.{3})\s*")
_OPENING = re.compile(rf"{_START}(?:(-{{3,}}|\+{{3}})(?:ya?ml|toml)?\s++)?")
_FIRST_KEY = re.compile(r"[a-z][\w-]{0,40}(?::| =)(?:\s|$)")
_STARTS_AS_YAML = re.compile(r"(?: *+- .*+\n)*+[a-z][\w-]{0,40}:(?:\s|$)")  # a cut may fall within a list
_CONTINUATION = re.compile(r"[ \t#\[\]\"'-]|$")
_COMMENT = re.compile(r"(?:^|\s)#(?: .*)?$")
_SENTENCE = re.compile(r"(?<![^\s,;])(?:[^\s,;]++ ++){3}[^\s,;]|[.!?:]$|: ")


class FrontMatter(NamedTuple):
    entries: list[tuple[str, str]]
    is_fenced: bool
    """Without a fence, which some loaders drop, the entries may also be ordinary text."""


def front_matter(text: str) -> FrontMatter | None:
    """The keys and values that `text` starts with, in YAML or TOML.

    No parser of either would do: splitters cut front matter anywhere and strip its indents, and loaders flatten it.
    """
    opening = _OPENING.match(text)
    assert opening is not None
    head, is_opened = text[opening.end() : opening.end() + _LONGEST_HEAD], bool(opening[1])
    is_yaml = _STARTS_AS_YAML.match(head)
    if not (is_opened or is_yaml or "\n---" in head or "\n+++" in head):
        return None
    lines, is_closed = _leading_lines(head)
    if is_opened and is_closed:
        return FrontMatter(list(_entries(lines)), is_fenced=True)
    if not (is_opened or is_closed or is_yaml):
        return None
    # With less than both fences to go by, an entry must have a key as a program writes it, and no sentence as a value.
    unfolded = [part for line in lines for part in _unflattened(line.removesuffix("+++"))]
    entries = [(key, value) for key, value in _entries(unfolded) if key[0].islower() and not _SENTENCE.search(value)]
    if entries and head.rstrip().endswith(f"{entries[-1][0]}:"):
        entries[-1] = entries[-1][0], CUT_OFF
    return FrontMatter(entries, is_fenced=is_opened or is_closed)


def _leading_lines(head: str) -> tuple[list[str], bool]:
    """The lines before a fence and True, or else those before the first line of prose and False."""
    lines = head.splitlines()
    prose = None
    for number, line in enumerate(lines):
        if _FENCE.fullmatch(line):
            # A value of several lines looks like prose once a splitter has stripped its indent.
            if prose is None or (_FIRST_KEY.match(head) and all(map(str.strip, lines[:number]))):
                return lines[:number], True
            break
        if number and prose is None and not (_ENTRY.match(line) or _CONTINUATION.match(line)):
            prose = number
    return lines[:prose], False


def _unflattened(line: str) -> list[str]:
    """`a: 1 b: 2` as two lines."""
    starts = [key.start() for key in _FLAT_KEY.finditer(line)] if _FIRST_KEY.match(line) else [0]
    return [line[start:end] for start, end in zip(starts, [*starts[1:], None], strict=True)]


def _entries(lines: list[str]) -> Iterator[tuple[str, str]]:
    """Each key at any depth. The items of a list, on the lines after their key, are joined with commas."""
    entries: list[tuple[str, list[str]]] = []
    for line in lines:
        if entry := _ENTRY.match(line):
            if entries and not any(entries[-1][1]) and line[0] in " \t-":
                entries[-1][1].append(line.strip())  # a nested mapping is a value too
            entries.append((entry[1].rpartition(".")[2], [_COMMENT.sub("", entry[2]).strip()]))
        elif entries and _CONTINUATION.match(line) and not line.startswith("#"):
            entries[-1][1].append(_COMMENT.sub("", line).strip())
    for key, parts in entries:
        yield key, re.sub(r"(?:^| )- ", ", ", " ".join(filter(None, parts))).strip(", \"'")
