"""An output that must be cut, with what is known about it, and the base class of the kinds that cut it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar, Self

from tidegate.tool_output._budget import byte_ceiling
from tidegate.tool_output._clues import Clue, find_clues
from tidegate.tool_output._focus import NO_FOCUS, Focus, Terms, weigh_terms
from tidegate.tool_output._lines import encode, keep_both, keep_head, keep_tail
from tidegate.tool_output._rule import Rule
from tidegate.tool_output._terminal import clean, crs_end_lines

COUNTS = "tidegate's counts"
"""How every line of our counts opens."""
BRIEF_GAP = "[…]"

_LEAST_ROOM_FOR_NOTES = 600
_MOST_BYTES_PER_TOKEN = 8
_USUAL_LINE_BYTES = 80
_SAMPLE_LINES = 80
_WINDOWS = 8
_WINDOW_BYTES = 2048
_LANGUAGE_CHARS = 600


class Output:
    """A text that is too large for its rule. `outer` is the output that it lies in, as a string lies in JSON."""

    def __init__(
        self,
        text: str,
        rule: Rule,
        focus: Focus = NO_FOCUS,
        redact: Callable[[str], str] | None = None,
        outer: "Output | None" = None,
        *,
        brief: bool = False,
    ) -> None:
        self.text = text
        self.data = encode(text)
        self.rule = rule
        self.focus = focus
        self.redact = redact
        self.outer = outer
        self.is_brief: bool = outer.is_brief if outer else brief
        self.depth: int = outer.depth + 1 if outer else 0
        ceiling = byte_ceiling(rule) or rule.max_tokens * _MOST_BYTES_PER_TOKEN
        self.reach = ceiling or rule.max_lines * _USUAL_LINE_BYTES
        """About the most bytes that any cut will keep."""
        self.in_string: bool = outer is not None and outer.in_string
        """Whether its lines are those of a string in JSON, and not those of the result."""
        # Before Python 3.12, `cached_property` would make threads wait for one another.
        self._cleaned: tuple[bytes, str] | None = None
        self._sample: list[bytes] | None = None
        self._terms: Terms | None = None
        self._clues: list[Clue] | None = None
        self._tests: dict[Callable[[Output], bool], bool] = {}

    def derived(self, text: str) -> "Output":
        """A text made from this one, such as a page without its markup. It may show what the original hid."""
        return Output(self.redact(text) if self.redact else text, self.rule, self.focus, self.redact, self)

    def in_a_string(self, text: str) -> "Output":
        """The text of a string in this output's JSON."""
        inner = Output(text, self.rule.model_copy(update={"max_lines": 0}), self.focus, self.redact, self)
        inner.in_string = True
        return inner

    @property
    def is_derived(self) -> bool:
        """Whether it stands in for the whole result, which it was made from, and is no string inside one."""
        return self.outer is not None and not self.in_string

    @property
    def cleaned(self) -> bytes:
        """The text as a terminal would show it."""
        return self._clean()[0]

    @property
    def cleaned_of(self) -> str:
        """What cleaning removed besides colour codes, in the words of a notice."""
        return self._clean()[1]

    @property
    def sample(self) -> list[bytes]:
        """Lines from all over the cleaned text, none of them blank, to tell its kind by."""
        if self._sample is None:
            data, lines = self.cleaned, []
            for start in range(0, len(data), max(len(data) // _WINDOWS, _WINDOW_BYTES)):
                window = data[start : start + _WINDOW_BYTES].split(b"\n")
                lines += window[bool(start) : -1] or window
            lines = list(filter(None, map(bytes.rstrip, lines)))
            self._sample = lines[:2] + lines[2 :: len(lines) // _SAMPLE_LINES + 1]
        return self._sample

    @property
    def terms(self) -> Terms:
        if self._terms is None:
            self._terms = self.outer.terms if self.outer and self.in_string else weigh_terms(self.focus, self._middle())
        return self._terms

    @property
    def clues(self) -> list[Clue]:
        if self._clues is None:
            self._clues = self.outer.clues if self.outer and self.in_string else find_clues(self.focus, self._middle())
        return self._clues

    def has_notes(self, room: int) -> bool:
        """Whether a cut of this many bytes has counts and an outline."""
        return room >= _LEAST_ROOM_FOR_NOTES and not self.is_brief

    def passes(self, test: Callable[["Output"], bool]) -> bool:
        """`test(self)`, which runs once however many kinds ask."""
        if test not in self._tests:
            self._tests[test] = test(self)
        return self._tests[test]

    def recognise(self, *, as_text: bool = False) -> "Kind":
        """The output as the first kind that recognises it. `as_text` passes over kinds whose cuts must still parse."""
        from tidegate.tool_output._kinds import kinds  # Each kind imports this module.

        fitting = (each for each in kinds(self.rule) if not (as_text and each.parses))
        return next(filter(None, (each.recognise(self) for each in fitting)))

    def _middle(self) -> str:
        """Some of the text, to tell its language by."""
        middle = len(self.text) // 2
        return self.text[middle : middle + _LANGUAGE_CHARS]

    def _clean(self) -> tuple[bytes, str]:
        if self._cleaned is None:
            data, removed = clean(self.data)
            if self.redact and data != self.data:
                data = encode(self.redact(data.decode()))
            self._cleaned = (data, removed) if data.strip() else (self.data, "")
        return self._cleaned


class Kind(ABC):
    """An output that has been read once, and can then be cut to any size. A token ceiling tries several sizes."""

    parses: ClassVar[bool] = False
    """Whether a cut must still parse."""

    def __init__(self, output: Output) -> None:
        self.output = output

    @classmethod
    def recognise(cls, output: Output) -> Self | None:
        """`output` as this kind, or None if it is of another. Leave costly work until `keep` is called."""
        return cls(output)

    @abstractmethod
    def keep(self, room: int) -> bytes:
        """The parts that fit in `room` bytes, with the gaps between them marked."""

    def changes(self, cut: str) -> set[str]:
        """How the kept parts of `cut` differ from the tool's own, in the words of a notice. For "", a first guess."""
        return {f"without {self.output.cleaned_of}"} if self.output.cleaned_of else set()

    def view(self) -> str | None:
        """The text whose lines the gap marks count, if they are not the original's."""
        data, cleaned = self.output.data, self.output.cleaned
        may_differ = self.output.redact or (self.output.cleaned_of and crs_end_lines(data))
        return cleaned.decode() if may_differ and cleaned.count(b"\n") != data.count(b"\n") else None

    def compact(self) -> bytes:
        """A smaller form that leaves nothing out. Empty if there is none, or it is above the byte ceiling."""
        data, cleaned = self.output.data, self.output.cleaned
        too_large = 0 < byte_ceiling(self.output.rule) < len(cleaned)
        return b"" if too_large or cleaned == data or self.output.cleaned_of else cleaned

    def mark(self, words: str) -> bytes:
        """Format one of tidegate's own notes, so that it cannot be taken for the tool's text."""
        is_gap = words.endswith(" omitted")
        if is_gap and self.output.is_brief:
            return BRIEF_GAP.encode()
        return encode(f"[string {words}]" if is_gap and self.output.in_string else f"[{words}]")

    def cut(self, notice: str, max_bytes: int) -> str:
        """A result of at most `max_bytes` that ends with `notice`, if that is not empty. "" when nothing fits."""
        ending = f"\n{notice}".encode() if notice else b""
        return (self.keep(max_bytes - len(ending)) + ending).decode() if max_bytes > len(ending) else ""


class Ends(Kind):
    """Any output under `head`, `tail` or `head_tail`, which neither read nor clean it."""

    def keep(self, room: int) -> bytes:
        rule = self.output.rule
        keep = {"head": keep_head, "tail": keep_tail, "head_tail": keep_both}[rule.truncation]
        return keep(self.output.data, room, rule.max_lines)

    def changes(self, cut: str) -> set[str]:
        return set()

    def view(self) -> None:
        return None

    def compact(self) -> bytes:
        return b""
