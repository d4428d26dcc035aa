"""Stored blobs carry a checksum, so that damage is an error and never a wrong answer."""

import zlib

from tidegate._errors import StoreDamagedError


def damaged() -> StoreDamagedError:
    return StoreDamagedError(
        "The knowledge store is damaged: part of it is missing or fails its checksum. "
        "Restore it from a backup, or erase the account and index its sources again."
    )


def seal(*parts: bytes) -> bytes:
    """The parts joined, followed by their CRC-32."""
    payload = b"".join(parts)
    return payload + zlib.crc32(payload).to_bytes(4, "little")


def unseal(blob: object) -> bytes:
    """The inverse of `seal`."""
    if not isinstance(blob, bytes) or len(blob) < 4:
        raise damaged()
    payload = blob[:-4]
    if zlib.crc32(payload) != int.from_bytes(blob[-4:], "little"):
        raise damaged()
    return payload
