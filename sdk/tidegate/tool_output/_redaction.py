"""Applies a user's function of text to a result, so that no escape hides a secret from it and JSON still parses."""

import html
import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from inspect import iscoroutine, iscoroutinefunction
from itertools import islice
from typing import Any

from tidegate._errors import ConfigurationError
from tidegate._telemetry import warn
from tidegate.projection._json import OPENS_WRAPPED_JSON, WRAPPER_SIZE, dumps, to_tree
from tidegate.tool_output._terminal import ESCAPE_SEQUENCE

_MASK = '"[REDACTED]"'
_BATCH = 64
_WORD = re.compile(r"\w+")


REDACTION_FAILED = "[Withheld by tidegate: the tool ran, but its result could not be redacted.]"


class RedactionError(Exception):
    """The user's function failed, so the text must be withheld. The cause has been logged."""


class Redactor:
    """A user's function, made safe. A text in which it finds nothing comes back as it was."""

    def __init__(self, function: Callable[[str], str]) -> None:
        if not callable(function):
            raise ConfigurationError(f"redact= takes a function from text to text, not a {type(function).__name__}.")
        if iscoroutinefunction(function):
            raise ConfigurationError("redact= takes a plain function, not an async one. It runs in a worker thread.")
        self.function = function

    def __call__(self, text: str) -> str:
        """`text` redacted. Raises `RedactionError`."""
        if _is_json(text):
            return self._json(text)
        if body := _wrapped_json(text):
            text = text[: body.start] + self._json(text[body]) + text[body.stop :]
        return self._text(text)

    def value(self, value: Any) -> Any:
        """`value` itself if its JSON holds nothing to redact, and otherwise a redacted copy made of JSON's types."""
        text = dumps(to_tree(value)).decode()
        return value if (redacted := self._json(text)) == text else json.loads(redacted)

    def _apply(self, text: str) -> str:
        try:
            result: object = self.function(text) if text else text
        except Exception as error:
            fault = f"raised {type(error).__name__}"
        else:
            if isinstance(result, str):
                return result
            if iscoroutine(result):
                result.close()
            fault = f"returned a {type(result).__name__}, not a str"
        warn("tool_output", "A tool result was withheld, because the redact= function %s.", fault)
        # Raised out here because the function's own error may quote the text.
        raise RedactionError

    def _text(self, text: str) -> str:
        """Python's own escapes are read last, since a quote or a space among them would end a match too soon."""
        text = self._through(_decoded, text)
        if _OF_PYTHON.search(text) and self._apply(plain := _decoded_as_python(text)) != plain:
            return self._through(_decoded_as_python, text)
        return text

    def _through(self, decode: Callable[[str], str], text: str) -> str:
        """The function reads the text as written and as decoded. Escapes are given up only around what they hid."""
        redacted, decoded = self._apply(text), decode(text)
        if decoded == text or (wanted := self._apply(decoded)) == decoded or decode(redacted) == wanted:
            return redacted
        # A decoded quote ends a quoted secret too soon. A match as written is trusted unless it ran over a line's end.
        if '\\"' in text and _hides_more(decode(redacted), wanted):
            return redacted

        @lru_cache(maxsize=4096)
        def reveal(piece: str) -> str:
            plain = decode(piece)
            return piece if plain == piece or (changed := self._apply(plain)) == plain else changed

        for pieces in _PIECES:
            redacted = self._apply(pieces.sub(lambda piece: reveal(piece[0]), text))
            if (shown := decode(redacted)) == wanted or not _words_lost(shown, wanted):
                return redacted
        return self._apply(wanted)

    def _json(self, text: str) -> str:
        """Each scalar is redacted alone, where a greedy pattern cannot eat its neighbours. Then the rest, as text."""
        stretches, scalars, position = [], [], 0
        for start, stop, scalar in self._changed_scalars(text):
            stretches.append(text[position:start])
            scalars.append(scalar)
            position = stop
        stretches.append(text[position:])

        def around(between: list[str]) -> str:
            return "".join(piece for pair in zip(between, [*scalars, ""], strict=True) for piece in pair)

        sound, redacted = around(stretches), around([self._apply(stretch) for stretch in stretches])
        if redacted == sound or _is_json(redacted):
            return redacted
        # A match that spans several values broke the syntax, so whichever values it may have covered are masked.
        lost = _words_lost(sound, redacted) - {"true", "false", "null"}
        return _SCALAR.sub(lambda m: m[0] if m["colon"] or lost.isdisjoint(_WORD.findall(m[0])) else _MASK, sound)

    def _changed_scalars(self, text: str) -> Iterator[tuple[int, int, str]]:
        """The start, end and new spelling of each key, string or number that holds a secret."""
        scalars, redact = _scalars(text), lru_cache(maxsize=4096)(self._scalar)
        while batch := list(islice(scalars, _BATCH)):
            # Most batches hold no secret, and one call tells so.
            plain = dict.fromkeys((key, scalar) for _, key, scalar in batch if "\\" not in scalar)
            listing = "\n".join(view for key, scalar in plain for view in (scalar.strip('"'), *_members(key, scalar)))
            is_clean = self._text(listing) == listing
            for start, key, scalar in batch:
                if (not is_clean or "\\" in scalar) and (redacted := redact(key, scalar)) != scalar:
                    yield start, start + len(scalar), redacted

    def _scalar(self, key: str, scalar: str) -> str:
        value = json.loads(scalar) if scalar[0] == '"' else scalar
        spelled = _spelled(value) if scalar[0] == '"' else scalar
        for member in _members(key, spelled):
            # The key is what makes the value a secret if the function treats the value differently without it.
            redacted, rest = self._text(member), member.removeprefix(key)
            if redacted != member and redacted != self._text(key) + self._text(f'""{rest}')[2:]:
                masked = redacted.removeprefix(key).lstrip(": ")
                return masked if _SCALAR.fullmatch(masked) and _is_json(masked) else _MASK
        return scalar if (redacted := self(value)) == value else _spelled(redacted)


def _hides_more(one: str, other: str) -> bool:
    """Whether `one` has all of the lines of `other`, and only some of its words."""
    return one.count("\n") == other.count("\n") and bool(_words_lost(other, one)) and not _words_lost(one, other)


def _words_lost(before: str, after: str) -> set[str]:
    """The words that `before` has more often than `after`."""
    counts = [Counter(word[0] for word in _WORD.finditer(text)) for text in (before, after)]
    return set(counts[0] - counts[1])


# Escapes in text

_BACKSLASHED = re.compile(r'\\(?:["\\/bfnrt]|x1b|u(?:[dD][89abAB][0-9a-fA-F]{2}\\u)?[0-9a-fA-F]{4})')
_OF_PYTHON = re.compile(r"\\'|(?:\\x[89a-f][0-9a-f])++")
_ENTITY = re.compile(r"&(?:#\w{1,12};?|\w{2,32};)")
_TERMINAL_CODE = re.compile(ESCAPE_SEQUENCE.pattern.decode())
_OVERSTRUCK = re.compile(r".\x08")
_INVISIBLE = re.compile("[\xad\u200b-\u200d\u2060\ufeff]")
_STYLE_TAG = re.compile(
    r"(?i:</?(?:a|abbr|b|bd[io]|big|cite|code|data|del|dfn|em|font|i|ins|kbd|label|mark|nobr|q|s|samp|small|span|strike"
    r"|strong|su[bp]|time|tt|u|var|wbr)(?:[ /][^<>\n]{0,1024}+)?>|<!--[^<>\n]{0,64}-->)"
)
_MOST_DECODINGS = 3
# A word, a run of text between other tags, and a line.
_PIECES = (re.compile(r"[^\s<>]+"), re.compile(rf"(?:[^\n<>]++|{_STYLE_TAG.pattern})++"), re.compile(r".+"))


def _decoded(text: str) -> str:
    """`text` as a reader sees it: with escapes and entities read, and without terminal codes or inline tags."""
    for _ in range(_MOST_DECODINGS):  # Text that was quoted twice is escaped twice.
        plain = _STYLE_TAG.sub("", _BACKSLASHED.sub(lambda escape: _unescaped(escape[0]), text))
        plain = _TERMINAL_CODE.sub("", _ENTITY.sub(lambda entity: html.unescape(entity[0]), plain))
        plain = _OVERSTRUCK.sub("", plain) if "\x08" in plain else plain
        plain = plain if plain.isascii() else _INVISIBLE.sub("", plain)
        if plain == text:
            break
        text = plain
    return text


def _decoded_as_python(text: str) -> str:
    """`_decoded`, and with the single quotes and the bytes of UTF-8 that a `repr` escapes."""

    def read(escape: re.Match[str]) -> str:
        if escape[0] == "\\'":
            return "'"
        return bytes.fromhex(escape[0].replace("\\x", "")).decode(errors="backslashreplace")

    return _OF_PYTHON.sub(read, _decoded(text))


@lru_cache(maxsize=1024)
def _unescaped(escape: str) -> str:
    # Python's repr spells the start of a colour code in a way that JSON lacks.
    return "\x1b" if escape == "\\x1b" else str(json.loads(f'"{escape}"'))


# JSON and JSON Lines, read as text so that all that is not redacted keeps its spelling

_SCALAR = re.compile(r'(?P<scalar>"(?:[^"\\]++|\\.)*+"|-?\d[\d.eE+-]*+)(?P<colon>\s*+:)?')
_NOT_SPACE = re.compile(r"[^ \t\r\n\ufeff]")
# It keeps no objects, so checking a large text takes little memory.
_CHECKER = json.JSONDecoder(object_pairs_hook=len, parse_int=len, parse_float=len)


def _is_json(text: str) -> bool:
    """Whether `text` is one or more objects, arrays or strings."""
    position = 0
    while found := _NOT_SPACE.search(text, position):
        if found[0] not in '{["' or (position and "\n" not in text[position : found.start()]):
            return False
        try:
            _, position = _CHECKER.raw_decode(text, found.start())
        except (ValueError, RecursionError):
            return False
    return position > 0


def _wrapped_json(text: str) -> slice | None:
    """Where an object or an array lies below a harness's or a server's lines."""
    if opening := OPENS_WRAPPED_JSON.search(text, 0, WRAPPER_SIZE):
        with suppress(ValueError, RecursionError):
            return slice(opening.end(), _CHECKER.raw_decode(text, opening.end())[1])
    return None


def _scalars(text: str) -> Iterator[tuple[int, str, str]]:
    """The place, latest key and spelling of each string and number. A key is a string that has no key."""
    key = ""
    for found in _SCALAR.finditer(text):
        scalar, is_key = found.groups()
        yield found.start(), "" if is_key else key, scalar
        if is_key:
            key = _spelled(json.loads(scalar)) if "\\" in scalar else scalar


def _members(key: str, scalar: str) -> tuple[str, ...]:
    """A value beside its key, in both usual spellings."""
    return (f"{key}: {scalar}", f"{key}:{scalar}") if key else ()


def _spelled(text: str) -> str:
    return dumps(text).decode()
