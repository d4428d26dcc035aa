"""Reads the input of `tidegate trim` from a file or a pipe, and says what is wrong with it."""

import sys
from pathlib import Path

from tidegate._errors import ConfigurationError
from tidegate.tool_output._decoding import detect_encoding, with_plain_lines

MAX_INPUT_BYTES = 512_000_000

_ARCHIVES = {b"\x1f\x8b": "gzip", b"PK\x03\x04": "zip", b"\xfd7zXZ\x00": "xz", b"\x28\xb5\x2f\xfd": "zstd"}


def read_text(file: str, encoding: str | None) -> str:
    """The text of `file`, or of standard input for "-", with LF line endings and no byte-order mark."""
    data = _read(file)
    for magic, kind in _ARCHIVES.items():
        if data.startswith(magic):
            raise ConfigurationError(f"the input is a {kind} archive: unpack it, and pipe the text to tidegate trim")
    return with_plain_lines(_decode(data, encoding or detect_encoding(data)))


def _read(file: str) -> bytes:
    too_large = ConfigurationError(f"the input is over {MAX_INPUT_BYTES:,} bytes: pipe a part of it, as with tail -c")
    try:
        if file != "-":
            if Path(file).stat().st_size > MAX_INPUT_BYTES:
                raise too_large
            with Path(file).open("rb") as stream:
                data = stream.read(MAX_INPUT_BYTES + 1)
        elif sys.stdin is None or sys.stdin.isatty():
            raise ConfigurationError("nothing to trim: name a file, or pipe a command's output to tidegate trim")
        else:
            data = sys.stdin.buffer.read(MAX_INPUT_BYTES + 1)
    except OSError as error:
        raise ConfigurationError(f"cannot read {file!r}: {error.strerror}. Name a readable text file") from None
    if len(data) > MAX_INPUT_BYTES:
        raise too_large
    return data


def _decode(data: bytes, encoding: str) -> str:
    try:
        return _decode_with_note(data, encoding)
    except (LookupError, UnicodeError):  # Codecs such as idna cannot replace what they fail to read.
        raise ConfigurationError("--encoding is not a text encoding: give a name such as utf-16 or cp1251") from None


def _decode_with_note(data: bytes, encoding: str) -> str:
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        note = f"bytes that are not {encoding}, first at offset {error.start}, were replaced"
    text = data.decode(encoding, errors="replace")
    print(f"tidegate: {note}. If the input has another encoding, name it with --encoding", file=sys.stderr)
    return text
