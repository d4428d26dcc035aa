"""What the commands take from the user: a file or a pipe, limits and ids."""

import argparse
import re
import sys
from functools import partial
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from tidegate._errors import ConfigurationError

_ARCHIVES = {
    "gzip": re.compile(rb"\x1f\x8b"),
    "zip": re.compile(rb"PK\x03\x04"),
    "xz": re.compile(rb"\xfd7zXZ\x00"),
    "zstd": re.compile(rb"\x28\xb5\x2f\xfd"),
    "bzip2": re.compile(rb"BZh[1-9]1AY&SY"),
    "tar": re.compile(rb"(?s).{257}ustar(?:  )?\x00"),
}
_PIECE_BYTES = 1 << 20


def limit(text: str) -> int:
    """The argparse type of a limit."""
    if not re.fullmatch(r"[0-9][0-9_]{0,17}(?<!_)", text):
        raise argparse.ArgumentTypeError("give a whole number, such as 8000, or 0 for no limit")
    return int(text.replace("_", ""))


def key(text: str) -> str:
    """The argparse type of an id."""
    from tidegate._principal import checked_key

    try:
        return checked_key(text, "it")
    except ConfigurationError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def read_bytes(file: str, *, command: str, max_bytes: int, if_too_large: str) -> bytes:
    """The bytes of `file`, or of standard input for "-". `command` and the advice `if_too_large` go into errors."""
    too_large = ConfigurationError(f"the input is over {max_bytes:,} bytes: {if_too_large}")
    try:
        if file != "-":
            if Path(file).stat().st_size > max_bytes:
                raise too_large
            with Path(file).open("rb") as stream:
                data = _read_just_past(stream, max_bytes)
        elif sys.stdin is None or sys.stdin.isatty():
            raise ConfigurationError(
                f"nothing to {command.split()[-1]}: name a file, or pipe a command's output to tidegate {command}"
            )
        else:
            data = _read_just_past(sys.stdin.buffer, max_bytes)
    except OSError as error:
        raise ConfigurationError(f"cannot read {file!r}: {error.strerror}. Name a readable text file") from None
    if len(data) > max_bytes:
        raise too_large
    for kind, signature in _ARCHIVES.items():
        if signature.match(data):
            raise ConfigurationError(
                f"the input is a {kind} archive: unpack it, and pipe the text to tidegate {command}"
            )
    return data


def _read_just_past(stream: BinaryIO, max_bytes: int) -> bytes:
    """In pieces, since one large read would claim all of that memory first."""
    return b"".join(islice(iter(partial(stream.read, _PIECE_BYTES), b""), max_bytes // _PIECE_BYTES + 1))
