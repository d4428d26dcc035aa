"""Answers the model's request for part of an original: a page, some lines, a search or a query."""

from collections.abc import Callable
from typing import NamedTuple

from tidegate._errors import StoreError
from tidegate._steps import Call, Steps
from tidegate._telemetry import warn
from tidegate.tool_output._budget import remaining_rule
from tidegate.tool_output._forms import CLEANED, Form, forms_of, view_of
from tidegate.tool_output._originals import READ_AS_FILE, unpack
from tidegate.tool_output._pages import (
    NoAnswerError,
    line_number,
    offset_start,
    read_lines,
    read_page,
    remark,
    without_surrogates,
)
from tidegate.tool_output._process import READ_TOOL
from tidegate.tool_output._queries import Answer, run_query
from tidegate.tool_output._redaction import RedactionError, Redactor
from tidegate.tool_output._rule import Rule
from tidegate.tool_output._search import literal, most_matches, pattern, show_matches, show_nearest

_IF_SAFE = "The original tool did run: call it again only if that has no side effects."
_EXPIRED = f"No output has that handle here: it is mistyped or has expired. {_IF_SAFE}"
_UNAVAILABLE = f"The stored output cannot be read just now. Try again. {_IF_SAFE}"
_WITHHELD = "Withheld by tidegate: the reply could not be redacted."

Redact = Callable[[str], str]


class Query(NamedTuple):
    """What the model asks of an original. An empty text or a 0 is an argument that was not given."""

    search: str = ""
    offset: int = 0
    regex: str = ""
    start_line: int = 0
    max_lines: int = 0
    jmespath: str = ""


def read_original(
    loading: Steps[bytes | None],
    query: Query,
    rule: Rule,
    redact: Redactor | None = None,
    *,
    otherwise: Callable[[], tuple[bytes | None, str]] | None = None,
) -> Steps[str]:
    """The reply of the read-back tool, for the original that `loading` gives. It is valid UTF-8.

    The original was redacted before it was stored. `redact` is for the texts that are derived from it.
    `otherwise` looks elsewhere for one that cannot be loaded, and also gives what the reply must open with.
    """
    packed, caveat, missing = None, "", _EXPIRED
    try:
        packed = yield from loading
    except StoreError as error:
        warn("tool_output", "The original of a cut tool result could not be read. %s", error)
        missing = _UNAVAILABLE
    if packed is None and otherwise:
        packed, caveat = yield Call.function(READ_TOOL, otherwise)
    if packed is None or (room := remaining_rule(caveat, rule)) is None:
        return remark(missing, rule)
    reply: str = yield Call.function(READ_TOOL, _reply, packed, query, room, redact)
    return caveat + reply


def _reply(packed: bytes, query: Query, rule: Rule, redact: Redactor | None) -> str:
    if (original := unpack(packed)) is None:
        return remark(_EXPIRED, rule)

    def redacted(text: str) -> str:
        return without_surrogates(redact(text) if redact else text)

    try:
        return _answer(without_surrogates(original.text), original.view, query, rule, redacted)
    except NoAnswerError as error:
        return remark(str(error), rule)
    except RedactionError:
        return remark(_WITHHELD, rule)


def _answer(text: str, view: str | None, query: Query, rule: Rule, redact: Redact) -> str:
    if query.max_lines < 0:
        raise NoAnswerError("max_lines cannot be negative. For the last lines, give a negative start_line.")
    if query.search and query.regex and query.search != query.regex:
        raise NoAnswerError("Give search or regex, not both.")
    if not query.jmespath:
        return _read(text, view or None, query, rule, redact)
    answer = run_query([text, redact(view)] if view else [text], query.jmespath, redact)
    caveat = f"[The result may be short. {answer.caveat}]\n" if answer.caveat else ""
    if (room := remaining_rule(caveat, rule)) is None:
        raise NoAnswerError(answer.caveat)
    if answer.is_empty or query == Query(jmespath=query.jmespath):
        return f"{answer.as_json(room)}\n{caveat}".rstrip("\n")
    # A page ends in a line of its own.
    return caveat + _read_result(answer, query._replace(jmespath=""), room, redact, is_file=view == READ_AS_FILE)


def _read_result(answer: Answer, query: Query, rule: Rule, redact: Redact, *, is_file: bool) -> str:
    text = answer.as_text()
    view = view_of(text, is_file=is_file) if isinstance(answer.tree, str) else None
    if view is not None and query == Query(offset=query.offset):
        # A cut counts a string's characters as it shows them.
        text = redact(view)
    return _read(text, view, query, rule, redact)


def _read(text: str, view: str | None, query: Query, rule: Rule, redact: Redact) -> str:
    if query == Query(offset=query.offset):
        return read_page(text, query.offset, rule)

    lined = Form(text) if view is None else Form(redact(view), CLEANED, derived=True)
    line = line_number(lined.text, query.start_line)
    if query.search or query.regex:
        return _search(text, lined, line, query, rule, redact)
    start = max(lined.line_start(line), offset_start(lined.text, query.offset))
    if start >= len(lined.text):
        raise NoAnswerError(f"Nothing at that offset: {lined.name or 'the output'} has {len(lined.text)} characters.")
    return read_lines(lined.text, start, query.max_lines, rule, lined.name)


def _search(text: str, lined: Form, line: int, query: Query, rule: Rule, redact: Redact) -> str:
    """`lined` is the text whose lines the model knows: `text`, or a view of it, which is then searched first."""
    find = pattern(without_surrogates(query.regex)) if query.regex else literal(without_surrogates(query.search))
    if not lined.derived:
        spans_values = bool(query.regex) or any(sign in query.search for sign in '"[]{},:')
        matches = most_matches(forms_of(text, redact, with_compact=spans_values), find)
    elif not (matches := most_matches([lined], find)):
        # The original's own line numbers would be taken for the view's.
        matches, line = most_matches([Form(text, "the raw output only", line_starts=())], find), 1
    if matches:
        return show_matches(matches, query.offset, line, query.max_lines, rule)
    if query.regex:
        return remark("No match for that regex.", rule)
    return show_nearest(lined, without_surrogates(query.search), rule)
