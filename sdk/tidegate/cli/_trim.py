"""`tidegate trim`: applies a rule to a file or a pipe."""

import argparse
import re
import sys
from typing import get_args

from tidegate._errors import ConfigurationError
from tidegate.cli._input import limit, read_bytes
from tidegate.tool_output import Rule, process
from tidegate.tool_output._budget import DEFAULT_RULE
from tidegate.tool_output._decoding import detect_encoding, with_plain_lines
from tidegate.tool_output._lines import encode
from tidegate.tool_output._rule import Truncation, load_encoding

MAX_INPUT_BYTES = 512_000_000

_HUNK_HEADER = re.compile(r"\n@@ -[^\r\n]*+\n")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")

_DESCRIPTION = f"""\
Print what a model would be shown of a file or a pipe. With no limit given, the result takes at
most {DEFAULT_RULE.max_bytes:,} bytes, as in the middleware. A limit of 0 is no limit."""

_EPILOG = f"""\
Examples:

    pytest -v 2>&1 | tidegate trim --max-bytes 2000
    tidegate trim page.html --focus "opening hours"
    tidegate trim server.log --max-lines 50 --truncation tail

The input may be up to {MAX_INPUT_BYTES // 10**6} MB of UTF-8, UTF-16, UTF-32 or Windows-1252. Invalid bytes are
replaced, with a note on standard error, and archives are refused. CRLF reads as LF, except in a
diff, where a CR may be the change.

The output is UTF-8. On a terminal, control characters are shown as escapes and not obeyed. The
exit code is 0, or 2 for a bad flag or input that cannot be read."""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.description, parser.epilog = _DESCRIPTION, _EPILOG
    add = parser.add_argument
    add("file", metavar="FILE", nargs="?", default="-", help="a log, JSON or other text (default: standard input)")
    add("--max-bytes", metavar="N", type=limit, help="ceiling on the result in UTF-8 bytes, notices included")
    add("--max-tokens", metavar="N", type=limit, help="ceiling on the result in tokens, notices included")
    add("--max-lines", metavar="N", type=limit, help="lines to keep; notices are extra")
    add("--focus", metavar="TEXT", help="what you are looking for; salient prefers the parts that bear on it")
    add("--truncation", choices=get_args(Truncation), default="salient", help="what to keep (default: salient)")
    add(
        "--truncation-message",
        metavar="TEXT",
        default="",
        help="your own closing notice, which may use {line_count} and {token_count}",
    )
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
    given = {name: value for name, value in limits.items() if value is not None}
    if options.tokenizer and "max_tokens" not in given and "{token_count}" not in options.truncation_message:
        raise ConfigurationError("--tokenizer has nothing to count: add --max-tokens")
    return Rule(
        **(given or {"max_bytes": DEFAULT_RULE.max_bytes}),
        truncation=options.truncation,
        truncation_message=options.truncation_message,
        tokenizer=load_encoding(options.tokenizer) if options.tokenizer else None,
    )


def _read_text(file: str, encoding: str | None) -> str:
    """The text of `file`, or of standard input for "-", with LF line endings and no byte-order mark."""
    data = read_bytes(
        file, command="trim", max_bytes=MAX_INPUT_BYTES, if_too_large="pipe a part of it, as with tail -c"
    )
    text = _decode(data, encoding or detect_encoding(data))
    # In a diff whose own lines end in LF, a CR belongs to the files, and may be all that changed.
    return text.lstrip("\ufeff") if _HUNK_HEADER.search(text) else with_plain_lines(text)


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
