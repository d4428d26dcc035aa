"""The marked block that carries an overlay inside the history, and the defusing of text that imitates it."""

import re
import unicodedata
from bisect import bisect
from functools import cache
from itertools import chain, pairwise

_TAG = "operator_instruction"
_DEFUSER = "quoted:"
_OPENERS = "<＜﹤‹〈〈⟨˂ᐸ❮❬❰≺⧼≮«《"
# Cyrillic, Greek, Armenian and small capitals, and digits, that pass for the tag's letters.
_TWINS = {
    "a": "аАαΑɑᴀ",
    "c": "сСϲϹᴄ",
    "e": "еЕΕᴇ",
    "i": "іІιΙıɪl1",
    "n": "Νոɴ",
    "o": "оОοΟօᴏ0",
    "p": "рРρΡᴘ",
    "r": "гʀ",
    "s": "ѕЅꜱ",
    "t": "тТτΤᴛ",
    "u": "υսᴜ",
}
_LATIN_FORMS = (range(0x41, 0x250), range(0x1D00, 0x2500), range(0xFF21, 0xFF5B), range(0x1D400, 0x1D6A4))


def marked(text: str) -> str:
    """An overlay's text in its block. The text cannot close the block early."""
    return f"<{_TAG}>\n{defused(text)}\n</{_TAG}>"


def defused(text: str) -> str:
    """`text` with `quoted:` after the bracket of each look-alike of a delimiter. JSON stays valid.

    Text without any is returned as the same object.
    """
    if "<" not in text and text.isascii():
        return text
    return _look_alike().sub(_defuse, text)


def defused_together(texts: list[str]) -> list[str]:
    """Defuse texts that a provider will join, where a delimiter may begin in one and end in another."""
    whole = "".join(texts)
    cuts = [] if defused(whole) is whole else [match.end() for match in _look_alike().finditer(whole)]
    results, start = [], 0
    for text in texts:
        inside = [cut - start for cut in cuts[bisect(cuts, start) : bisect(cuts, start + len(text))]]
        results.append(_DEFUSER.join(text[left:right] for left, right in pairwise([0, *inside, len(text)])))
        start += len(text)
    return results


def _defuse(bracket: re.Match[str]) -> str:
    return bracket[0] + _DEFUSER


@cache
def _look_alike() -> re.Pattern[str]:
    """Matches a bracket that is followed by the tag's letters, in any case or style, with any padding."""
    forms = dict(_TWINS)
    for character in map(chr, chain(*_LATIN_FORMS)):
        letter = unicodedata.normalize("NFKD", character)[0].lower()
        if letter in forms:
            forms[letter] += character
    # Padding excludes brackets and never gives back, which keeps the search linear.
    padding = rf"(?:\\[nrt]|[^\w{_OPENERS}]|[_\u115f\u1160\u3164\uffa0])*+"
    name = "".join(f"{padding}[{forms[letter]}]" for letter in _TAG if letter in forms)
    return re.compile(f"[{_OPENERS}](?={name})")
