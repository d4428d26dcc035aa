"""All that an adapter needs to limit a tool's result and to let the model read back what was cut.

The adapter picks a `Limit`, describes the result as `Part`s and hands them to a `Limiter`. It saves the limiter's
originals before the model sees the new result, and serves them through `read_original`.
To bound a whole history, it describes that as `Step`s and asks a `Compactor` what to show.
"""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any, Literal, NamedTuple

from tidegate._telemetry import Event
from tidegate.projection._allowlist import Record
from tidegate.projection._json import dumps, parse, to_tree
from tidegate.projection._policy import Policy, hides_fields
from tidegate.tool_output._budget import (
    DEFAULT_RULE,
    Limit,
    LimitTable,
    fit_together,
    fits,
    matches_any,
    remaining_rule,
    rules_for_parts,
    utf8_size,
)
from tidegate.tool_output._compaction import Compactor, drop_cached_excerpts
from tidegate.tool_output._focus import MOST_TURNS, NO_FOCUS, Focus
from tidegate.tool_output._history import Result, Shrunk, Step
from tidegate.tool_output._originals import READ_AS_FILE, Originals, Owner, RunStorage, handle_for, pack
from tidegate.tool_output._process import READ_TOOL, Shortened, process, shorten
from tidegate.tool_output._read_back import Query, read_original
from tidegate.tool_output._records import (
    TooLargeError,
    check_size,
    cut_reply,
    for_structured,
    records_as_text,
    records_in_structured,
    records_in_text,
    records_in_value,
    redacted_records,
    write_reply,
)
from tidegate.tool_output._redaction import REDACTION_FAILED, RedactionError, Redactor
from tidegate.tool_output._rule import Rule

__all__ = [
    "DEFAULT_RULE",
    "MOST_TURNS",
    "NO_FOCUS",
    "READ_TOOL",
    "Compactor",
    "Focus",
    "Limit",
    "LimitTable",
    "Limited",
    "Limiter",
    "Originals",
    "Outcome",
    "Owner",
    "Part",
    "Query",
    "RedactionError",
    "Redactor",
    "Result",
    "RunStorage",
    "Shrunk",
    "Step",
    "as_one_text",
    "drop_cached_excerpts",
    "hides_fields",
    "join_blocks",
    "matches_any",
    "plainly_fits",
    "project_value",
    "read_original",
]

_TOO_LARGE = "[Withheld by tidegate: the tool ran, but its result is too large to check. Ask for fewer records.]"
_RESULT_WITHHELD = "[Withheld by tidegate: the tool ran, but its result is not records that its allowlist can check.]"
_ERROR_WITHHELD = "[The tool failed. Its error text was withheld by tidegate, since its allowlist cannot check it.]"
_PART_WITHHELD = "Parts that are not records were withheld."
_CUT_TWICE = "[Cut by tidegate. The tool had already dropped part of its output"

_QUICK_CHARS = 32_000
_QUICK_PARTS = 16

Outcome = Literal["result", "error", "bad call"]
"""A bad call is one whose name or arguments were refused. Its error can only describe what the model sent."""


class Part(NamedTuple):
    """One piece of a result: text, media, or something else, which the model would read as JSON."""

    value: Any
    """The piece as the tool gave it. None for a text that tidegate wrote."""
    text: str | None = None
    is_media: bool = False
    may_be_record: bool = False
    """Whether it could be an item of a list of records, even if it also passes for text or media."""
    label: str | None = None
    """The title and address of a source that the model can cite. Its text is cut, and its label never."""


class Limited(NamedTuple):
    """A result within its limit."""

    content: str | list[Part] | None
    """One plain text, or parts whose `text` replaces that of their `value`. None if nothing had to change."""
    sizes: dict[str, int]
    """`bytes_before` and `bytes_after`, which leave media out."""
    reply: str | None
    """The JSON that a policy made, if there is one."""

    def structured(self) -> Any:
        """The reply as a value, to replace any structured copy of the result that the framework keeps."""
        try:
            return json.loads(self.reply or "null")
        except ValueError:
            return None


def plainly_fits(content: str | Iterable[Part], limit: Limit) -> bool:
    """Whether a result needs no work, where that can be told quickly enough for an event loop. It reads few parts."""
    if limit.policy is not None or limit.redact:
        return False
    if isinstance(content, str):
        return len(content) <= _QUICK_CHARS and fits(content, limit.rule)
    first = list(islice(content, _QUICK_PARTS + 1))
    if len(first) > _QUICK_PARTS or not _are_text_or_media(first):
        return False
    texts = _all_texts(first)
    return sum(map(len, texts)) <= _QUICK_CHARS and fit_together(texts, limit.rule)


def project_value(value: Any, policy: Policy) -> Any:
    """What a tool returned, as JSON of the allowed fields, before a framework can turn it into a repr.

    The budget is applied later, to the message, so that other middleware redacts whole values.
    """
    try:
        records = records_in_value(value, policy)
    except TooLargeError:
        return _TOO_LARGE if hides_fields(policy) else value
    if records is None:
        return _RESULT_WITHHELD if hides_fields(policy) else value
    return records_as_text(records, policy)


class Limiter:
    """Applies a limit to the results of one call, and counts what it cut.

    Without an owner, notices name no handle and no originals are kept. `focus` is called only if a text must be cut.
    """

    def __init__(self, limit: Limit, owner: Owner | None, focus: Callable[[], Focus]) -> None:
        self._focus = focus
        self._limit = limit
        self._owner = owner
        self.originals: dict[str, bytes] = {}
        """Packed, by handle."""
        self._partial_output = False
        self._made_cut = False
        self._bytes_removed = 0

    def apply(
        self, parts: list[Part], outcome: Outcome, structured: Any = None, *, partial_output: bool = False
    ) -> Limited:
        """The result within the limit. An allowlist withholds what it cannot check. Raises `RedactionError`.

        The caller redacts `parts` and `structured`, the result's copy as data, unless `Limit.projects_first`.
        `partial_output` says that the tool has dropped some of its output itself.
        """
        rule, policy, argument_errors, _ = self._limit
        self._partial_output = partial_output
        content: str | list[Part]
        reply = None
        if policy is None:
            content = self._cut_parts(parts, rule)
        elif outcome == "result":
            content, reply = self._project(parts, structured, policy, rule)
        elif outcome == "bad call":
            content = self._cut_parts(parts, argument_errors)
        elif policy.pass_errors or not hides_fields(policy):
            content = self._cut_parts(parts, rule)
        else:
            content = _withheld(_ERROR_WITHHELD, rule)
        return self._limited(parts, content, reply)

    def withhold(self, parts: list[Part]) -> Limited:
        """A notice in place of a result that could not be redacted."""
        return self._limited(parts, _withheld(REDACTION_FAILED, self._limit.rule), None)

    def event(self, tool: str | None) -> Event | None:
        """What to report, if anything was cut. `tool` is None for a name that the model may have made up."""
        counts = {"results_cut": 1, "bytes_cut": self._bytes_removed}
        return Event("tool_output", "cut", counts, details={"tool": tool}) if self._made_cut else None

    def _limited(self, parts: list[Part], content: str | list[Part], reply: str | None) -> Limited:
        before, after = _size(parts), utf8_size(content) if isinstance(content, str) else _size(content)
        self._bytes_removed += max(before - after, 0)
        return Limited(None if content is parts else content, {"bytes_before": before, "bytes_after": after}, reply)

    def _cut_parts(self, parts: list[Part], rule: Rule) -> str | list[Part]:
        """`parts` itself if it fits. Texts keep their places unless there are too many to cut apart."""
        if fit_together(_all_texts(parts), rule):
            return parts
        for choice in _ways_to_cut_apart(parts):
            room, texts = remaining_rule(_labels(choice), rule), _texts(choice)
            if room and (rules := rules_for_parts(texts, room)):
                cuts = map(self._cut_text, texts, rules)
                return [part if part.is_media else part._replace(text=next(cuts)) for part in choice]
        return _with_one_text(parts, self._cut_text(as_one_text(parts), rule), keep_media=True)

    def _project(
        self, parts: list[Part], structured: Any, policy: Policy, rule: Rule
    ) -> tuple[str | list[Part], str | None]:
        """The new content, and the JSON reply in it if there is one."""
        hides = hides_fields(policy)
        try:
            pages, notice = _pages_of_result(parts, structured, for_structured(policy, structured)), _RESULT_WITHHELD
        except TooLargeError:
            pages, notice = [None], _TOO_LARGE
        if not hides and (None in pages or (parts and not pages)):
            return self._cut_parts(parts, rule), None
        if pages and all(page is None for page in pages):
            return _withheld(notice, rule), None
        records = [record for page in pages for record in page or ()]
        if hides and self._limit.redact:
            if (redacted := redacted_records(records, self._limit.redact)) is None:
                return _withheld(REDACTION_FAILED, rule), None
            records = redacted
        note = _PART_WITHHELD if None in pages else ""
        reply = write_reply(records, policy, 0, note)
        if not fits(reply, rule):
            cut = partial(cut_reply, reply, records, policy, rule, note, redact=self._limit.redact, focus=self._focus())
            reply = self._cut(reply, cut)
        return _with_one_text(parts, reply, keep_media=not hides), reply

    def _cut_text(self, text: str, rule: Rule) -> str:
        return text if fits(text, rule) else self._cut(text, partial(self._shorten, text, rule))

    def _shorten(self, text: str, rule: Rule, handle: str | None) -> Shortened:
        if self._partial_output:
            # The usual notice offers "the rest", which nobody has.
            offer = f", so {READ_TOOL} handle={handle} has only the {{line_count}} lines that it kept" if handle else ""
            message = f"{rule.truncation_message} {_CUT_TWICE}{offer}.]".lstrip()
            rule, handle = rule.model_copy(update={"truncation_message": message}), None
        focus = self._focus()
        shortened = shorten(text, rule, handle=handle, focus=focus, redact=self._limit.redact)
        is_file = shortened.view is None and focus.file_suffix() is not None
        return shortened._replace(view=READ_AS_FILE) if is_file else shortened

    def _cut(self, text: str, shortener: Callable[..., Shortened]) -> str:
        """What `shortener(handle=...)` makes of `text`, which is kept if the notice had room for its handle."""
        handle = handle_for(self._owner, text) if self._owner else None
        shortened = shortener(handle=handle)
        self._made_cut |= shortened.cut
        if handle and shortened.cut and handle in shortened.text:
            self.originals[handle] = pack(text, shortened.view)
        return shortened.text


def _ways_to_cut_apart(parts: list[Part]) -> Iterator[list[Part]]:
    """The parts as they are. Then, if some can be cited, ever fewer of the leading ones, with the rest as one."""
    if not _are_text_or_media(parts):
        return
    yield parts
    count = len(parts) if _has_sources(parts) else 0
    while count:
        count //= 2
        rest = [part for part in parts[count:] if not part.is_media]
        joined = Part(None, _labelled(rest), label=f"tidegate: {len(rest)} more, joined")
        yield [*parts[:count], *(part for part in parts[count:] if part.is_media), joined]


def _pages_of_result(parts: list[Part], structured: Any, policy: Policy) -> list[list[Record] | None]:
    """The records of each part, or None for a part that holds something else. Failing those, the structured copy's."""
    texts, hides = _texts(parts), hides_fields(policy)
    check_size(texts)
    if texts == [_TOO_LARGE]:  # From `project_value`.
        raise TooLargeError
    pages = _pages_of_records(parts, policy)
    has_text = any(text.strip() for text in texts)
    if structured is None or any(page is not None for page in pages) or (has_text and not hides):
        return pages
    left_out = has_text or (hides and len(texts) < len(parts))
    return [records_in_structured(structured, policy), *[None] * left_out]


def _pages_of_records(parts: list[Part], policy: Policy) -> list[list[Record] | None]:
    if not hides_fields(policy) and _has_sources(parts):
        return [None]
    # A block that is read as a record keeps its text or media, unless an allowlist chooses among its fields.
    only_excludes = policy.exclude_fields and not policy.include_fields
    if not _are_records(parts) or (only_excludes and any(part.text is not None or part.is_media for part in parts)):
        return [
            None if part.text is None else records_in_text(part.text, policy)
            for part in parts
            if hides_fields(policy) or not part.is_media
        ]
    texts = [part.text for part in parts if part.text is not None]
    if len(texts) == len(parts) and None not in (pages := [records_in_text(text, policy) for text in texts]):
        return pages
    return [records_in_value([part.value for part in parts], policy)]


def as_one_text(parts: Sequence[Part]) -> str:
    """All that a model would read of some parts, without their media."""
    others = [part for part in parts if not part.is_media]
    if _has_sources(others) and _are_text_or_media(others):
        return _labelled(others)
    return _as_json([part.value for part in others]) if _are_records(others) else _joined(_texts(others))


def join_blocks(texts: list[str]) -> str:
    """`as_one_text` for plain texts, quick enough for every step of a history: it tells JSON by its brackets alone."""
    are_json = len(texts) > 1 and all(text[:1] + text[-1:] in ("{}", "[]") for text in texts)
    return "[" + ",".join(texts) + "]" if are_json else "\n".join(texts)


def _labelled(parts: Sequence[Part]) -> str:
    return "\n\n".join(f"{part.label or ''}\n{part.text}".lstrip("\n") for part in parts)


def _has_sources(parts: Sequence[Part]) -> bool:
    return any(part.label is not None for part in parts)


def _are_text_or_media(parts: Sequence[Part]) -> bool:
    return all(part.text is not None or part.is_media for part in parts)


def _are_records(parts: Sequence[Part]) -> bool:
    return any(part.may_be_record for part in parts) and all(isinstance(part.value, dict) for part in parts)


def _texts(parts: Sequence[Part]) -> list[str]:
    """What a model would read of each part that is not media."""
    return [_as_json(part.value) if part.text is None else part.text for part in parts if not part.is_media]


def _labels(parts: Sequence[Part]) -> str:
    return "".join(part.label or "" for part in parts)


def _all_texts(parts: Sequence[Part]) -> list[str]:
    return [*_texts(parts), *filter(None, [_labels(parts)])]


def _size(parts: Sequence[Part]) -> int:
    return sum(map(utf8_size, _all_texts(parts)))


def _as_json(value: Any) -> str:
    return dumps(to_tree(value)).decode()


def _joined(texts: list[str]) -> str:
    """An MCP server sends a list as one JSON block for each item, and that is best cut as the array that it was."""
    if len(texts) <= 1:
        return "".join(texts)
    try:
        for text in texts:
            parse(text)
    except ValueError:
        return "\n".join(texts)
    return "[" + ",\n".join(texts) + "]"


def _with_one_text(parts: list[Part], text: str, *, keep_media: bool) -> str | list[Part]:
    """`text` in place of all that is not media. A result that had no text parts and keeps no media becomes plain."""
    media = [part for part in parts if keep_media and part.is_media]
    if not media and all(part.text is None for part in parts):
        return text
    place = next((index for index, part in enumerate(parts) if not part.is_media), 0) if media else 0
    return [*media[:place], Part(None, text), *media[place:]]


def _withheld(notice: str, rule: Rule) -> str:
    return process(notice, rule.model_copy(update={"truncation": "head", "truncation_message": "…"}))
