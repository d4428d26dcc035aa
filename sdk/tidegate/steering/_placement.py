"""Decides where in a history each overlay goes."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

from tidegate._errors import ConfigurationError
from tidegate._principal import checked_key
from tidegate.steering._models import AnchorMissingPolicy
from tidegate.steering._overlays import Anchor, Overlay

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
    """Where the overlays of one request go. Every list is in slot order."""

    prefix: list[Overlay] = field(default_factory=list)
    after: dict[int, list[Overlay]] = field(default_factory=dict)
    """By the index of the message that they follow."""
    fallen_back: list[Overlay] = field(default_factory=list)
    """Those of the prefix that are there because their anchor is missing."""
    refused: list[Overlay] = field(default_factory=list)
    """Those whose anchor is missing and that fail closed."""


def anchor_at_end(history: History) -> Anchor:
    """The anchor for overlays that this request is the first to see."""
    length = len(history)
    digest = _digests(history, [length])[length]
    if not length:
        return Anchor(0, digest, "system", None)
    return Anchor(length, digest, history.speaker(length - 1), _storable(history.message_id(length - 1)))


def place(overlays: Sequence[Overlay], history: History) -> Layout:
    """Lay out active overlays, given in slot order. Those that wait for a pin are left out."""
    lengths = _locate({overlay.anchor for overlay in overlays if overlay.anchor}, history)
    layout = Layout()
    for overlay in overlays:
        if overlay.awaits_pin:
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
        found.update((anchor, anchor.length) for anchor in by_digest if digests[anchor.length] == anchor.digest)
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
    """`index`, or the last tool result before the model next speaks: nothing may part a call from its results."""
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
