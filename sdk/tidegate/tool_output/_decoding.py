"""Decodes a command's output, whatever its Unicode encoding and line endings, and despite invalid bytes."""

import codecs
import re

from tidegate._errors import ConfigurationError

# UTF-32's little-endian mark begins with UTF-16's, so it comes first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (codecs.BOM_UTF8, "utf-8"),
)
_SAMPLE_BYTES = 1 << 16
_NOT_WESTERN = re.compile(rb"[\x81\x8d\x8f\x90\x9d\xfe\xff]|[\x80-\xff]{4}")


def decode_output(data: bytes | bytearray, encoding: str | None = None) -> str:
    r"""Return the text of a log file or a command's output, with LF line endings and no byte-order mark.

    No data makes it fail: a byte that does not fit the encoding becomes U+FFFD. CRLF reads as LF, and so does CR in a
    text that has no LF.

    Args:
        data: The bytes.
        encoding: Any text encoding that Python knows, such as `cp932`. Without it, UTF-8, UTF-16 with or without a
            byte-order mark, UTF-32 with one, and Windows-1252 are detected.

    Example:
        >>> decode_output("done\r\n".encode("utf-16"))
        'done\n'
    """
    if not isinstance(data, bytes | bytearray):
        raise ConfigurationError(f"decode_output takes bytes, not a {type(data).__name__}.")
    if encoding is not None and not _is_text_encoding(encoding):
        raise ConfigurationError("encoding= takes the name of a text encoding that Python knows, such as cp932.")
    return with_plain_lines(data.decode(encoding or detect_encoding(data), errors="replace"))


def _is_text_encoding(name: str) -> bool:
    try:
        b"\xff".decode(name, errors="replace")  # Python does not look the name up for empty bytes.
    except (LookupError, TypeError, ValueError):
        return False
    return True


def with_plain_lines(text: str) -> str:
    text = text.lstrip("\ufeff")
    # Without any LF, a CR ends a line. Among LFs, it redraws one.
    return text.replace("\r\n", "\n") if "\n" in text else text.replace("\r", "\n")


def detect_encoding(data: bytes | bytearray) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    return _unmarked_utf16(data[:_SAMPLE_BYTES]) or ("cp1252" if _is_western(data) else "utf-8")


def _unmarked_utf16(sample: bytes | bytearray) -> str | None:
    """Text in any script has spaces, digits or line ends, which in UTF-16 put their zero byte always on one side."""
    even, odd = sample[0::2].count(0), sample[1::2].count(0)
    if max(even, odd) <= 4 * min(even, odd):
        return None
    encoding = "utf-16-le" if odd > even else "utf-16-be"
    text = sample.decode(encoding, errors="replace")
    has_line_ends = 2 * text.count("\n") > sample.count(b"\n") // 4 and "\n" in text
    return encoding if 3 * max(even, odd) > len(text) or (has_line_ends and max(even, odd) > 2) else None


def _is_western(data: bytes | bytearray) -> bool:
    """Whether all that is beyond ASCII is invalid as UTF-8 and reads as the odd accented letter of Windows-1252."""
    return not data.isascii() and data.decode(errors="ignore").isascii() and not _NOT_WESTERN.search(data)
