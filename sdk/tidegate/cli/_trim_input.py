"""Reads text as people really have it: in any Unicode encoding, with any line ending, and with stray bytes."""

import codecs
import re
import sys
from pathlib import Path

from tidegate._errors import ConfigurationError

MAX_INPUT_BYTES = 512_000_000

# UTF-32's little-endian mark begins with UTF-16's, so it comes first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (codecs.BOM_UTF8, "utf-8"),
)
_ARCHIVES = {b"\x1f\x8b": "gzip", b"PK\x03\x04": "zip", b"\xfd7zXZ\x00": "xz", b"\x28\xb5\x2f\xfd": "zstd"}
_SAMPLE_BYTES = 1 << 16
_NOT_WESTERN = re.compile(rb"[\x81\x8d\x8f\x90\x9d\xfe\xff]|[\x80-\xff]{4}")


def read_text(file: str, encoding: str | None) -> str:
    """The text of `file`, or of standard input for "-", with LF line endings and no byte-order mark."""
    data = _read(file)
    for magic, kind in _ARCHIVES.items():
        if data.startswith(magic):
            raise ConfigurationError(f"the input is a {kind} archive: unpack it, and pipe the text to tidegate trim")
    text = _decode(data, encoding or _detect(data)).lstrip("\ufeff")
    # Without any LF, a CR ends a line. Among LFs, it redraws one.
    return text.replace("\r\n", "\n") if "\n" in text else text.replace("\r", "\n")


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


def _detect(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    return _unmarked_utf16(data[:_SAMPLE_BYTES]) or ("cp1252" if _is_western(data) else "utf-8")


def _unmarked_utf16(sample: bytes) -> str | None:
    """Text in any script has spaces, digits or line ends, which in UTF-16 put their zero byte always on one side."""
    even, odd = sample[0::2].count(0), sample[1::2].count(0)
    if max(even, odd) <= 4 * min(even, odd):
        return None
    encoding = "utf-16-le" if odd > even else "utf-16-be"
    text = sample.decode(encoding, errors="replace")
    has_line_ends = 2 * text.count("\n") > sample.count(b"\n") // 4 and "\n" in text
    return encoding if 3 * max(even, odd) > len(text) or (has_line_ends and max(even, odd) > 2) else None


def _is_western(data: bytes) -> bool:
    """Whether all that is beyond ASCII is invalid as UTF-8 and reads as the odd accented letter of Windows-1252."""
    return not data.isascii() and data.decode(errors="ignore").isascii() and not _NOT_WESTERN.search(data)


def _decode(data: bytes, encoding: str) -> str:
    try:
        return data.decode(encoding)
    except LookupError:
        raise ConfigurationError("--encoding is not a text encoding: give a name such as utf-16 or cp1251") from None
    except UnicodeDecodeError as error:
        note = f"bytes that are not {encoding}, first at offset {error.start}, were replaced"
    print(f"tidegate: {note}. If the input has another encoding, name it with --encoding", file=sys.stderr)
    return data.decode(encoding, errors="replace")
