"""What the reader of a result is looking for: the texts that tell, and the weighted terms that they come to."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from itertools import islice, pairwise
from pathlib import PurePosixPath
from types import MappingProxyType
from typing import Any, NamedTuple

from tidegate._text import guess_language, identifier_parts, split_words, stemmer, stop_words, terms_of

_TURN_WEIGHTS = (1.0, 0.5, 0.25)
_REPLY_WEIGHT = 1.0
_ARGUMENT_WEIGHT = 1.0
_BACKGROUND_WEIGHT = 0.2
"""Of a long text as a whole, beside the requests in it."""
_IDENTIFIER_WEIGHT = 2.0
_PART_WEIGHT = 0.5
_PAIR_WEIGHT = 0.4
_SHORT_TERMS = 12
"""A text with more terms than this gives each less weight, so that it does not drown a short one."""

_LEAST_NAME_CHARS = 5
_LEAST_CLUE_BYTES = 3

_HEAD_CHARS, _TAIL_CHARS = 12_000, 4000
_REQUEST_CHARS = 250
_MOST_QUESTIONS = 2
_MOST_ARGUMENTS = 64

WORD = re.compile(r"[0-9A-Za-z_\x80-\U0010ffff]+")
"""A word or an identifier. Text beyond ASCII is split further by `word_terms`."""

_SENTENCE_BREAK = re.compile(r"\r?\n|(?<=[.!?]) |(?<=[。！？])")
_TOKEN = re.compile(r"[0-9A-Za-z_]++(?:[.-][0-9A-Za-z_]++)*+")
_LABEL = re.compile(r"\b([A-Za-z]{3,}+) #?[0-9]{1,2}+(?![.,-]?\w)")  # As in "shard 7", whose number alone is anywhere
_NAME_SIGN = re.compile(r"\d|[^\W_][._-]++[^\W_]|[a-z][A-Z]|[A-Z]{2}[a-z]{2}")
_LOWER = bytes(range(256)).lower()
_ADDRESS = re.compile(r"\bhttps?://[^\s#?]*+")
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

    def suffix_read(self) -> str | None:
        """The suffix, or "", of a file that the call reads by a tool for files or a command like `cat`. Else None."""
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
    sources = _sources(focus)
    if not sources:
        return Terms({}, {}, "en", is_ascii=True)

    language, ignored = _language_of([text for text, _ in sources], sample)
    terms = Terms(defaultdict(float), defaultdict(float), language, all(text.isascii() for text, _ in sources))
    for text, weight in sources:
        requests = _requests_in(text) if len(text) > _REQUEST_CHARS else []
        _add(terms, text, weight * (_BACKGROUND_WEIGHT if requests else 1), ignored)
        for request in requests:
            _add(terms, request, weight, ignored)
    return terms


def _sources(focus: Focus) -> list[tuple[str, float]]:
    """The texts of a focus that tell what is sought, each with its weight."""
    # An address or a path says which document was read, and all of the document is about that.
    arguments = (text for key, text in focus.texts_of_arguments() if " " in text or not _PATH_KEY.search(key))
    turns = (
        turn for turn in focus.turns if not set(WORD.findall(turn[:200].lower())) <= _REQUEST_WORDS | stop_words("en")
    )
    sources = [*zip(turns, _TURN_WEIGHTS, strict=False), (focus.reply, _REPLY_WEIGHT)]
    sources.append((_ADDRESS.sub(" ", " ; ".join(map(_shortened, arguments))), _ARGUMENT_WEIGHT))
    return [(_THE_RESULT.sub(" ", _shortened(text)), weight) for text, weight in sources if text]


def _language_of(texts: list[str], sample: str) -> tuple[str, frozenset[str]]:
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


def _requests_in(text: str) -> list[str]:
    """What a long text asks for is usually in its first sentence, its last, or a question."""
    sentences = [sentence for sentence in _SENTENCE_BREAK.split(text.strip()) if WORD.search(sentence)]
    questions = [sentence for sentence in sentences if sentence.endswith(("?", "？"))][-_MOST_QUESTIONS:]
    found = dict.fromkeys([*sentences[:1], *questions, *sentences[-1:]])
    return [sentence for sentence in found if len(sentence) <= _REQUEST_CHARS]


def _shortened(text: str) -> str:
    return text if len(text) <= _HEAD_CHARS + _TAIL_CHARS else f"{text[:_HEAD_CHARS]}\n{text[-_TAIL_CHARS:]}"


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


# Clues: a focus as a few texts to find as they stand, which costs far less than matching its terms


class Clue(NamedTuple):
    """A name, or the stem of a word, as `folded` writes it."""

    text: bytes
    weight: float
    """How much of a request it is, up to 1. A name is a whole request, and the words of one share it."""
    is_name: bool


def find_clues(focus: Focus, sample: str) -> list[Clue]:
    """The names anywhere in a focus and the words of its requests, the weightiest first."""
    if not (sources := _sources(focus)):
        return []
    language, ignored = _language_of([text for text, _ in sources], sample)
    clues: list[Clue] = []
    for source, weight in sources:
        text = _ADDRESS.sub(" ", source)
        is_long = len(text) > _REQUEST_CHARS
        for request in _requests_in(text) if is_long else [text]:
            clues += (Clue(name, weight, is_name=True) for name in _names_in(request))
            labels = (label[0] for label in _LABEL.finditer(request) if label[1].lower() not in ignored)
            clues += (Clue(folded(label.encode()), weight, is_name=True) for label in labels)
            stems = _stems_in(request, language, ignored)
            clues += (Clue(stem, weight * _rarity(stem) / (len(stems) + is_long), is_name=False) for stem in stems)
        if is_long:
            clues += (Clue(name, weight * _BACKGROUND_WEIGHT, is_name=True) for name in _names_in(text))
    # A longer text is less likely to be found by chance.
    clues.sort(key=lambda clue: (-clue.weight, -len(clue.text)))
    best: dict[bytes, Clue] = {}
    return [clue for clue in clues if len(clue.text) >= _LEAST_CLUE_BYTES and best.setdefault(clue.text, clue) is clue]


def folded(data: bytes, *, is_ascii: bool = True) -> bytes:
    """`data` in lower case and without what joins an identifier's parts. `is_ascii` leaves other letters alone."""
    return (data if is_ascii else data.decode().casefold().encode()).translate(_LOWER, b"_-")


def _rarity(stem: bytes) -> float:
    """Up to 1. Short words, such as "fix" and "run", are in every task and every log."""
    return min((len(stem) - 2) / 4, 1) if stem.isalpha() else 1


def _names_in(text: str) -> list[bytes]:
    """Identifiers, ids, hosts and file names. A year or a short version number could be anything's."""
    tokens = [token for token in dict.fromkeys(_TOKEN.findall(text)) if not (token.isalpha() and token.islower())]
    tokens += (part for token in tokens.copy() if "." in token for part in token.split("."))
    return [folded(token.encode()) for token in tokens if len(token) >= _LEAST_NAME_CHARS and _NAME_SIGN.search(token)]


def _stems_in(text: str, language: str, ignored: frozenset[str]) -> list[bytes]:
    """The part of each word that its other forms share."""
    stems = [token for token in _TOKEN.findall(text) if not token.isalpha()]
    for word in split_words(_TOKEN.sub(lambda token: token[0] * token[0].isalpha(), text), language):
        if word not in ignored:
            terms = terms_of(word, language, query=True)
            # A stem need not be spelled as its word is: "retry" has the stem "retri", and accents may go.
            stems += [term for term in terms if term in word] or [word[: len(term) - 1] for term in terms[:1]]
    return list(dict.fromkeys(folded(stem.encode(errors="ignore")) for stem in stems))
