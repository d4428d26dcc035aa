"""`tidegate trim`: applies a rule to a file or a pipe."""

import argparse
import re
import sys
from functools import partial
from itertools import islice
from pathlib import Path
from typing import BinaryIO, get_args

from tidegate._errors import ConfigurationError
from tidegate.tool_output import Rule, process
from tidegate.tool_output._decoding import detect_encoding, with_plain_lines
from tidegate.tool_output._lines import encode
from tidegate.tool_output._rule import Truncation, load_encoding

DEFAULT_MAX_BYTES = 16_000
MAX_INPUT_BYTES = 512_000_000

_ARCHIVES = {b"\x1f\x8b": "gzip", b"PK\x03\x04": "zip", b"\xfd7zXZ\x00": "xz", b"\x28\xb5\x2f\xfd": "zstd"}
_PIECE_BYTES = 1 << 20
_HUNK_HEADER = re.compile(r"\n@@ -[^\r\n]*+\n")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.description = (
        f"Print what a model would be shown of FILE. With no limit given, --max-bytes is {DEFAULT_MAX_BYTES}, "
        "as in the middleware. 0 means no limit."
    )
    add = parser.add_argument
    add("file", metavar="FILE", nargs="?", default="-", help="a log, JSON or other text (default: standard input)")
    add("--max-bytes", metavar="N", type=_limit, help="ceiling on the result in UTF-8 bytes, notices included")
    add("--max-tokens", metavar="N", type=_limit, help="ceiling on the result in tokens, notices included")
    add("--max-lines", metavar="N", type=_limit, help="lines to keep; notices are extra")
    add("--focus", metavar="TEXT", help="what you are looking for; salient prefers the parts that bear on it")
    add("--truncation", choices=get_args(Truncation), default="salient", help="what to keep (default: salient)")
    add("--truncation-message", metavar="TEXT", default="", help="closing notice; may use {line_count}, {token_count}")
    add("--tokenizer", metavar="NAME", help="a tiktoken encoding, such as o200k_base (default: 4 bytes a token)")
    add("--encoding", metavar="NAME", help="the input's character encoding (default: detected)")
    parser.set_defaults(run=_run)


def _run(options: argparse.Namespace) -> int:
    rule = _rule(options)
    result = process(_read_text(options.file, options.encoding), rule, options.focus)
    if sys.stdout.isatty():
        # A log can hold escape sequences that a terminal would obey.
        result = _CONTROL.sub(lambda control: f"\\x{ord(control[0]):02x}", result).removesuffix("\n") + "\n"
    sys.stdout.buffer.write(encode(result))
    return 0


def _rule(options: argparse.Namespace) -> Rule:
    limits = {name: getattr(options, name) for name in ("max_bytes", "max_tokens", "max_lines")}
    given = {name: limit for name, limit in limits.items() if limit is not None}
    if options.tokenizer and "max_tokens" not in given and "{token_count}" not in options.truncation_message:
        raise ConfigurationError("--tokenizer has nothing to count: add --max-tokens")
    return Rule(
        **(given or {"max_bytes": DEFAULT_MAX_BYTES}),
        truncation=options.truncation,
        truncation_message=options.truncation_message,
        tokenizer=load_encoding(options.tokenizer) if options.tokenizer else None,
    )


def _limit(text: str) -> int:
    if not re.fullmatch(r"[0-9][0-9_]{0,17}(?<!_)", text):
        raise argparse.ArgumentTypeError("give a whole number, such as 8000, or 0 for no limit")
    return int(text.replace("_", ""))


def _read_text(file: str, encoding: str | None) -> str:
    """The text of `file`, or of standard input for "-", with LF line endings and no byte-order mark."""
    data = _read_bytes(file)
    for magic, kind in _ARCHIVES.items():
        if data.startswith(magic):
            raise ConfigurationError(f"the input is a {kind} archive: unpack it, and pipe the text to tidegate trim")
    text = _decode(data, encoding or detect_encoding(data))
    # In a diff whose own lines end in LF, a CR belongs to the files, and may be all that changed.
    return text.lstrip("\ufeff") if _HUNK_HEADER.search(text) else with_plain_lines(text)


def _read_bytes(file: str) -> bytes:
    too_large = ConfigurationError(f"the input is over {MAX_INPUT_BYTES:,} bytes: pipe a part of it, as with tail -c")
    try:
        if file != "-":
            if Path(file).stat().st_size > MAX_INPUT_BYTES:
                raise too_large
            with Path(file).open("rb") as stream:
                data = _read_up_to_the_limit(stream)
        elif sys.stdin is None or sys.stdin.isatty():
            raise ConfigurationError("nothing to trim: name a file, or pipe a command's output to tidegate trim")
        else:
            data = _read_up_to_the_limit(sys.stdin.buffer)
    except OSError as error:
        raise ConfigurationError(f"cannot read {file!r}: {error.strerror}. Name a readable text file") from None
    if len(data) > MAX_INPUT_BYTES:
        raise too_large
    return data


def _read_up_to_the_limit(stream: BinaryIO) -> bytes:
    """In pieces, since one large read would claim all of that memory first."""
    return b"".join(islice(iter(partial(stream.read, _PIECE_BYTES), b""), MAX_INPUT_BYTES // _PIECE_BYTES + 1))


def _decode(data: bytes, encoding: str) -> str:
    """Decode `data`. Invalid bytes are replaced, with a note on standard error."""
    try:
        try:
            return data.decode(encoding)
        except UnicodeDecodeError as error:
            note = f"bytes that are not {encoding}, first at offset {error.start}, were replaced"
        text = data.decode(encoding, errors="replace")
    except (LookupError, UnicodeError):  # Codecs such as idna cannot replace what they fail to read.
        raise ConfigurationError("--encoding is not a text encoding: give a name such as utf-16 or cp1251") from None
    print(f"tidegate: {note}. If the input has another encoding, name it with --encoding", file=sys.stderr)
    return text
