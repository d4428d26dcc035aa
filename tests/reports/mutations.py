"""Ways to damage a document, for the property tests and the fuzzer."""

import copy

from tests.reports.helpers import CANARY

_VALUES = [
    *(None, True, 0, -1, 1.5, -0.0, 2**63 - 1, 2**63, 10**30, float("nan"), [], {}, [{}], [None], {CANARY: CANARY}),
    *("", CANARY, CANARY * 200, f"\ud800{CANARY}", f"\x1b[2J{CANARY}", "é" * 129, '\\"[{:,', "usage", "tokens"),
    *("pass", "skipped", "critical", "timeout", "timing", "0000-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59"),
]
_KEYS = [CANARY, "\0duplicate", "id", "ID", "kind", "tokens", "Usage", "Timing", "target_error", "evidence", "message"]
_PIECES = [
    *(b'"', b"\\", b"{", b"}", b"[", b"]", b",", b":", b"\n", b"\0", b"\xff", b"\xef\xbb\xbf", CANARY.encode()),
    *(b"-", b"-0", b"e999", b"NaN", b"9" * 400, b"\\ud800", b"\\u003a", b'"id":"x",', b'"ID":"x",', b"[" * 40),
]


def mutate_tree(document, dice):
    """A copy of parsed JSON with one member replaced, removed, repeated or added."""
    root = [copy.deepcopy(document)]
    members = list(_members(root))
    parent, key = dice.choice(members)
    other_parent, other_key = dice.choice(members)
    value = copy.deepcopy(dice.choice(_VALUES) if dice.random() < 0.7 else other_parent[other_key])
    action = dice.randrange(4)
    if action < 2 or parent is root:
        parent[key] = value
    elif action == 2:
        del parent[key]
    elif isinstance(parent, list):
        parent.append(parent[key])
    else:
        parent[dice.choice(_KEYS)] = value
    return root[0]


def mutate_bytes(data, dice):
    """`data` with a piece put in or over it, a stretch repeated, or its end cut off."""
    start = dice.randint(0, len(data))
    end = start + dice.choice([0, 0, 1, 2, 30])
    return data[:start] + dice.choice([*_PIECES, data[start:end] * 2]) + (data[end:] if dice.random() < 0.95 else b"")


def _members(container):
    for key in list(container) if isinstance(container, dict) else range(len(container)):
        yield container, key
        if isinstance(container[key], dict | list):
            yield from _members(container[key])
