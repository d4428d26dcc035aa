"""What the reader of a result is looking for: the texts that say so, and the weighted terms drawn from them."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from itertools import islice, pairwise
from pathlib import PurePosixPath
from types import MappingProxyType
from typing import Any, NamedTuple

from tidegate._text import guess_language, identifier_parts, stemmer, stop_words, terms_of

MOST_TURNS = 3
"""How many of the user's latest turns a focus holds."""

_TURN_WEIGHTS = tuple(0.5**age for age in range(MOST_TURNS))
_REPLY_WEIGHT = 1.0
_ARGUMENT_WEIGHT = 1.0
BACKGROUND_WEIGHT = 0.2
"""The weight of a long text as a whole, where each request in it has 1."""
_IDENTIFIER_WEIGHT = 2.0
_PART_WEIGHT = 0.5
_PAIR_WEIGHT = 0.4
_SHORT_TERMS = 12
"""A text with more terms than this gives each less weight, so that it does not drown a short one."""

_HEAD_CHARS, _TAIL_CHARS = 12_000, 4000
REQUEST_CHARS = 250
_MOST_QUESTIONS = 2
_MOST_ARGUMENTS = 64

WORD = re.compile(r"[0-9A-Za-z_\x80-\U0010ffff]+")
"""A word or an identifier. Text beyond ASCII is split further by `word_terms`."""

_SENTENCE_BREAK = re.compile(r"\r?\n|(?<=[.!?]) |(?<=[。！？])")
ADDRESS = re.compile(r"\bhttps?://[^\s#?]*+")
_THE_RESULT = re.compile(r"\bth(?:is|at|e) (?:page|file|article|document|text|output|result|log|list|table)s?\b")
_FILE_TOOL = re.compile(
    r"(?i)(?:read|get|view|open|show|cat).*file|file.*(?:read|view|content)|editor|^(?:read|view|cat|open)$"
)
_NEXT_COMMAND = re.compile(r"&&|; ")
_READERS = ("cat", "nl", "head", "tail", "sed", "type")
_PATH_KEY = re.compile(r"(?i)path|file|dir|folder|cwd")
# How people ask and how models think aloud. These say nothing of what is sought.
_REQUEST_WORDS = frozenset(
    "please thanks thank ok okay yes go continue proceed let lets ll now next need want look see show tell say says "  # noqa: SIM905
    "said summarize summarise summary explain describe discuss discussed discussing discussion examine "
    "thought think happen happened regarding according".split()
)


class Focus(NamedTuple):
    """The call that a result answers, and what led to it. It ranks the result's parts and is never shown."""

    turns: tuple[str, ...] = ()
    """The user's latest turns, the newest first."""
    reply: str = ""
    """The text of the reply that made the call."""
    tool: str = ""
    arguments: Mapping[str, Any] = MappingProxyType({})

    def texts_of_arguments(self) -> Iterator[tuple[str, str]]:
        """The first strings and whole numbers among the arguments, each with the nearest key."""
        pending = list(islice(self.arguments.items(), _MOST_ARGUMENTS))
        for key, value in islice(pending, _MOST_ARGUMENTS):
            if isinstance(value, Mapping):
                pending += islice(value.items(), _MOST_ARGUMENTS)
            elif isinstance(value, list | tuple):
                pending += ((key, item) for item in value[:_MOST_ARGUMENTS])
            elif isinstance(value, str) or (type(value) is int and 999 < value < 1 << 64):
                yield str(key), str(value)

    def file_suffix(self) -> str | None:
        """The suffix of the file that the call reads, with a file tool or a command such as `cat`.

        It is "" if a file tool names no suffix, and None if the call reads no file.
        """
        texts = list(self.texts_of_arguments())
        if any(key == "url" or "://" in text for key, text in texts):
            return None
        is_file_tool = bool(_FILE_TOOL.search(self.tool))
        for _, text in texts:
            words = _NEXT_COMMAND.split(text[-1000:])[-1].partition("|")[0].split()
            is_path = (len(words) == 1 and is_file_tool) or (len(words) > 1 and words[0] in _READERS)
            is_path |= words[:2] == ["git", "show"] and ":" in words[-1]
            if is_path and (suffix := PurePosixPath(words[-1].strip("'\"")).suffix):
                return suffix[1:].lower()
        return "" if is_file_tool else None


NO_FOCUS = Focus()


class Terms(NamedTuple):
    """A focus as stems, whole identifiers and pairs of neighbouring stems, each with its weight."""

    weights: dict[str, float]
    pairs: dict[tuple[str, str], float]
    language: str
    is_ascii: bool

    def mention(self, name: str) -> bool:
        """Whether a word of `name` is among the terms."""
        return any(term in self.weights for word in WORD.findall(name) for term in word_terms(word, self.language))


def weigh_terms(focus: Focus, sample: str) -> Terms:
    """The terms of `focus`. `sample` is some of the text that they will be looked for in, to tell its language."""
    sources = weighted_texts(focus)
    if not sources:
        return Terms({}, {}, "en", is_ascii=True)

    language, ignored = language_and_ignored([text for text, _ in sources], sample)
    terms = Terms(defaultdict(float), defaultdict(float), language, all(text.isascii() for text, _ in sources))
    for text, weight in sources:
        requests = requests_in(text) if len(text) > REQUEST_CHARS else []
        _add(terms, text, weight * (BACKGROUND_WEIGHT if requests else 1), ignored)
        for request in requests:
            _add(terms, request, weight, ignored)
    return terms


def weighted_texts(focus: Focus) -> list[tuple[str, float]]:
    """The texts of a focus that tell what is sought, each with its weight."""
    # An address or a path says which document was read, and all of the document is about that.
    arguments = (text for key, text in focus.texts_of_arguments() if " " in text or not _PATH_KEY.search(key))
    turns = (
        turn for turn in focus.turns if not set(WORD.findall(turn[:200].lower())) <= _REQUEST_WORDS | stop_words("en")
    )
    sources = [*zip(turns, _TURN_WEIGHTS, strict=False), (focus.reply, _REPLY_WEIGHT)]
    sources.append((ADDRESS.sub(" ", " ; ".join(map(both_ends, arguments))), _ARGUMENT_WEIGHT))
    return [(_THE_RESULT.sub(" ", both_ends(text)), weight) for text, weight in sources if text]


def language_and_ignored(texts: list[str], sample: str) -> tuple[str, frozenset[str]]:
    """The language to stem in, and the words to ignore."""
    asked = " ".join(text[: len(sample) + 200] for text in texts)
    return guess_language(f"{asked} {sample}"), _REQUEST_WORDS | stop_words("en") | stop_words(guess_language(asked))


def word_terms(word: str, language: str, *, query: bool = False) -> list[str]:
    """The terms of a word. An identifier gives itself, however its parts are joined, and then each part."""
    if not word.isascii():
        return terms_of(word, language, query=query)
    is_plain = word.isalnum() and (word.islower() or word.istitle())
    parts = [word.lower()] if is_plain else identifier_parts(word)
    if len(parts) > 1:
        parts.insert(0, "".join(parts))
    if language != "en":
        return terms_of(" ".join(parts), language, query=query)
    stem, ignored = stemmer("en"), stop_words("en")  # What `terms_of` comes to here, at a third of the cost.
    return [stem(part) for part in parts if part not in ignored]


def requests_in(text: str) -> list[str]:
    """What a long text asks for is usually in its first sentence, its last, or a question."""
    sentences = [sentence for sentence in _SENTENCE_BREAK.split(text.strip()) if WORD.search(sentence)]
    questions = [sentence for sentence in sentences if sentence.endswith(("?", "？"))][-_MOST_QUESTIONS:]
    found = dict.fromkeys([*sentences[:1], *questions, *sentences[-1:]])
    return [sentence for sentence in found if len(sentence) <= REQUEST_CHARS]


def both_ends(text: str, head: int = _HEAD_CHARS, tail: int = _TAIL_CHARS) -> str:
    """The first and the last characters of a long text, which is where it says what it wants."""
    return text if len(text) <= head + tail else f"{text[:head]}\n{text[-tail:]}"


def _add(terms: Terms, text: str, weight: float, ignored: frozenset[str]) -> None:
    words = Counter(WORD.findall(text))
    found = {word: word_terms(word, terms.language, query=True) for word in words if word.lower() not in ignored}
    counts: dict[str, float] = defaultdict(float)
    for word, own in found.items():
        is_name = word.isascii() and len(word) > 3 and bool(own) and (len(own) > 1 or not word.isalpha())
        is_name &= not (word.isalpha() and word[1:].islower())
        for place, term in enumerate(own):
            share = 1 if not is_name else _PART_WEIGHT if place else _IDENTIFIER_WEIGHT
            counts[term] += share * math.sqrt(min(words[word], 9))
    weight *= math.sqrt(min(1, _SHORT_TERMS / max(len(counts), 1)))
    for term, count in counts.items():
        terms.weights[term] += weight * min(count, 4)

    # Words joined by punctuation, as in a host, a version or `pod-17`, name one thing.
    chunks = [[term for word in WORD.findall(chunk) for term in found.get(word, ())] for chunk in text.split()]
    joined = {pair for chunk in chunks for pair in pairwise(chunk)} - {
        p for own in found.values() for p in pairwise(own)
    }
    for pair in dict.fromkeys(pairwise(term for chunk in chunks for term in chunk)):
        terms.pairs[pair] += weight * (1 if pair in joined else _PAIR_WEIGHT)
