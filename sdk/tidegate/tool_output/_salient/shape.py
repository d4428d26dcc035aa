"""Recognises a message that is repeated."""

_LOWER = bytes(range(256)).lower()
_VARYING = b"0123456789abcdefABCDEF \t"


def shape(data: bytes) -> bytes:
    """What stays the same when a message comes again with another count, time, address or hash."""
    return data.translate(_LOWER, _VARYING)
