"""Keeps all the tool output of a conversation within a bound, by shrinking older results in batches.

A history is replayed step by step, and a batch sees no step after the one that set it off. So the same history always
comes out the same, and between batches a longer one only adds to it, which keeps a provider's prompt cache.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from tidegate.tool_output._budget import fair_shares, utf8_size
from tidegate.tool_output._excerpts import excerpt_of_result, handle_in, without_notices
from tidegate.tool_output._focus import MOST_TURNS, Focus, both_ends
from tidegate.tool_output._originals import HANDLE_CHARS, Owner, handle_for
from tidegate.tool_output._passages import LEAST_SHARE_BYTES, OlderResult, share_out, values_in
from tidegate.tool_output._process import READ_TOOL
from tidegate.tool_output._redaction import RedactionError, Redactor

MEDIA_BYTES = 6000
"""What an image, a sound or a file counts for: about the 1,500 tokens of a screenshot, whatever its encoded size."""

_STEPS_AHEAD = 6
"""A batch tries to leave room for so many steps of the usual size."""
_LEAST_KEPT, _MOST_KEPT = 0.36, 0.5
"""The share of the free room that a batch fills."""
_RECENT_STEPS = 3
_END_CHARS = 200

_OFFER = f"; {READ_TOOL} handle="
_LINE_BYTES = len(f"[Left out{_OFFER}]") + HANDLE_CHARS


class Result(NamedTuple):
    """A tool's answer as the history holds it, which may be a cut already."""

    call_id: str
    tool: str
    arguments: Mapping[str, Any]
    text: str
    media: int = 0
    """How many images, sounds and files it holds."""
    failed: bool = False


class Step(NamedTuple):
    """A reply of the model and the results of its calls."""

    turns: tuple[str, ...]
    """What the user said since the step before."""
    reply: str
    results: tuple[Result, ...]


class Shrunk(NamedTuple):
    """What is shown in place of a result."""

    text: str
    handle: str | None
    """The handle that `text` names. None if only media was left out."""
    keeps_media: bool = False

    def size(self, result: Result) -> int:
        """What it counts for in place of `result`."""
        return utf8_size(self.text) + (MEDIA_BYTES * result.media if self.keeps_media else 0)

    def without_handle(self) -> "Shrunk":
        return self._replace(text=self.text.replace(f"{_OFFER}{self.handle}]", "]"), handle=None)


def size_of(result: Result) -> int:
    return utf8_size(result.text) + MEDIA_BYTES * result.media


def handle_of(text: str, owner: Owner) -> str:
    """The handle that reads back all of a result: the one that it names if it is a cut, or else its own."""
    return handle_in(text) or handle_for(owner, text)


class History:
    """The results of some steps, numbered from 0, and what is shown of those that had to shrink."""

    def __init__(self, max_bytes: int, owner: Owner, redact: Redactor | None = None) -> None:
        self._max_bytes = max_bytes
        self._owner = owner
        self._redact = redact
        self.steps: list[Step] = []
        self.results: list[Result] = []
        self.shrunk: dict[int, Shrunk] = {}
        self.size = 0
        """The bytes of tool output that are shown."""
        self._step_of: list[int] = []
        self._turns: tuple[str, ...] = ()
        self._whole_size = self._lines_size = 0
        self._sizes: dict[int, int] = {}
        """The current size of each result that could still shrink."""
        self._values_in_messages: set[str] = set()
        self._steps_scanned = self._model_text_size = 0

    @property
    def room(self) -> int:
        """The bytes that can be added without a batch."""
        return max(self._limit() - self.size, 0)

    def restore(self, steps: Sequence[Step], shrunk: Mapping[int, Shrunk]) -> None:
        """Add steps for which `shrunk` is known already."""
        for step in steps:
            self._append(step)
        for index, each in shrunk.items():
            self._show(index, each)

    def add(self, step: Step) -> bool:
        """Add a step, and say whether that set off a batch."""
        self._append(step)
        if self.size <= self._limit():
            return False
        first = len(self.results) - len(step.results)
        self._fit_newest([index for index in range(first, len(self.results)) if index in self._sizes])
        self._shrink_older(sorted(index for index in self._sizes if index < first), first)
        return True

    def _append(self, step: Step) -> None:
        for result in step.results:
            size = size_of(result)
            if size > _least_size(result):
                self._sizes[len(self.results)] = size
            self.size += size
            self._whole_size += size
            self._lines_size += min(size, _least_size(result))
            self.results.append(result)
            self._step_of.append(len(self.steps))
        self.steps.append(step)
        if step.turns:
            self._turns = (*reversed(step.turns), *self._turns)[:MOST_TURNS]

    def _show(self, index: int, shrunk: Shrunk) -> None:
        size = shrunk.size(self.results[index])
        self.size += size - self._sizes[index]
        self.shrunk[index], self._sizes[index] = shrunk, size
        if size <= _least_size(self.results[index]):
            del self._sizes[index]

    def _limit(self) -> int:
        """The bound. Once a line for each result is more than that, the lines and some room to work in."""
        return self._max_bytes if self._lines_size <= self._max_bytes else self._lines_size + self._max_bytes // 2

    # A batch

    def _fit_newest(self, newest: list[int]) -> None:
        """Cut the newest step if it does not fit beside a line for each older result. Its media always stays."""
        results = [self.results[index] for index in newest]
        wanted = [max(utf8_size(result.text) - _least_size(result), 0) for result in results]
        beside_lines = self._max_bytes - self._lines_size
        beside_media = beside_lines - MEDIA_BYTES * sum(result.media for result in results)
        # With less than a quarter, the model would get too little of what it has just asked for.
        room = next(each for each in (beside_media, beside_lines, self._max_bytes) if each >= self._max_bytes // 4)
        if sum(wanted) > room:
            for index, size, share in zip(newest, wanted, fair_shares(room * 3 // 4, wanted), strict=True):
                if share < size:
                    self._show(index, self._excerpt(index, share, keeps_media=True))

    def _shrink_older(self, older: list[int], first_of_newest: int) -> None:
        """Drop media, then repeats, and then shorten text, until the next batch is several steps away."""
        free = max(self._limit() - self.size + self._spare(older), 0)
        for index in older:
            self._drop_media(index)
        repeats = self._find_repeats()
        for index in repeats.keys() & older:
            self._show(index, self._line(index))
        older = [index for index in older if index in self._sizes]
        if self._spare(older) > free // 2:
            self._scan_messages()
            self._share_room(older, self._room_for_excerpts(free), first_of_newest)
        self._point_to_copies(repeats, first_of_newest)

    def _room_for_excerpts(self, free: int) -> int:
        """The bytes for all excerpts: fewer if steps are large, or if much of the model's text must be recached."""
        room = free - _STEPS_AHEAD * self._whole_size // len(self.steps)
        tools_part = self._whole_size / (self._whole_size + self._model_text_size)
        return int(min(max(room, free * _LEAST_KEPT), free * _MOST_KEPT * tools_part * tools_part))

    def _spare(self, indexes: list[int]) -> int:
        """The most that these results could give up."""
        return sum(self._sizes[index] - _least_size(self.results[index]) for index in indexes)

    def _drop_media(self, index: int) -> None:
        result, shrunk = self.results[index], self.shrunk.get(index)
        if result.media and (shrunk is None or shrunk.keeps_media):
            text, handle = (shrunk.text, shrunk.handle) if shrunk else (result.text, None)
            self._show(index, Shrunk(text + _media_note(result) if text else _media_note(result).lstrip(), handle))

    def _find_repeats(self) -> dict[int, int]:
        """For each result that comes again further on, the last such copy that has not shrunk."""
        keys = {index: self._identity(index) for index in sorted(self._sizes) if not self.results[index].media}
        last = {key: index for index, key in keys.items() if index not in self.shrunk}
        return {index: last[key] for index, key in keys.items() if last.get(key, index) > index}

    def _identity(self, index: int) -> object:
        """Two cuts of one output can have their gaps in other places, and still name one handle."""
        result = self.results[index]
        handle = " omitted" in result.text and handle_in(result.text)
        return (handle, result.tool) if handle else result.text

    def _point_to_copies(self, repeats: dict[int, int], first_of_newest: int) -> None:
        """Have repeats point to their copies, if those are still whole. The latest go first, while there is room."""
        room = self.room // 4
        for index, copy in reversed(repeats.items()):
            if index < first_of_newest and copy not in self.shrunk:
                result, line = self.results[copy], self.shrunk[index]
                text = f"[Same as the later result of {result.tool}, call {result.call_id}{_OFFER}{line.handle}]"
                if utf8_size(text) < min(room + _LINE_BYTES, utf8_size(result.text)):
                    room -= utf8_size(text) - _LINE_BYTES
                    self._sizes[index] = _LINE_BYTES  # It can shrink again.
                    self._show(index, line._replace(text=text))

    def _share_room(self, older: list[int], room: int, first_of_newest: int) -> None:
        said = self._values_in_messages
        newest = set(values_in("\n".join(map(self._body, range(first_of_newest, len(self.results))))))
        recent = Focus(self._turns, " ".join(_model_text(step) for step in self.steps[-_RECENT_STEPS:]))
        texts = [
            OlderResult(self._body(i), self._spare([i]), len(self.steps) - 1 - self._step_of[i], self.results[i].failed)
            for i in older
        ]
        shares = share_out(texts, room, is_shown=lambda value: value in said or value in newest, recent=recent)
        for index, share in zip(older, shares, strict=True):
            if share.size < self._spare([index]):
                self._show(index, self._excerpt(index, share.size, share.passages))

    def _scan_messages(self) -> None:
        """Collect the ids, names and figures in the user's and the model's messages, which stay visible anyway."""
        for step in self.steps[self._steps_scanned :]:
            self._values_in_messages.update(values_in(" ".join([*step.turns, written := _model_text(step)])))
            self._model_text_size += len(written)
        self._steps_scanned = len(self.steps)

    # What a result becomes

    def _handle(self, index: int) -> str:
        shrunk = self.shrunk.get(index)
        return (shrunk and shrunk.handle) or handle_of(self.results[index].text, self._owner)

    def _body(self, index: int) -> str:
        """What is shown of a result, without our own words."""
        return without_notices(self.shrunk.get(index, self.results[index]).text)

    def _line(self, index: int, *, keeps_media: bool = False) -> Shrunk:
        handle, note = self._handle(index), "" if keeps_media else _media_note(self.results[index])
        return Shrunk(f"[Left out{_OFFER}{handle}]{note}", handle, keeps_media)

    def _excerpt(self, index: int, size: int, keep: Sequence[str] = (), *, keeps_media: bool = False) -> Shrunk:
        """The result in at most `size` bytes more than its line."""
        result, line = self.results[index], self._line(index, keeps_media=keeps_media)
        if size < LEAST_SHARE_BYTES:
            return line
        # A result larger than the bound is read once, and not again at each batch.
        text = self._body(index) if len(result.text) > self._max_bytes else without_notices(result.text)
        lost = ", without its images or files" if result.media and not keeps_media else ""
        notice = f"[Shortened{lost}{_OFFER}{line.handle}]"
        arguments = dict(sorted(result.arguments.items()))  # A client may resend them in another order.
        # The passages to keep already answer to all that the user said, and weighing a long text takes time.
        turns = tuple(both_ends(turn, _END_CHARS, _END_CHARS) for turn in self._turns) if keep else self._turns
        focus = Focus(turns, self.steps[self._step_of[index]].reply, result.tool, arguments)
        with suppress(RedactionError):
            text = self._redact(text) if self._redact else text
            if cut := excerpt_of_result(
                text, size + _least_size(result), notice, keep=keep, focus=focus, redact=self._redact
            ):
                return line._replace(text=cut)
        return line


def _media_note(result: Result) -> str:
    if not result.media:
        return ""
    return "\n[Image or file left out]" if result.media == 1 else f"\n[{result.media} images or files left out]"


def _least_size(result: Result) -> int:
    return _LINE_BYTES + len(_media_note(result))


def _model_text(step: Step) -> str:
    """What the model wrote in a step."""
    return " ".join([step.reply, *(str(result.arguments) for result in step.results)])
