"""Reads and writes compact JSON without altering a number, a repeated key or a lone surrogate.

A *tree* is what `parse` gives: dicts with text keys, lists, text, finite numbers, booleans, None and `Verbatim`.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from json.encoder import encode_basestring
from typing import Any

import orjson


@dataclass(frozen=True, slots=True)
class Verbatim:
    """JSON text that is written as it stands, such as a number that a float would round or respell."""

    text: str


class RepeatedKey(str):
    """A key that an object has already used. It equals only itself, so a dict keeps both."""

    __slots__ = ()
    __hash__ = object.__hash__

    def __eq__(self, other: object) -> bool:
        return self is other


def parse(text: str) -> Any:
    """The tree that `text` spells. A leading BOM is skipped.

    `NaN`, `Infinity` and `-Infinity`, which Python writes and JSON lacks, become strings of the same spelling.
    Raises `ValueError` when the text is not JSON, or nests beyond the interpreter's recursion limit.
    """
    try:
        return _DECODER.decode(text.removeprefix("\ufeff"))
    except (ValueError, RecursionError):
        pass
    # Raised out here because the decoder's own error holds the whole text.
    raise ValueError("The text is not JSON.")


def dumps(tree: Any) -> bytes:
    """The tree as compact JSON in valid UTF-8. Lone surrogates are escaped."""
    try:
        return orjson.dumps(tree, _fragment, orjson.OPT_PASSTHROUGH_DATACLASS)
    except TypeError:
        # orjson refuses lone surrogates, integers beyond 64 bits, repeated keys and deep nesting.
        return _dumps_anything(tree)


def _integer(text: str) -> int | Verbatim:
    return int(text) if len(text) < 19 and text != "-0" else Verbatim(text)


def _real(text: str) -> float | Verbatim:
    number = float(text)
    return number if "e" not in text and repr(number) == text else Verbatim(text)


def object_of(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A dict that keeps every pair, even where a key repeats."""
    members = dict(pairs)
    if len(members) < len(pairs):
        members = {}
        for key, value in pairs:
            members[RepeatedKey(key) if key in members else key] = value
    return members


_DECODER = json.JSONDecoder(parse_int=_integer, parse_float=_real, parse_constant=str, object_pairs_hook=object_of)


def _fragment(value: object) -> orjson.Fragment:
    if isinstance(value, Verbatim):
        return orjson.Fragment(value.text)
    raise TypeError


def _dumps_anything(tree: Any) -> bytes:
    written = bytearray()
    stack: list[tuple[Iterator[tuple[str | None, Any]], bytes]] = [(iter([(None, tree)]), b"")]
    while stack:
        for key, value in stack[-1][0]:
            if written and written[-1] not in b"[{":
                written += b","
            if key is not None:
                written += _scalar(key) + b":"
            if isinstance(value, dict):
                written += b"{"
                stack.append((iter(value.items()), b"}"))
                break
            if isinstance(value, list):
                written += b"["
                stack.append((((None, item) for item in value), b"]"))
                break
            written += _scalar(value)
        else:
            written += stack.pop()[1]
    return bytes(written)


def _scalar(value: Any) -> bytes:
    if isinstance(value, str):
        return encode_basestring(value).encode(errors="backslashreplace")
    if type(value) is int and value.bit_length() > 63:
        # `str` refuses integers of more than 4,300 digits.
        return str(Decimal(value)).encode()
    return orjson.dumps(value, _fragment, orjson.OPT_PASSTHROUGH_DATACLASS)
