"""How overlays enter a history: where each one goes, and the marked block that it goes in."""

import hashlib
import re
import unicodedata
from bisect import bisect
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import chain, pairwise
from typing import Literal, Protocol

from tidegate._errors import ConfigurationError
from tidegate._principal import checked_key
from tidegate.steering._errors import AnchorMissingError
from tidegate.steering._models import AnchorMissingPolicy, Observer, PlacementKind
from tidegate.steering._overlays import Anchor, Overlay, announce, pin
from tidegate.steering._scopes import Conversation
from tidegate.steering._storage import Storage

Speaker = Literal["system", "user", "assistant", "tool"]


class History(Protocol):
    """A request's messages after the system prompt, read on demand so that most requests touch only a few."""

    def __len__(self) -> int: ...

    def message_id(self, index: int) -> str | None: ...

    def speaker(self, index: int) -> Speaker: ...

    def find(self, message_id: str) -> list[int]:
        """The indexes of the messages with this id."""

    def fingerprints(self, start: int, stop: int) -> Iterable[bytes]:
        """What each of these messages says, without ids or whatever else changes when a client resends it."""

    def omits(self, message_id: str) -> bool:
        """Whether the conversation is known to have this message, and this request leaves it out."""


@dataclass(slots=True)
class Layout:
    """Where the overlays of one request go. Every list is in order of scope, widest first, and then of slot."""

    prefix: list[Overlay] = field(default_factory=list)
    after: dict[int, list[Overlay]] = field(default_factory=dict)
    """By the index of the message that they follow."""
    fallen_back: list[Overlay] = field(default_factory=list)
    """Those of the prefix that are there because their anchor is missing."""
    refused: list[Overlay] = field(default_factory=list)
    """Those whose anchor is missing and that fail closed."""
    awaits_pin: bool = False
    """Whether an overlay was left out because it has no anchor yet."""


def lay_out(
    storage: Storage,
    conversation: Conversation,
    overlays: Sequence[Overlay],
    history: History,
    *,
    anchored: bool,
    observer: Observer | None,
) -> Layout:
    """Pin the new ones among a conversation's active overlays, and place them all. Only a pin uses `storage`.

    With `anchored` false the history is not the conversation's own, so only prefix overlays apply.
    """
    tell = partial(announce, observer=observer, account_id=conversation.thread.account_id)
    if not anchored:
        tell("skip", [each for each in overlays if each.placement is not PlacementKind.STABLE_PREFIX])
        overlays = [each for each in overlays if each.placement is PlacementKind.STABLE_PREFIX]
    layout = _place(overlays, history)
    # A refused request is never sent, so nothing is pinned to it.
    if layout.awaits_pin and not layout.refused:
        own, pinned = storage.update(conversation.thread, partial(pin, anchor=_anchor_at_end(history)))
        tell("pin", pinned)
        wider = [overlay for overlay in overlays if overlay.scope != conversation.thread]
        overlays = [*wider, *(overlay for overlay in own if overlay.active)]
        layout = _place(overlays, history)
    if layout.refused:
        tell("refuse", layout.refused)
        reasons = ", ".join(sorted({overlay.reason for overlay in layout.refused}))
        raise AnchorMissingError(
            f"This request lacks the anchor of {len(layout.refused)} fail_closed overlay(s) (reason: {reasons}): the "
            "history was trimmed, summarised, edited, forked or not resent. Deactivate the overlay and put it again "
            "to anchor it afresh."
        )
    if layout.fallen_back:
        tell("fall_back", layout.fallen_back)
    tell("inject", overlays)
    return layout


def _anchor_at_end(history: History) -> Anchor:
    """The anchor for overlays that this request is the first to see."""
    length = len(history)
    digest = _digests(history, [length])[length]
    if not length:
        return Anchor(0, digest, "system", None)
    return Anchor(length, digest, history.speaker(length - 1), _storable(history.message_id(length - 1)))


def _place(overlays: Sequence[Overlay], history: History) -> Layout:
    """Lay out active overlays, keeping their order. Those that wait for a pin are left out."""
    lengths = _locate({overlay.anchor for overlay in overlays if overlay.anchor}, history)
    layout = Layout()
    for overlay in overlays:
        if overlay.awaits_pin:
            layout.awaits_pin = True
            continue
        length = lengths.get(overlay.anchor) if overlay.anchor else 0
        if length:
            layout.after.setdefault(_end_of_batch(history, length - 1), []).append(overlay)
        elif length == 0:
            layout.prefix.append(overlay)
        elif overlay.policy is AnchorMissingPolicy.FAIL_CLOSED:
            layout.refused.append(overlay)
        else:
            layout.prefix.append(overlay)
            layout.fallen_back.append(overlay)
    return layout


def _locate(anchors: Iterable[Anchor], history: History) -> dict[Anchor, int]:
    """For each anchor that is present, how many messages there are up to and including it."""
    found: dict[Anchor, int] = {}
    by_digest = []
    for anchor in anchors:
        if (index := _index_by_id(anchor, history)) is not None:
            found[anchor] = index + 1
        # A trimmed history can start with the same words as the whole one did.
        elif anchor.length <= len(history) and not (anchor.message_id and history.omits(anchor.message_id)):
            by_digest.append(anchor)
    if by_digest:
        digests = _digests(history, [anchor.length for anchor in by_digest])
        for anchor in by_digest:
            if digests[anchor.length] == anchor.digest:
                found[anchor] = anchor.length
    return found


def _index_by_id(anchor: Anchor, history: History) -> int | None:
    if anchor.message_id is None:
        return None
    if anchor.length <= len(history) and history.message_id(anchor.length - 1) == anchor.message_id:
        matches = [anchor.length - 1]
    else:
        matches = history.find(anchor.message_id)
    return matches[0] if len(matches) == 1 and history.speaker(matches[0]) == anchor.speaker else None


def _digests(history: History, lengths: Iterable[int]) -> dict[int, str]:
    """The digest of the first n messages for each n, in one pass."""
    running, done, digests = hashlib.sha256(), 0, {}
    for length in sorted(lengths):
        for fingerprint in history.fingerprints(done, length):
            running.update(b"%d:%b" % (len(fingerprint), fingerprint))
        digests[length], done = running.hexdigest(), length
    return digests


def _end_of_batch(history: History, index: int) -> int:
    """`index`, or the last tool result before the model next speaks: no overlay may split a call and its results."""
    for later in range(index + 1, len(history)):
        speaker = history.speaker(later)
        if speaker == "assistant":
            break
        if speaker == "tool":
            index = later
    return index


def _storable(message_id: str | None) -> str | None:
    # Clients choose message ids. One that a database would refuse is dropped, and the digest does its job.
    try:
        return checked_key(message_id)
    except ConfigurationError:
        return None


# The marked block, and the defusing of text that imitates it

_TAG = "operator_instruction"
_DEFUSER = "quoted:"
_OPENERS = "<＜﹤‹〈〈⟨˂ᐸ❮❬❰≺⧼≮«《"
# Cyrillic, Greek, Armenian and small capitals, and digits, that pass for the tag's letters.
_LOOK_ALIKES = {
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
    return _imitation().sub(lambda match: match[0] + _DEFUSER, text)  # A template is slower, even with no match.


def defused_together(texts: list[str]) -> list[str]:
    """Defuse texts that a provider will join, where a delimiter may begin in one and end in another."""
    whole = "".join(texts)
    if defused(whole) is whole:
        return texts
    cuts = [match.end() for match in _imitation().finditer(whole)]
    results, start = [], 0
    for text in texts:
        inside = [cut - start for cut in cuts[bisect(cuts, start) : bisect(cuts, start + len(text))]]
        results.append(_DEFUSER.join(text[left:right] for left, right in pairwise([0, *inside, len(text)])))
        start += len(text)
    return results


@cache
def _imitation() -> re.Pattern[str]:
    """Matches a bracket that is followed by the tag's letters, in any case or style, with any padding."""
    forms = dict(_LOOK_ALIKES)
    for character in map(chr, chain(*_LATIN_FORMS)):
        letter = unicodedata.normalize("NFKD", character)[0].lower()
        if letter in forms:
            forms[letter] += character
    # Padding excludes brackets and never gives back, which keeps the search linear.
    padding = rf"(?:\\[nrt]|[^\w{_OPENERS}]|[_\u115f\u1160\u3164\uffa0])*+"
    name = "".join(f"{padding}[{forms[letter]}]" for letter in _TAG if letter in forms)
    return re.compile(f"[{_OPENERS}](?={name})")
