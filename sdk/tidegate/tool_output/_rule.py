"""A rule, which says how much of a tool's output to keep and which part, and the tokenizer that it counts with.

Counting costs time in proportion to the ceiling, not to the size of the text.
"""

import operator
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any, Literal, Protocol, runtime_checkable

from pydantic import ConfigDict, Field, NonNegativeInt, PlainSerializer, PlainValidator, field_validator

from tidegate._errors import ConfigurationError
from tidegate._model import Model

BYTES_PER_TOKEN = 4

_LONGEST_RUN = 1 << 17
_SEAM_TOKENS = 4
_SAMPLES = 8
_SAMPLE_CHARACTERS = 1024


@runtime_checkable
class Encoding(Protocol):
    """The part of `tiktoken.Encoding` that is used, so that tiktoken is imported only to load one by name."""

    def encode_ordinary(self, text: str) -> list[int]: ...


Tokenizer = str | Encoding | Callable[[str], int]
Truncation = Literal["head", "tail", "head_tail", "salient"]


def _checked_keep(value: object) -> object:
    """A pattern is written to JSON as an object, so that it is not read back as a literal text."""
    if isinstance(value, dict) and value.keys() == {"pattern", "flags"}:
        with suppress(re.error, TypeError):
            value = re.compile(value["pattern"], value["flags"])
    if not isinstance(source := value.pattern if isinstance(value, re.Pattern) else value, str) or not source:
        raise ValueError("keep takes texts that are not empty, or patterns that re.compile made from text")
    return value


def _written_keep(value: str | re.Pattern[str]) -> str | dict[str, Any]:
    return value if isinstance(value, str) else {"pattern": value.pattern, "flags": value.flags}


_Kept = Annotated[str | re.Pattern[str], PlainValidator(_checked_keep), PlainSerializer(_written_keep)]


class Rule(Model):
    """How much of a tool's output to keep, and which part. A limit of 0 is no limit, so `Rule()` changes nothing.

    Limits combine, and each is taken as written: `Rule(max_bytes=4000)` keeps the tail, and `Rule(max_lines=200)`
    passes a line of any length. A negative limit or an unknown mode raises pydantic's `ValidationError`.

    Example:
        >>> last_lines = Rule(max_lines=50)
        >>> what_matters = Rule(max_bytes=8000, truncation="salient", keep=["coverage:"])
    """

    model_config = ConfigDict(arbitrary_types_allowed=True)

    max_lines: NonNegativeInt = 0
    """Lines of the output to keep, as `tail -n` counts them. Notices and gap marks are extra."""

    max_tokens: NonNegativeInt = 0
    """Ceiling on the tokens of the whole result, notices included, as `tokenizer` counts them."""

    max_bytes: NonNegativeInt = 0
    """Ceiling on the UTF-8 size of the whole result, notices included."""

    truncation: Truncation = "tail"
    """What to keep: the start (`head`), the end (`tail`), both (`head_tail`, where an odd line goes to the end), or
    what matters in that kind of output and bears on the focus (`salient`).
    """

    truncation_message: str = ""
    """Replaces the closing notice, unless it would take over three quarters of the ceiling.

    `{line_count}` and `{token_count}` become the original's totals, and other braces stay as typed. The tokens of an
    original over 16,384 characters are estimated from samples.
    """

    tokenizer: Tokenizer | None = None
    """A tiktoken encoding, its name, or a function from text to a count. Unset, 4 UTF-8 bytes count as a token.

    `o200k_base` counts about 1.8 times that on logs and JSON, and about 0.85 times that on prose, so name a tokenizer
    where the ceiling must be exact. A function is called a few times for each cut, and must
    count more for a longer text.

    A named encoding is loaded when the rule is built or unpickled, which fails if it cannot be. tiktoken downloads a
    vocabulary that it has not cached, so without a network, point `TIKTOKEN_CACHE_DIR` at a folder that holds it.
    """

    keep: Annotated[tuple[_Kept, ...], Field(exclude_if=operator.not_)] = ()
    """Literal texts or compiled patterns. A line, sentence, row or record that holds one is kept before any other.

    It works in every mode, and the ceilings still hold. Under `head`, `tail` and `head_tail`, the remaining room goes
    to those ends. `^` and `$` match at each line. For JSON, write a value, or one field as `"id": 7`.
    """

    if TYPE_CHECKING:  # Type checkers would otherwise refuse a list for `keep`.

        def __init__(
            self,
            *,
            max_lines: int = ...,
            max_tokens: int = ...,
            max_bytes: int = ...,
            truncation: Truncation = ...,
            truncation_message: str = ...,
            tokenizer: Tokenizer | None = ...,
            keep: Iterable[str | re.Pattern[str]] = ...,
        ) -> None: ...

    @field_validator("keep", mode="before")
    @classmethod
    def _refuse_lone_value(cls, keep: object) -> object:
        if isinstance(keep, str | re.Pattern):
            raise ValueError('keep takes a list, even of one, such as ["coverage:"]')
        return keep

    @field_validator("tokenizer")
    @classmethod
    def _load_now(cls, tokenizer: Tokenizer | None) -> Tokenizer | None:
        # tiktoken downloads a vocabulary on first use, which must not fall within a request.
        if isinstance(tokenizer, str):
            load_encoding(tokenizer)
        return tokenizer

    def __setstate__(self, state: dict[Any, Any]) -> None:
        """Unpickling builds a rule without validating it, and often in a process that has loaded nothing."""
        super().__setstate__(state)
        self._load_now(self.tokenizer)


def load_encoding(name: str) -> Encoding:
    """The tiktoken encoding called `name`. tiktoken keeps it for the life of the process."""
    import tiktoken

    try:
        return tiktoken.get_encoding(name)
    except Exception as error:
        known = tiktoken.list_encoding_names()
        cause = type(error).__name__ if name in known else f"the names are {', '.join(known)}"
    raise ConfigurationError(
        f"cannot load the tiktoken encoding ({cause}). Without a network, set TIKTOKEN_CACHE_DIR to a folder that "
        "holds its vocabulary. Or leave the tokenizer unset, to count 4 bytes as a token"
    )


def count_tokens(text: str, tokenizer: Tokenizer) -> int:
    """The tokens in `text`. Special tokens such as `<|endoftext|>` are ordinary text."""
    if isinstance(tokenizer, str):
        tokenizer = load_encoding(tokenizer)
    if not isinstance(tokenizer, Encoding):
        return tokenizer(text)
    counts = [len(tokenizer.encode_ordinary(piece)) for piece in _split_long_runs(text)]
    return sum(counts) + _SEAM_TOKENS * (len(counts) - 1)


def within_tokens(text: str, limit: int, tokenizer: Tokenizer) -> bool:
    """Whether `text` has at most `limit` tokens, reading no further than it takes to be sure that it has more."""
    # A prefix that ends inside a word can have a few tokens more than the same characters have within the whole.
    surely_over = limit + 32
    size = surely_over * (BYTES_PER_TOKEN + 1)
    while size < len(text):
        if count_tokens(text[:size], tokenizer) > surely_over:
            return False
        size *= 3
    return count_tokens(text, tokenizer) <= limit


def estimate_tokens(text: str, tokenizer: Tokenizer) -> int:
    """The tokens in `text`: exact for a short one, and scaled up from evenly spaced samples for a long one."""
    if len(text) <= 2 * _SAMPLES * _SAMPLE_CHARACTERS:
        return count_tokens(text, tokenizer)
    stride = len(text) // _SAMPLES
    sample = "".join(text[i * stride : i * stride + _SAMPLE_CHARACTERS] for i in range(_SAMPLES))
    return count_tokens(sample, tokenizer) * len(text) // len(sample)


def _split_long_runs(text: str) -> Iterator[str]:
    """The text in one piece, unless it holds a run of white space long enough to overflow tiktoken's stack."""
    start = 0
    for middle in range(_LONGEST_RUN, len(text), _LONGEST_RUN):
        if text[middle - _LONGEST_RUN : middle].isspace():
            yield text[start:middle]
            start = middle
    yield text[start:]
